import { isLocal, refTo, type KubeObject, type PartialObjectMetadata, type Ref } from "../api/object.ts";
import { isForbidden, type Query } from "../api/view.ts";
import type { Watched } from "../framework/feature.ts";
import type { Client } from "./client.ts";
import { CircuitBreaker } from "./circuit-breaker.ts";
import { FairLimiter, PER_CLUSTER } from "./fair-limiter.ts";
import { preload } from "./preload.ts";
import { Store, type Change, type Entry, type Reader } from "./store.ts";
import { Watch, type Observer } from "./watch.ts";

/** Why an informer cannot answer. Until it is `settled`, this may be transient, and is not reported. */
interface Outage {
  why: string;
  settled: boolean;
}

const SETTLES_AFTER_MS = 3000;

interface CacheListener {
  /** An object that lists give, or gave, has changed. */
  changed(ref: Ref, change: Change): void;
  /** Whether some plan is expected to read this object, and to read it again. */
  keeps(ref: Ref, partial: PartialObjectMetadata): boolean;
  outage(informer: Informer, why: string | undefined): void;
}

/** A store, and the watch that keeps it current. */
export class Informer {
  readonly cluster: string;
  readonly watched: Watched;
  readonly client: Client;
  readonly store: Store;
  /** Readers that were refused an answer, or whose answers an outage would make doubtful. */
  readonly readers = new Set<Reader>();
  readonly watch: Watch;
  outage: Outage | undefined = { why: "still connecting", settled: false };
  /** When the server last showed that the watch was alive, on `performance.now()`. */
  heardAt = performance.now();
  hasWorked = false;
  /** Reads that are under way, which others can share until the watch has `news` of the object. */
  readonly reading = new Map<Entry, { news: number; answer: Promise<KubeObject | undefined> }>();
  readonly #observers = new Set<Observer>();
  #failingSince: number | undefined = performance.now();
  #refused = new Set<Reader>();

  constructor(cluster: string, client: Client, watched: Watched, listener: CacheListener) {
    const { resource, namespace } = watched;
    this.cluster = cluster;
    this.client = client;
    this.watched = watched;
    this.store = new Store(watched, {
      changed: (change, latest) => listener.changed(refTo(resource, latest, cluster), change),
      keeps: (partial) => listener.keeps(refTo(resource, partial, cluster), partial),
    });
    const query = { resource, namespace };
    this.watch = new Watch(client, query, {
      listBegan: () => this.store.listBegan(),
      listEnded: async (signal) => {
        this.store.listEnded();
        for (const observer of this.#observers) observer.listEnded();
        // What it fails to read is got one by one.
        await preload(client, query, this.store, signal).catch(() => undefined);
      },
      seen: (partial) => {
        this.store.seen(partial);
        for (const observer of this.#observers) observer.seen(partial);
      },
      gone: (partial) => {
        this.store.gone(partial);
        for (const observer of this.#observers) observer.gone?.(partial);
      },
      heard: () => {
        this.heardAt = performance.now();
        this.hasWorked = true;
        if (!this.outage) return;
        if (this.outage.settled) listener.outage(this, undefined);
        this.outage = this.#failingSince = undefined;
        for (const reader of this.#refused) reader.wake();
        this.#refused = new Set();
      },
      failed: (why) => {
        this.#failingSince ??= performance.now();
        // The first settled reason stays, so that an outage is reported once, however it varies. A lack of rights is
        // another matter than silence.
        if (this.outage?.settled && isForbidden(this.outage.why) === isForbidden(why)) return;
        this.outage = { why, settled: performance.now() - this.#failingSince >= SETTLES_AFTER_MS };
        if (!this.outage.settled) return;
        listener.outage(this, why);
        for (const reader of this.readers) reader.wake();
      },
    });
  }

  /** Passes on the news of every object, listed or not, until the function that it gives is called. */
  observe(observer: Observer): () => void {
    this.#observers.add(observer);
    return () => this.#observers.delete(observer);
  }

  /** The outage that keeps this reader from an answer, if there is one. The reader is woken when it ends. */
  refuses(reader: Reader): Outage | undefined {
    this.readers.add(reader);
    if (this.outage) this.#refused.add(reader);
    return this.outage;
  }

  release(reader: Reader): void {
    this.readers.delete(reader);
    this.#refused.delete(reader);
  }
}

/** One watch a kind where it is wanted in every namespace, else one a namespace. */
function merged(watches: Watched[]): Watched[] {
  const byScope = new Map<string, Watched>();
  for (const { resource, namespace: wanted, all, managedFields, isOptional, namesOnly } of watches) {
    const isEverywhere = watches.some((other) => other.resource === resource && other.namespace === undefined);
    const namespace = isEverywhere ? undefined : wanted;
    const scope = `${resource}/${namespace ?? ""}`;
    const earlier = byScope.get(scope);
    const options = { all: all ?? earlier?.all, managedFields: managedFields ?? earlier?.managedFields };
    byScope.set(scope, {
      resource,
      namespace,
      ...options,
      isOptional: isOptional && (earlier?.isOptional ?? !earlier),
      namesOnly: namesOnly && (earlier?.namesOnly ?? !earlier),
    });
  }
  return [...byScope.values()];
}

export interface Connected {
  client: Client;
  informers: Informer[];
  breaker: CircuitBreaker;
  requests: FairLimiter;
  problem?: undefined;
}

/** A cluster that is connected, or why it is not. */
type Link = Connected | { problem: string };

/** The informers of every cluster that the controller knows. */
export class Cache {
  readonly #links = new Map<string, Link>();
  readonly #listener: CacheListener;
  /** Readers of other clusters, which must hear when a link is made, changed or lost. */
  readonly #remoteReaders = new Set<Reader>();

  constructor(listener: CacheListener) {
    this.#listener = listener;
  }

  connect(cluster: string, client: Client, watches: Watched[]): void {
    const informers = merged(watches).map((watched) => new Informer(cluster, client, watched, this.#listener));
    this.#set(cluster, {
      client,
      informers,
      breaker: new CircuitBreaker(),
      requests: new FairLimiter(PER_CLUSTER),
    });
  }

  /** Forgets a cluster or, with a `problem`, remembers why it cannot be used. */
  disconnect(cluster: string, problem?: string): void {
    this.#set(cluster, problem === undefined ? undefined : { problem });
  }

  linkTo(cluster: string, reader: Reader): Link | undefined {
    if (!isLocal({ cluster })) this.#remoteReaders.add(reader);
    return this.#links.get(cluster);
  }

  clientFor(cluster: string): Client | undefined {
    const link = this.#links.get(cluster);
    return link?.problem === undefined ? link?.client : undefined;
  }

  release(reader: Reader): void {
    this.#remoteReaders.delete(reader);
  }

  informers(): Informer[] {
    return [...this.#links.values()].flatMap((link) => (link.problem === undefined ? link.informers : []));
  }

  stop(): void {
    for (const cluster of [...this.#links.keys()]) this.disconnect(cluster);
  }

  #set(cluster: string, link: Link | undefined): void {
    const earlier = this.#links.get(cluster);
    if (earlier && earlier.problem === undefined) {
      for (const informer of earlier.informers) informer.watch.stop();
      earlier.client.close();
    }
    if (link) this.#links.set(cluster, link);
    else this.#links.delete(cluster);
    for (const reader of this.#remoteReaders) reader.wake();
  }
}

export const informerFor = (informers: Informer[], { resource, namespace }: Query): Informer | undefined =>
  informers.find(({ watched }) => watched.resource === resource && (watched.namespace ?? namespace) === namespace);
