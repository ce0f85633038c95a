import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit, { type LimitFunction } from "p-limit";
import type { Logger } from "pino";
import { getOrInsert } from "../api/get-or-insert.ts";
import { jitter } from "../kube/backoff.ts";
import type { Client } from "../kube/client.ts";
import { ApiError, hasCode } from "../kube/transport.ts";
import { EVENTS } from "../api/resources.ts";
import { LOCAL, logFields, refKey, type Ref, type KubeObject } from "../api/object.ts";
import { MAX_MESSAGE } from "../api/health.ts";
import { clip, messageOf, printable } from "../api/text.ts";
import type { Event } from "../framework/plan.ts";
import { isUsersError } from "../api/write.ts";

/** Three minutes in all, which outlasts the restart of an API server. */
const RETRY_DELAYS_MS = [0.5, 1, 2, 4, 8, 16, 30, 60, 60].map((seconds) => seconds * 1000);
/** For each cluster. A message has at most 1,000 characters, so these take some tens of megabytes at worst. */
const MAX_PENDING = 10_000;
const MAX_REMEMBERED = 10_000;

interface EventOptions {
  clientFor(cluster: string): Client | undefined;
  isPermitted(): boolean;
  signal: AbortSignal;
  identity: string;
  log: Logger;
  /** The wait before each further attempt. */
  retryDelaysMs?: number[];
}

/** An Event that has yet to be written. It does not hold the object that it is about, which may be large. */
interface Pending {
  about: Ref;
  reason: string;
  name: string;
  event: KubeObject;
  /** Whether an earlier leader may have written it. */
  mayExist: boolean;
}

/** One cluster's writes. Retries have a queue of their own, so that one which hangs delays no new Event. */
interface Queues {
  first: LimitFunction;
  retries: LimitFunction;
  pending: Set<string>;
  hasOverflowed: boolean;
}

/** The name follows from the content, so that neither a retry nor a successor can say the same thing twice. */
export function nameFor({ about, object, reason, message }: Event, occasion: string): string {
  const digest = hash("sha256", [refKey(about), object.metadata.uid, reason, message, occasion].join("\n"));
  const prefix = about.name
    .slice(0, 200)
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-|-$/g, "");
  return `${prefix || "object"}.${digest.slice(0, 16)}`;
}

export function eventFor({ about, object, type, reason, message }: Event, name: string, identity: string): KubeObject {
  const now = new Date().toISOString();
  const { apiVersion, kind, metadata } = object;
  return {
    apiVersion: "v1",
    kind: "Event",
    metadata: { name },
    involvedObject: { apiVersion, kind, namespace: about.namespace, name: about.name, uid: metadata.uid },
    type,
    reason,
    message: clip(printable(message), MAX_MESSAGE),
    source: { component: "pratique" },
    reportingComponent: "pratique",
    reportingInstance: identity,
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
}

/** A 409 may also be a race for a quota. */
const alreadyExists = (error: unknown): boolean => hasCode(error, 409) && error.status?.reason === "AlreadyExists";

/** The Event is invalid, or its namespace is missing or terminating. Any other 403 ends when a right is given. */
function isPermanent(error: unknown): boolean {
  if (!(error instanceof ApiError)) return false;
  const { kind, causes = [] } = error.status?.details ?? {};
  const isMissing = error.code === 404 && kind === "namespaces";
  return isUsersError(error) || isMissing || causes.some(({ reason }) => reason === "NamespaceTerminating");
}

/** Writes Events off to the side, and retries those that fail: they are a courtesy, and hold nothing up. */
export class Events {
  readonly #options: EventOptions;
  /** Those that were written, or refused for good. */
  readonly #finished = new Set<string>();
  readonly #byCluster = new Map<string, Queues>();

  constructor(options: EventOptions) {
    this.#options = options;
  }

  /** `occasion` tells apart the times that the same thing is worth saying again. */
  give(event: Event, occasion = ""): void {
    const { identity, log } = this.#options;
    const { about, reason } = event;
    const name = nameFor(event, occasion);
    const cluster = about.cluster ?? LOCAL;
    const queues = this.#queuesOf(cluster);
    if (this.#finished.has(name) || queues.pending.has(name)) return;
    if (queues.pending.size >= MAX_PENDING) {
      if (!queues.hasOverflowed) log.warn({ cluster }, `${MAX_PENDING} Events are waiting; dropping further ones`);
      queues.hasOverflowed = true;
      return;
    }
    queues.pending.add(name);
    const pending = { about, reason, name, event: eventFor(event, name, identity), mayExist: occasion === "" };
    void this.#deliver(queues, pending).then((isFinished) => {
      if (this.#finished.size >= MAX_REMEMBERED) this.#finished.clear();
      if (isFinished) this.#finished.add(name);
      queues.pending.delete(name);
      if (queues.pending.size === 0) this.#byCluster.delete(cluster);
    });
  }

  #queuesOf(cluster: string): Queues {
    return getOrInsert(this.#byCluster, cluster, () => ({
      first: pLimit(1),
      retries: pLimit(1),
      pending: new Set<string>(),
      hasOverflowed: false,
    }));
  }

  /** Resolves to whether the Event needs no other attempt, even if it is given again. */
  async #deliver(queues: Queues, pending: Pending): Promise<boolean> {
    const { signal, log, retryDelaysMs = RETRY_DELAYS_MS } = this.#options;
    for (let failures = 0; ; failures++) {
      try {
        await (failures === 0 ? queues.first : queues.retries)(() => this.#write(pending));
        return true;
      } catch (error) {
        if (alreadyExists(error) || signal.aborted) return true;
        const delayMs = isPermanent(error) ? undefined : retryDelaysMs[failures];
        const what = { ...logFields(pending.about), reason: pending.reason, error: messageOf(error) };
        if (delayMs === undefined) {
          log.warn(what, "could not write an Event");
          return isPermanent(error);
        }
        log.debug(what, "could not write an Event; trying again");
        const askedMs = error instanceof ApiError ? error.retryAfterMs : 0;
        await sleep(jitter(Math.max(delayMs, askedMs)), undefined, { ref: false });
      }
    }
  }

  async #write({ about, name, event, mayExist }: Pending): Promise<void> {
    const { signal } = this.#options;
    signal.throwIfAborted();
    const client = this.#options.clientFor(about.cluster ?? LOCAL);
    if (!client) throw new Error("the cluster is not connected");
    const ref = { resource: EVENTS, namespace: about.namespace ?? "default", name };
    if (mayExist && (await client.get(ref, { signal }))) return;
    if (!this.#options.isPermitted()) throw new Error("the Lease is not held");
    await client.write({ do: "create", ref, object: event }, { signal });
  }
}
