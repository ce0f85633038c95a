import { readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import type { Agent, AgentOptions, OutgoingHttpHeaders } from "node:http";
import { isIPv6 } from "node:net";
import type { ConnectionOptions } from "node:tls";

export interface Credentials {
  headers: OutgoingHttpHeaders;
  tls?: Pick<ConnectionOptions, "cert" | "key">;
  /** Says that they got a 401. Absent if asking again would give the same. */
  refused?: () => void;
}

/** Where an API server is, and how to prove who we are. */
export interface Connection {
  /** How many connections one client may have open. Default: any number. */
  maxSockets?: number;
  server: URL;
  tls: Pick<ConnectionOptions, "ca" | "cert" | "key" | "servername" | "rejectUnauthorized">;
  /** Asked for each request, since credentials expire. */
  credentials(): Promise<Credentials>;
  /** Makes an agent that goes through a proxy. */
  proxy?: (options: AgentOptions) => Agent;
  /** The namespace that commands default to. */
  namespace?: string;
}

export const isLoopback = ({ hostname }: URL): boolean => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
export const hostOf = ({ hostname }: URL): string => hostname.replace(/^\[|\]$/g, "");
export const bearer = (token?: string | null): OutgoingHttpHeaders =>
  token ? { authorization: `Bearer ${token}` } : {};

// The kubelet renews a token well before it expires. client-go reads the file again at the same pace.
const TOKEN_REREAD_MS = 60_000;

export function tokenIn(path: string): () => Promise<string> {
  let token = "";
  let readAt = -Infinity;
  return async () => {
    if (performance.now() - readAt > TOKEN_REREAD_MS) {
      token = (await readFile(path, "utf8")).trim();
      readAt = performance.now();
    }
    return token;
  };
}

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

/** The pod's own service account, if this is a pod. It takes no proxy, which could not reach a Service's address. */
export function inCluster(env: NodeJS.ProcessEnv): Connection | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = "443" } = env;
  if (!host) return undefined;
  const token = tokenIn(`${SERVICE_ACCOUNT}/token`);
  return {
    server: new URL(`https://${isIPv6(host) ? `[${host}]` : host}:${port}`),
    tls: { ca: readFileSync(`${SERVICE_ACCOUNT}/ca.crt`, "utf8") },
    credentials: async () => ({ headers: bearer(await token()) }),
  };
}
