import { withAnnotations, type KubeObject } from "../api/object.ts";
import { jobsNamespace, type Settings } from "../api/settings.ts";
import { crdsOf, type Suite } from "../framework/suite.ts";
import { CERT_MANAGER_MOUNT, certManagerObjects, injectionFrom } from "./cert-manager.ts";
import { flowControlFor } from "./flow-control.ts";
import { monitoringIn } from "./monitoring.ts";
import { HUB_ACCOUNT, labelled, LABELS, NAME } from "./names.ts";
import { POD_NETWORK, refuseClashes, type Network } from "./network.ts";
import { permissionsOf } from "./permissions.ts";
import { publishedSettings } from "./published-settings.ts";
import { certificateRolesIn, hubRbacOf, rbacOf, userRolesFor } from "./rbac.ts";
import { webhookConfigurations } from "./webhooks.ts";
import { workloadOf, type Mount } from "./workload.ts";

export interface ManifestOptions extends Partial<Network> {
  suite: Suite;
  settings: Settings;
  image: string;
  /** The flags that give `pratique serve` that suite and those settings. */
  flags: string[];
  /** cert-manager issues the certificate, and Pratique has no right to its webhook configurations. */
  certManager?: boolean;
  monitoring?: boolean;
  runbookUrl?: string;
  /** The groups that may read the settings. */
  settingsReaders?: string[];
  /** The authority of the API server's client certificate, as PEM. */
  clientCa?: string;
}

const CLIENT_CA = `${NAME}-client-ca`;
const CLIENT_CA_MOUNT: Mount = {
  name: "client-ca",
  source: { configMap: { name: CLIENT_CA } },
  files: { "--client-ca": "ca.crt" },
};

/**
 * A namespace lacks the label that all else has, so that deleting by that label spares it and the Secrets in it.
 * Those that come with a cluster are not Pratique's to restrict or delete.
 */
function namespaceAt(level: "restricted" | "baseline" | "privileged", name: string): KubeObject[] {
  if (["default", "kube-system", "kube-public", "kube-node-lease"].includes(name)) return [];
  const labels = { "pod-security.kubernetes.io/enforce": level };
  return [{ apiVersion: "v1", kind: "Namespace", metadata: { name, labels } }];
}

/** The whole installation but for the CRDs, in an order in which it can be applied. It holds no key. */
export async function installationOf(options: ManifestOptions): Promise<KubeObject[]> {
  const { suite, settings, certManager, clientCa } = options;
  const { namespace } = settings;
  const network = { ...POD_NETWORK, ...options };
  refuseClashes(network);
  const jobs = jobsNamespace(settings);
  const runsJobs = permissionsOf("controller", suite, settings).some((permission) => permission.namespace === jobs);
  const mounts = [...(certManager ? [CERT_MANAGER_MOUNT] : []), ...(clientCa ? [CLIENT_CA_MOUNT] : [])];
  const callers = labelled("v1", "ConfigMap", { name: CLIENT_CA, namespace }, { data: { "ca.crt": clientCa } });
  const webhooks = webhookConfigurations(suite, settings, (path) => ({ service: { name: NAME, namespace, path } }));
  return [
    ...namespaceAt(network.hostNetwork ? "privileged" : "restricted", namespace),
    // A recipe's tools may have to run as root.
    ...(runsJobs ? namespaceAt("baseline", jobs) : []),
    ...rbacOf(suite, settings),
    ...userRolesFor(await crdsOf(suite)),
    ...(certManager ? certManagerObjects(namespace) : certificateRolesIn(namespace)),
    ...publishedSettings(suite, settings, options.settingsReaders),
    ...(clientCa ? [callers] : []),
    ...flowControlFor(namespace),
    ...workloadOf({ ...network, namespace, mounts }),
    ...(options.monitoring ? monitoringIn(namespace, options.runbookUrl) : []),
    ...(certManager ? webhooks.map((object) => withAnnotations(object, injectionFrom(namespace))) : webhooks),
  ];
}

/** What a cluster needs for a hub to push to it: an account, its rights, and a Secret that Kubernetes puts its token in. */
export function hubAccountOf(suite: Suite, { namespace }: Settings): KubeObject[] {
  if (!suite.watches.some((watched) => watched.in === "registered"))
    throw new Error("--for-hub: none of these --features writes to other clusters; add replication");
  const annotations = { "kubernetes.io/service-account.name": HUB_ACCOUNT };
  const metadata = { name: HUB_ACCOUNT, namespace, labels: LABELS, annotations };
  return [
    ...namespaceAt("restricted", namespace),
    ...hubRbacOf(suite, namespace),
    labelled("v1", "Secret", metadata, { type: "kubernetes.io/service-account-token" }),
  ];
}
