import { textIn } from "../api/base64.ts";
import type { Registration } from "../api/registration.ts";
import type { KubeObject } from "../api/object.ts";
import { messageOf, quote } from "../api/text.ts";
import { Client } from "./client.ts";
import { isLoopback } from "./connection.ts";
import { fromKubeconfig } from "./kubeconfig.ts";

export interface RemoteOptions {
  /** Whether a registration's kubeconfig may run commands and name files. */
  trustKubeconfigs: boolean;
  /** Whether to refuse any server that is not on loopback, and any proxy. */
  loopbackOnly?: boolean;
}

export const kubeconfigIn = (secret: KubeObject): string | undefined => textIn(secret, "kubeconfig");

/** A client from a kubeconfig that was stored in the cluster. Throws if that is broken or asks for too much. */
export async function clientFrom(text: string, local: Client, options: RemoteOptions): Promise<Client> {
  const connection = await fromKubeconfig([{ text, dir: "/" }], { trusted: options.trustKubeconfigs });
  if (options.loopbackOnly && (connection.proxy || !isLoopback(connection.server)))
    throw new Error("with --loopback-only, as in the sandbox, its server must be on loopback, with no proxy");
  return new Client(connection, local.transport.timeoutMs, local.discovery);
}

/** A client for a registered cluster. Throws an error that says what is wrong with the registration. */
export async function connectTo(
  registration: Registration,
  secret: KubeObject,
  local: Client,
  options: RemoteOptions,
): Promise<Client> {
  if (registration.problem !== undefined) throw new Error(registration.problem);
  try {
    const text = kubeconfigIn(secret);
    if (text === undefined) throw new Error('it has no key "kubeconfig"');
    return await clientFrom(text, local, options);
  } catch (cause) {
    const name = quote(registration.secret.name);
    throw new Error(`its registration, Secret ${name}, is broken: ${messageOf(cause)}`, { cause });
  }
}
