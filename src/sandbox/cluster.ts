import type { AuthenticationV1TokenRequest } from "@kubernetes/client-node";
import { Client } from "../kube/client.ts";
import { encode } from "../api/base64.ts";
import type { Json } from "../api/types.ts";
import { resourceOf } from "../api/resources.ts";
import { refTo, type KubeObject } from "../api/object.ts";
import { startControlPlane, type ControlPlane, type ControlPlaneOptions } from "./control-plane.ts";

/** One of a sandbox's clusters, with its administrator's client. */
export interface Cluster {
  name: string;
  dir: string;
  plane: ControlPlane;
  client: Client;
}

export async function startCluster(name: string, options: ControlPlaneOptions): Promise<Cluster> {
  const plane = await startControlPlane(options);
  const headers = { authorization: `Bearer ${plane.token}` };
  // A machine that starts several control planes at once is slow to answer.
  const client = new Client(
    { server: new URL(plane.server), tls: { ca: plane.ca }, credentials: () => Promise.resolve({ headers }) },
    60_000,
  );
  return { name, dir: options.dir, plane, client };
}

export async function applyAll({ client }: Cluster, objects: KubeObject[]): Promise<void> {
  for (const object of objects) await client.write({ do: "apply", ref: refTo(resourceOf(object), object), object });
}

export const namespaceNamed = (name: string): KubeObject => ({
  apiVersion: "v1",
  kind: "Namespace",
  metadata: { name },
});

/** A kubeconfig with a context for each entry. The first is the current one. */
export function kubeconfigOf(entries: { name: string; server: string; ca: string; token: string }[]): string {
  const config = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": entries[0]?.name,
    contexts: entries.map(({ name }) => ({ name, context: { cluster: name, user: name } })),
    clusters: entries.map(({ name, server, ca }) => ({
      name,
      cluster: { server, "certificate-authority-data": encode(ca) },
    })),
    users: entries.map(({ name, token }) => ({ name, user: { token } })),
  };
  return `${JSON.stringify(config, undefined, 2)}\n`;
}

const YEAR_SECONDS = 365 * 24 * 3600;

/** Applies a ServiceAccount, which comes first, and its roles. Gives a kubeconfig that acts as it. */
export async function kubeconfigFor(cluster: Cluster, account: KubeObject[]): Promise<string> {
  await applyAll(cluster, account);
  const { namespace = "", name = "" } = account[0]?.metadata ?? {};
  const { status } = await cluster.client.transport.json<Json<AuthenticationV1TokenRequest>>({
    method: "POST",
    path: `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`,
    body: { apiVersion: "authentication.k8s.io/v1", kind: "TokenRequest", spec: { expirationSeconds: YEAR_SECONDS } },
  });
  return kubeconfigOf([{ ...cluster.plane, name: cluster.name, token: status?.token ?? "" }]);
}
