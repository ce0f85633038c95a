import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import pLimit from "p-limit";
import { getOrInsert } from "../api/get-or-insert.ts";
import { readKey } from "../install/key.ts";
import { Client } from "../kube/client.ts";
import { inCluster, type Connection } from "../kube/connection.ts";
import { fromKubeconfigFiles } from "../kube/kubeconfig.ts";
import { liveView } from "../kube/live-view.ts";
import { outcomeOf } from "../kube/outcome.ts";
import { connectTo } from "../kube/registered.ts";
import { hasCode } from "../kube/transport.ts";
import { installationKey, KEY_BYTES } from "../api/installation-key.ts";
import { registrationsFrom, registrationsIn } from "../api/registration.ts";
import { LOCAL } from "../api/object.ts";
import { messageOf } from "../api/text.ts";
import type { Failure, Write } from "../api/write.ts";
import type { Context } from "../framework/feature.ts";
import type { ClientOptions } from "./options.ts";

export interface LiveOptions extends ClientOptions {
  kubeconfig?: string;
  context?: string;
}

/** The live cluster and those registered in it, as a command sees them with its user's rights. */
export interface Live extends Context {
  /** Whether `key` is the installation's. A tenant may not read it, and gets one that matches nothing. */
  hasKey: boolean;
  namespace: string;
  clientFor(cluster: string): Promise<Client>;
}

type KubeconfigFlags = Pick<LiveOptions, "kubeconfig" | "context">;

async function findConnection({ kubeconfig, context }: KubeconfigFlags): Promise<Connection> {
  const usual = (process.env.KUBECONFIG || join(homedir(), ".kube", "config")).split(delimiter);
  const paths = kubeconfig ? [kubeconfig] : usual.filter((path) => existsSync(path));
  const connection = paths.length > 0 ? await fromKubeconfigFiles(paths, context) : inCluster(process.env);
  if (!connection)
    throw new Error(`there is no kubeconfig at ${usual.join(" or ")}; set KUBECONFIG, or give --kubeconfig`);
  return connection;
}

const connections = new Map<string, Promise<Connection>>();

/** Looks where kubectl does, and only once: a kubeconfig may be a pipe, and a credential plugin may prompt. */
export function connectionOf({ kubeconfig, context }: KubeconfigFlags): Promise<Connection> {
  return getOrInsert(connections, JSON.stringify([kubeconfig, context]), () => findConnection({ kubeconfig, context }));
}

/** From `--namespace`, else the kubeconfig, else `default`. */
export const namespaceOf = (options: Pick<LiveOptions, "namespace">, connection: Connection): string =>
  options.namespace ?? connection.namespace ?? "default";

/** For a first read that the user need not be allowed. Any other failure is the cluster's. */
export const unlessForbidden = <T>({ server }: Connection, reading: Promise<T>): Promise<T | undefined> =>
  reading.catch((cause: unknown) => {
    if (hasCode(cause, 403)) return undefined;
    throw new Error(`cannot use ${server.origin}: ${messageOf(cause)}`, { cause });
  });

/** A source can have a write due at each of thousands of targets, and each request at once takes a connection. */
const inTurn = pLimit(16);

/** Sends a dry run to the cluster that it is for. A name that is taken is the last thing that the API server looks for. */
export async function failureOf(live: Live, write: Write): Promise<Failure | undefined> {
  const sending = inTurn(async () =>
    (await live.clientFor(write.ref.cluster ?? LOCAL)).write({ ...write, dryRun: true }),
  );
  const { failure } = await outcomeOf(write, sending);
  return failure?.code === 409 ? undefined : failure;
}

export async function openLive(options: LiveOptions): Promise<Live> {
  const { pratiqueNamespace } = options;
  const connection = await connectionOf(options);
  const local = new Client(connection);
  const key = await unlessForbidden(connection, readKey(local, pratiqueNamespace));

  async function connect(cluster: string): Promise<Client> {
    const registration = registrationsFrom(await local.list(registrationsIn(pratiqueNamespace))).find(
      ({ name }) => name === cluster,
    );
    const secret = registration && (await local.get(registration.secret));
    if (!registration || !secret) throw new Error("no such cluster is registered");
    // What is stored in a cluster never runs commands on the user's machine.
    return connectTo(registration, secret, local, { trustKubeconfigs: false });
  }
  const clients = new Map([[LOCAL, Promise.resolve(local)]]);
  const clientFor = (cluster: string): Promise<Client> => getOrInsert(clients, cluster, () => connect(cluster));

  return {
    view: liveView(clientFor),
    now: new Date(),
    key: key ?? installationKey(randomBytes(KEY_BYTES)),
    hasKey: key !== undefined,
    namespace: namespaceOf(options, connection),
    clientFor,
  };
}
