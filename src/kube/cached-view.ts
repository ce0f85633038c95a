import { setImmediate } from "node:timers/promises";
import pLimit, { type LimitFunction } from "p-limit";
import { ACCESS_REVIEWS } from "../api/resources.ts";
import { LOCAL, type PartialObjectMetadata, type Ref, type KubeObject } from "../api/object.ts";
import { messageOf } from "../api/text.ts";
import type { Write } from "../api/write.ts";
import { found, MISSING, unknown } from "../api/view.ts";
import type { AccessReview, Found, Query, Read, Reads, Unknown, View } from "../api/view.ts";
import { isAllowed } from "./access.ts";
import { informerFor, type Cache, type Informer } from "./cache.ts";
import type { Client } from "./client.ts";
import type { Entry, Reader } from "./store.ts";
import { ApiError, hasCode, Timeout } from "./transport.ts";

/** For each cluster, so that a slow one holds up no other. */
const REQUESTS_AT_ONCE = 16;
/** A plan that reads thousands of cached objects would otherwise keep reviews waiting until it was done. */
const GETS_PER_TURN = 100;

type Route = { client: Client; informers: Informer[]; informer: Informer | undefined };

/**
 * The view for one pass over one object. It answers from the cache where it can, and records what it was asked:
 * `wake` is called when any answer changes, until `release`.
 */
export class CachedView implements View, Reads, Reader {
  readonly wake: () => void;
  readonly unsettled = new Set<string>();
  incomplete = false;
  failed = false;
  unwatched = false;
  readonly #cache: Cache;
  readonly #signal: AbortSignal;
  readonly #releases: (() => void)[] = [];
  readonly #informers = new Set<Informer>();
  readonly #byCluster = new Map<string, LimitFunction>();
  readonly #silent = new Map<string, Timeout>();
  #gets = 0;
  #turn: Promise<void> | undefined;

  constructor(cache: Cache, wake: () => void, signal: AbortSignal) {
    this.#cache = cache;
    this.wake = wake;
    this.#signal = signal;
  }

  async get(ref: Ref, { live = false } = {}): Promise<Read<KubeObject>> {
    if (++this.#gets % GETS_PER_TURN === 0) this.#turn = Promise.resolve(this.#turn).then(() => setImmediate());
    if (this.#turn) await this.#turn;
    const route = this.#route(ref);
    if ("why" in route) return route;
    const { client, informer } = route;
    const entry = informer && this.#hold(informer, ref);
    if (entry && !live && !entry.doubted) {
      if (entry.body) return found(entry.body);
      if (entry.version === undefined) return MISSING;
    }
    return this.#read(ref, route, async () => {
      const news = entry?.news ?? 0;
      const object = await client.get(ref, { signal: this.#signal });
      if (entry) informer.store.learn(entry, news, object);
      return object ? found(object) : MISSING;
    });
  }

  async list(query: Query): Promise<Found<PartialObjectMetadata[]> | Unknown> {
    const route = this.#route(query);
    if ("why" in route) return route;
    const { client, informer } = route;
    if (!informer)
      return this.#read(query, route, async () => found(await client.list(query, { signal: this.#signal })));
    const { items, release } = informer.store.list(query, this);
    this.#releases.push(release);
    return found(items);
  }

  readonly allows = async ({ user, access }: AccessReview): Promise<Found<boolean> | Unknown> => {
    const query = { resource: ACCESS_REVIEWS };
    const route = this.#route(query);
    if ("why" in route) return route;
    return this.#read(query, route, async () =>
      found(await isAllowed(route.client, user, access, { signal: this.#signal })),
    );
  };

  /** Makes a write, and lets the cache learn its result, so that the next pass does not act on what came before it. */
  async write(write: Write, isPermitted: () => boolean): Promise<KubeObject | undefined> {
    const link = this.#cache.linkTo(write.ref.cluster ?? LOCAL, this);
    if (link?.problem !== undefined || !link) throw new ApiError(0, link?.problem ?? "the cluster is not connected");
    const informer = write.dryRun ? undefined : informerFor(link.informers, write.ref);
    const entry = informer && this.#hold(informer, write.ref);
    return this.#request(write.ref, link.informers, async () => {
      if (!isPermitted()) throw new ApiError(0, "cancelled");
      const news = entry?.news ?? 0;
      try {
        const send = (): Promise<KubeObject | undefined> => link.client.write(write, { signal: this.#signal });
        const stored = await link.breaker.send(write.ref, link.client.transport.timeoutMs / 5, send);
        if (entry && stored) informer.store.learn(entry, news, stored);
        else if (entry) entry.doubted = true;
        return stored;
      } catch (error) {
        if (entry && hasCode(error, 0, 404, 409)) entry.doubted = true;
        throw error;
      }
    });
  }

  release(): void {
    for (const release of this.#releases.splice(0)) release();
    for (const informer of this.#informers) informer.release(this);
    this.#cache.release(this);
  }

  #hold({ store }: Informer, { namespace, name }: Ref): Entry {
    const entry = store.hold(namespace, name, this);
    this.#releases.push(() => store.release(entry, this));
    return entry;
  }

  #route(query: Query): Route | Unknown {
    const { cluster = LOCAL } = query;
    const link = this.#cache.linkTo(cluster, this);
    if (!link) return this.#refuse(cluster, "still connecting", false);
    if (link.problem !== undefined) return this.#refuse(cluster, link.problem, true);
    const informer = informerFor(link.informers, query);
    if (informer) this.#informers.add(informer);
    else this.unwatched = true;
    const outage = informer?.refuses(this);
    return outage ? this.#refuse(cluster, outage.why, outage.settled) : { ...link, informer };
  }

  #refuse(cluster: string, why: string, settled: boolean): Unknown {
    this.incomplete = true;
    if (settled) return unknown(why);
    this.unsettled.add(cluster);
    return { ...unknown(why), soon: true };
  }

  async #read<T>(query: Query, { informers }: Route, ask: () => Promise<T>): Promise<T | Unknown> {
    try {
      return await this.#request(query, informers, ask);
    } catch (error) {
      this.failed = this.incomplete = true;
      return unknown(messageOf(error));
    }
  }

  /** Once a cluster has timed out, the rest of this pass does not wait for it, and its watches are put to the test. */
  #request<T>({ cluster = LOCAL }: Query, informers: Informer[], send: () => Promise<T>): Promise<T> {
    const lane = this.#byCluster.get(cluster) ?? pLimit(REQUESTS_AT_ONCE);
    this.#byCluster.set(cluster, lane);
    return lane(async () => {
      const silence = this.#silent.get(cluster);
      if (silence) throw silence;
      try {
        return await send();
      } catch (error) {
        if (error instanceof Timeout && !this.#silent.has(cluster) && !(await this.#answers(informers))) {
          this.#silent.set(cluster, error);
          for (const informer of informers) informer.watch.reconnect(error.message);
        }
        throw error;
      }
    });
  }

  /** Tells a silent cluster from one slow request, such as a write that a webhook in its namespace holds up. */
  async #answers([informer]: Informer[]): Promise<boolean> {
    if (!informer) return true;
    const { transport } = informer.client;
    const probe = transport.json({ path: "/version", signal: this.#signal, timeoutMs: transport.timeoutMs / 5 });
    return probe.then(() => true).catch((error: unknown) => !(error instanceof Timeout));
  }
}
