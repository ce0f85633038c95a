import { hash } from "node:crypto";
import { once } from "node:events";
import { STATUS_CODES } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { TLSSocket } from "node:tls";
import type { ClusterProbe, NodeHealth, ProbeRequest } from "../api/cluster-probe.ts";
import { timeSliced } from "../api/event-loop.ts";
import { isRecord, sameJson, valueAt } from "../api/json.ts";
import { nameOf, type KubeObject } from "../api/object.ts";
import { NODES } from "../api/resources.ts";
import { clip, compareText, messageOf } from "../api/text.ts";
import type { Client } from "./client.ts";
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

interface Loop {
  latest: ClusterProbe;
  listeners: Set<() => void>;
  stop: AbortController;
}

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
async function check(client: Client, stopped: AbortSignal, expiries: number[]): Promise<ClusterProbe> {
  const deadline = AbortSignal.timeout(TIMEOUT_MS);
  const signal = AbortSignal.any([stopped, deadline]);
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
    const why = deadline.aborted ? `no answer within ${TIMEOUT_MS / 1000} s` : reasonOf(error);
    return { is: "failed", why, certificateExpiresAt: first() };
  }
}

/** Checks clusters in the background for as long as a plan asks about them, so that no pass waits for one. */
export class ClusterProbes {
  readonly #loops = new Map<string, Loop>();
  readonly #local: Client;
  readonly #options: RemoteOptions;
  readonly #nextSlice = timeSliced();

  constructor(local: Client, options: RemoteOptions) {
    this.#local = local;
    this.#options = options;
  }

  /** The latest answer. `onChange` is called for each one that differs, until `unsubscribe`. */
  subscribe(request: ProbeRequest, onChange: () => void): { latest: ClusterProbe; unsubscribe: () => void } {
    const key = hash("sha256", JSON.stringify(request));
    const loop = this.#loops.get(key) ?? this.#start(request);
    this.#loops.set(key, loop);
    loop.listeners.add(onChange);
    const unsubscribe = (): void => {
      if (!loop.listeners.delete(onChange) || loop.listeners.size > 0) return;
      loop.stop.abort();
      this.#loops.delete(key);
    };
    return { latest: loop.latest, unsubscribe };
  }

  stop(): void {
    for (const { stop } of this.#loops.values()) stop.abort();
  }

  #start(request: ProbeRequest): Loop {
    const loop: Loop = { latest: { is: "pending" }, listeners: new Set(), stop: new AbortController() };
    void this.#run(request, loop);
    return loop;
  }

  async #run({ kubeconfig, mayBeTrusted }: ProbeRequest, loop: Loop): Promise<void> {
    const { signal } = loop.stop;
    const options = { ...this.#options, trustKubeconfigs: this.#options.trustKubeconfigs && mayBeTrusted };
    const pause = (ms: number): Promise<void> => sleep(ms, undefined, { signal, ref: false }).catch(() => undefined);
    const expiries: number[] = [];
    let client: Client | undefined;
    while (!signal.aborted) {
      await this.#nextSlice();
      let answer: ClusterProbe;
      try {
        client ??= await clientFrom(kubeconfig, this.#local, options);
        answer = await check(client, signal, expiries);
        if (answer.is === "failed" && loop.latest.is !== "failed") {
          await pause(RECHECK_MS);
          answer = await check(client, signal, expiries);
        }
      } catch (error) {
        answer = { is: "unusable", why: messageOf(error) };
      }
      const isNews = !sameJson(answer, loop.latest);
      loop.latest = answer;
      if (isNews) for (const listener of loop.listeners) listener();
      const intervalMs = Math.max(
        INTERVAL_MS,
        answer.is === "answered" ? answer.nodes.length * INTERVAL_PER_NODE_MS : 0,
      );
      // A new leader starts them all at once.
      await pause(intervalMs * (1 - Math.random() / 4));
    }
    client?.close();
  }
}
