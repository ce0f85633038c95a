import { setTimeout as sleep } from "node:timers/promises";
import { getOrInsert } from "../../api/get-or-insert.ts";
import { isTerminating, nameOf, type PartialObjectMetadata } from "../../api/object.ts";
import { LEVEL_LABEL } from "../../api/preflight.ts";
import { NAMESPACES } from "../../api/resources.ts";
import type { Sample } from "../../framework/plan.ts";
import type { Inspected } from "../../framework/preflight.ts";
import { jitter } from "../../kube/backoff.ts";
import { informerFor, type Informer } from "../../kube/cache.ts";
import { SharedLists } from "../../kube/shared-lists.ts";
import { Watch, type Observer } from "../../kube/watch.ts";
import { Queue, type Requeue } from "../queue.ts";
import { Revisions } from "./dependencies.ts";
import { Monitored, type MonitorOptions } from "./monitored.ts";

/** Objects that are applied together have all arrived by then, and share one pass. */
const SETTLE_MS = 2000;
/** A namespace that never stops changing is checked for at most one part in this many of the time. */
const DUTY = 10;
/** Some causes go with no watch to tell of it. Passes for their sake come after this long, and then ever more seldom. */
const FIRST_RESYNC_MS = 15_000;
const RESYNC_MS = { withFindings: 600_000, clean: 3_600_000 };
/** A pass may have been long only because the API server was silent. */
const MAX_REST_MS = { namespace: 60_000, worker: 500 };
const WORKERS = { total: 2, perNamespace: 1, reserved: 0 };

interface Entry {
  monitored: Monitored;
  isLabelled: boolean;
  version?: string;
  timer?: NodeJS.Timeout;
  /** On `performance.now()`. */
  restsUntil: number;
  resyncMs: number;
}

/** Keeps the findings of labelled namespaces current. Until there is one, it watches nothing else. */
export class Monitor {
  readonly #options: MonitorOptions;
  readonly #shared: SharedLists;
  readonly #informers: Informer[];
  readonly #entries = new Map<string, Entry>();
  readonly #queue: Queue<string>;
  readonly #namespaces: Watch;
  #clusterScoped = new Revisions();
  #stopWatching: (() => void)[] = [];

  /** It listens in on those `informers` that watch a kind which it needs. */
  constructor(
    options: Omit<MonitorOptions, "shared">,
    informers: Informer[],
    isChecked: (namespace: string) => boolean,
  ) {
    this.#shared = new SharedLists(options.client, options.preflight);
    this.#options = { ...options, shared: this.#shared.list };
    this.#informers = informers;
    this.#queue = new Queue({
      keyOf: (name) => name,
      flowOf: (name) => ({ resource: NAMESPACES, namespace: name, name }),
      job: (name) => this.#run(name),
      workers: WORKERS,
    });
    let unlisted = new Set<string>();
    let failures = 0;
    const query = { resource: NAMESPACES, labels: [{ key: LEVEL_LABEL, operator: "Exists" }] };
    this.#namespaces = new Watch(options.client, query, {
      listBegan: () => void (unlisted = new Set(this.#entries.keys())),
      listEnded: () => unlisted.forEach((name) => this.#drop(name)),
      seen: (namespace) => {
        unlisted.delete(nameOf(namespace));
        if (isChecked(nameOf(namespace)) && !isTerminating(namespace)) this.#add(namespace);
        else this.#drop(nameOf(namespace));
      },
      gone: (namespace) => this.#drop(nameOf(namespace)),
      heard: () => (failures = 0),
      failed(why) {
        // Some three seconds of them, so it is not transient.
        if (++failures === 6) options.log.warn({ error: why }, "cannot watch namespaces for preflight; trying again");
      },
    });
  }

  *samples(): Iterable<Sample> {
    for (const { monitored } of this.#entries.values()) yield* monitored.samples();
  }

  async stop(): Promise<void> {
    this.#namespaces.stop();
    for (const { timer } of this.#entries.values()) clearTimeout(timer);
    await this.#queue.stop();
    this.#unwatch();
    this.#options.client.close();
  }

  #add({ metadata: { name = "", resourceVersion } }: PartialObjectMetadata): void {
    if (this.#stopWatching.length === 0) this.#watch();
    const entry = getOrInsert(this.#entries, name, () => ({
      monitored: new Monitored(name, this.#options),
      isLabelled: true,
      restsUntil: 0,
      resyncMs: 0,
    }));
    if (entry.version !== resourceVersion) this.#wake(name);
    Object.assign(entry, { isLabelled: true, version: resourceVersion });
  }

  #drop(name: string): void {
    const entry = this.#entries.get(name);
    if (!entry) return;
    entry.isLabelled = false;
    this.#queue.add(name);
  }

  #wake(name: string): void {
    const entry = this.#entries.get(name);
    if (!entry || entry.timer) return;
    const add = (): void => {
      // A pass that was under way may have asked for a longer rest since.
      const rest = entry.restsUntil - performance.now();
      entry.timer = rest > 0 ? setTimeout(add, Math.min(rest, SETTLE_MS)).unref() : undefined;
      if (!entry.timer) this.#queue.add(name);
    };
    entry.timer = setTimeout(add, SETTLE_MS).unref();
  }

  async #run(name: string): Promise<Requeue> {
    const entry = this.#entries.get(name);
    if (!entry) return {};
    if (!entry.isLabelled) return this.#forget(name, entry);
    const began = performance.now();
    entry.restsUntil = Infinity;
    const result = await entry.monitored.pass();
    const restMs = Math.min((DUTY - 1) * (performance.now() - began), MAX_REST_MS.namespace);
    entry.restsUntil = performance.now() + restMs;
    // After each namespace's first pass the worker rests too, or hundreds of busy namespaces would keep it at work for good.
    if (entry.resyncMs > 0) await sleep(Math.min(restMs, MAX_REST_MS.worker));
    const isNews = result === "changed" || result === "clean";
    entry.resyncMs = Math.min(Math.max(isNews ? 0 : 2 * entry.resyncMs, FIRST_RESYNC_MS), RESYNC_MS.withFindings);
    const waitMs =
      result === "clean" ? RESYNC_MS.clean : Math.max(entry.resyncMs, entry.restsUntil - performance.now());
    return { afterMs: jitter(waitMs) };
  }

  async #forget(name: string, entry: Entry): Promise<Requeue> {
    if (!(await entry.monitored.clear())) return { retry: true };
    if (this.#entries.get(name)?.isLabelled) return {};
    clearTimeout(entry.timer);
    this.#entries.delete(name);
    if (this.#entries.size === 0) this.#unwatch();
    return {};
  }

  #watch(): void {
    const kinds = this.#options.preflight.reads.filter(
      ({ resource, revisionOf }) => revisionOf && resource !== NAMESPACES,
    );
    this.#stopWatching = kinds.map((kind) => {
      const observer: Observer = {
        seen: (partial) => this.#hear(kind, partial, false),
        gone: (partial) => this.#hear(kind, partial, true),
        // A list does not say what was deleted while the watch was broken.
        listEnded: () => this.#entries.forEach((_, name) => this.#wake(name)),
      };
      const informer = informerFor(this.#informers, { resource: kind.resource });
      if (informer) return informer.observe(observer);
      const watch = new Watch(this.#options.client, { resource: kind.resource }, observer);
      return () => watch.stop();
    });
  }

  #unwatch(): void {
    for (const stop of this.#stopWatching.splice(0)) stop();
    this.#shared.stop();
    this.#clusterScoped = new Revisions();
  }

  #hear(kind: Inspected, partial: PartialObjectMetadata, isGone: boolean): void {
    const { namespace } = partial.metadata;
    if (namespace !== undefined) {
      if (this.#entries.get(namespace)?.monitored.isAffectedBy(kind, partial, isGone)) this.#wake(namespace);
    } else if (this.#clusterScoped.note(kind, partial, isGone)) {
      for (const [name, { monitored }] of this.#entries)
        if (monitored.dependsOn(kind.resource, partial)) this.#wake(name);
    }
  }
}
