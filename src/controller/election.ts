import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { Client } from "../kube/client.ts";
import { hasCode } from "../kube/transport.ts";
import { NAME } from "../api/installed.ts";
import { LEASES } from "../api/resources.ts";
import type { Ref } from "../api/object.ts";
import { messageOf } from "../api/text.ts";
import { isOf, type ObjectOf } from "../api/types.ts";

/** One spell as leader. */
export interface Term {
  /** Checked before each write. It reads the clock, so it is right even just after the process was frozen. */
  isHeld(): boolean;
  /** Aborts when the term ends. */
  signal: AbortSignal;
}

interface ElectionOptions {
  client: Client;
  namespace: string;
  identity: string;
  /** How long others wait for a silent leader. The leader stops after two thirds of it. */
  leaseMs: number;
  log: Logger;
  /** Starts work. The function that it returns resolves once that work has stopped. */
  lead(term: Term): () => Promise<void>;
}

/** Lease times must have exactly six decimals. */
const microTime = (): string => new Date().toISOString().replace("Z", "000Z");

/** Takes turns with other instances at holding a Lease. Expiry is judged by this process's clock alone. */
export class Election {
  readonly #options: ElectionOptions;
  readonly #ref: Ref<typeof LEASES>;
  readonly #stopping = new AbortController();
  readonly #done: Promise<void>;
  #lease: ObjectOf<typeof LEASES> | undefined;
  /** When the Lease was last seen to change. */
  #changedAt = 0;
  #heldUntil = -Infinity;

  constructor(options: ElectionOptions) {
    this.#options = options;
    this.#ref = { resource: LEASES, namespace: options.namespace, name: NAME };
    this.#done = this.#run();
  }

  isLeader(): boolean {
    return performance.now() < this.#heldUntil;
  }

  /** Stops work, then gives up the Lease so that another instance need not wait for it to expire. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#done;
  }

  async #run(): Promise<void> {
    while (!this.#stopping.signal.aborted) {
      await this.#claim();
      if (this.isLeader()) await this.#serveTerm();
      else await this.#pause();
    }
  }

  async #serveTerm(): Promise<void> {
    const { log, identity } = this.#options;
    const ended = new AbortController();
    setMaxListeners(0, ended.signal);
    const isHeld = (): boolean => {
      if (!this.isLeader() || this.#stopping.signal.aborted) ended.abort();
      return !ended.signal.aborted;
    };
    log.info({ identity }, "became the leader");
    const stopWork = this.#options.lead({ isHeld, signal: ended.signal });
    while (isHeld()) {
      const expiry = setTimeout(isHeld, this.#heldUntil - performance.now() + 1);
      await this.#pause();
      if (isHeld()) await this.#claim();
      clearTimeout(expiry);
    }
    await stopWork();
    if (this.#stopping.signal.aborted) await this.#release();
    else log.warn({ identity }, "lost the Lease and stopped writing; the API server may be slow or out of reach");
    this.#heldUntil = -Infinity;
  }

  async #pause(): Promise<void> {
    await sleep(this.#options.leaseMs / 7, undefined, { signal: this.#stopping.signal }).catch(() => undefined);
  }

  /** Renews the Lease, or takes it if it is free or has expired. */
  async #claim(): Promise<void> {
    const { client, identity, leaseMs, log } = this.#options;
    const began = performance.now();
    const call = { timeoutMs: Math.round(leaseMs / 3) };
    try {
      const lease = await client.get(this.#ref, call);
      if (lease?.metadata.resourceVersion !== this.#lease?.metadata.resourceVersion)
        this.#changedAt = performance.now();
      const spec = (lease ?? this.#lease)?.spec ?? {};
      // A deleted Lease is remembered, since its holder may not have noticed yet.
      this.#lease = lease ?? (this.#lease && { ...this.#lease, metadata: {} });
      const isOurs = spec.holderIdentity === identity;
      const expiresAt = this.#changedAt + (spec.leaseDurationSeconds ?? 0) * 1000;
      if (spec.holderIdentity && !isOurs && performance.now() < expiresAt) {
        this.#heldUntil = -Infinity;
        return;
      }
      const renewTime = microTime();
      const renewed = { ...spec, holderIdentity: identity, leaseDurationSeconds: Math.ceil(leaseMs / 1000), renewTime };
      const taken = isOurs ? {} : { acquireTime: renewTime, leaseTransitions: (spec.leaseTransitions ?? -1) + 1 };
      const metadata = lease?.metadata ?? { name: NAME };
      const object = { apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata, spec: { ...renewed, ...taken } };
      const stored = await client.write({ do: lease ? "replace" : "create", ref: this.#ref, object }, call);
      if (isOf(LEASES, this.#ref, stored)) this.#lease = stored;
      this.#heldUntil = began + (leaseMs * 2) / 3;
    } catch (error) {
      if (!hasCode(error, 409)) log.warn({ error: messageOf(error) }, "cannot read or renew the Lease; trying again");
    }
  }

  async #release(): Promise<void> {
    const { client, identity, leaseMs } = this.#options;
    if (this.#lease?.spec?.holderIdentity !== identity) return;
    const object = { ...this.#lease, spec: { ...this.#lease.spec, holderIdentity: "" } };
    const call = { timeoutMs: Math.round(leaseMs / 3) };
    // If this fails, the Lease expires by itself.
    await client.write({ do: "replace", ref: this.#ref, object }, call).catch(() => undefined);
  }
}
