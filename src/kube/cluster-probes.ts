import { once } from "node:events";
import { STATUS_CODES } from "node:http";
import { TLSSocket } from "node:tls";
import type { ClusterProbe, NodeHealth, ProbeRequest } from "../api/cluster-probe.ts";
import { timeSliced } from "../api/event-loop.ts";
import { isRecord, valueAt } from "../api/json.ts";
import { nameOf, type KubeObject } from "../api/object.ts";
import { NODES } from "../api/resources.ts";
import { clip, compareText, messageOf } from "../api/text.ts";
import type { Client } from "./client.ts";
import { pause, Polls } from "./polls.ts";
import { clientFrom, type RemoteOptions } from "./registered.ts";
import { ApiError, hasCode } from "./transport.ts";

const INTERVAL_MS = 15_000;
/** A large cluster is asked less often, so that its list of Nodes costs no more in a second than a small one's. */
const INTERVAL_PER_NODE_MS = 100;
const TIMEOUT_MS = 10_000;
/** A first failure is believed only if it comes again after this long. */
const RECHECK_MS = 2000;
/** Behind a load balancer, each API server has a certificate of its own. */
const EXPIRIES_KEPT = 8;
/** The most that Kubernetes supports. */
const MAX_NODES = 5000;

function nodeHealthOf(node: KubeObject): NodeHealth {
  const conditions = valueAt(node.status, "conditions");
  const ready = (Array.isArray(conditions) ? conditions : []).filter(isRecord).find(({ type }) => type === "Ready");
  return {
    name: clip(nameOf(node), 253),
    ready: ready?.status === "True" || ready?.status === "False" ? ready.status : "Unknown",
  };
}

/** Whoever has a cluster's machines chooses the server, so only its status code is passed on. */
const reasonOf = (error: unknown): string =>
  error instanceof ApiError && error.code !== 0
    ? `HTTP ${error.code} ${STATUS_CODES[error.code] ?? ""}`
    : clip(messageOf(error), 200);

/** `expiries` are those of the last few certificates that the server has shown. */
async function check(client: Client, expiries: number[]): Promise<ClusterProbe> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const first = (): number | undefined => (expiries.length > 0 ? Math.min(...expiries) : undefined);
  const nodes: NodeHealth[] = [];
  try {
    // The list comes from the API server's cache, which answers even while etcd does not.
    await client.transport.exchange({ path: "/readyz", accept: "*/*", signal }, async (response) => {
      const { socket } = response;
      const expiry = Date.parse((socket instanceof TLSSocket && socket.getPeerX509Certificate()?.validTo) || "");
      if (expiry && expiries.push(expiry) > EXPIRIES_KEPT) expiries.shift();
      await once(response.resume(), "end");
    });
    const add = (node: KubeObject): void => {
      if (nodes.push(nodeHealthOf(node)) > MAX_NODES) throw new Error(`it lists over ${MAX_NODES} Nodes`);
    };
    await client.eachObject({ resource: NODES }, add, { signal, mayBeStale: true });
    return { is: "answered", nodes: nodes.sort((a, b) => compareText(a.name, b.name)), certificateExpiresAt: first() };
  } catch (error) {
    if (hasCode(error, 403)) return { is: "unusable", why: "the kubeconfig may not get /readyz and list Nodes" };
    const why = signal.aborted ? `no answer within ${TIMEOUT_MS / 1000} s` : reasonOf(error);
    return { is: "failed", why, certificateExpiresAt: first() };
  }
}

function intervalAfter(answer: ClusterProbe): number {
  const nodes = answer.is === "answered" ? answer.nodes.length : 0;
  // A new leader starts them all at once.
  return Math.max(INTERVAL_MS, nodes * INTERVAL_PER_NODE_MS) * (1 - Math.random() / 4);
}

export type ClusterProbes = Polls<ProbeRequest, ClusterProbe>;

/** Checks the health of clusters, with the guards that a registration's kubeconfig has. */
export function clusterProbes(local: Client, options: RemoteOptions): ClusterProbes {
  const nextSlice = timeSliced();
  return new Polls(async function* ({ kubeconfig, mayBeTrusted }, signal) {
    const guards = { ...options, trustKubeconfigs: options.trustKubeconfigs && mayBeTrusted };
    const expiries: number[] = [];
    let client: Client | undefined;
    let answer: ClusterProbe | undefined;
    do {
      await nextSlice();
      const hadFailed = answer?.is === "failed";
      try {
        client ??= await clientFrom(kubeconfig, local, guards);
        answer = await check(client, expiries);
        if (answer.is === "failed" && !hadFailed && (await pause(RECHECK_MS, signal)))
          answer = await check(client, expiries);
      } catch (error) {
        answer = { is: "unusable", why: messageOf(error) };
      }
      yield answer;
    } while (await pause(intervalAfter(answer), signal));
    client?.close();
  });
}
