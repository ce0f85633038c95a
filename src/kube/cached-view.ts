import { setImmediate } from "node:timers/promises";
import type { ClusterProbe, ProbeRequest } from "../api/cluster-probe.ts";
import { getOrInsert } from "../api/get-or-insert.ts";
import { sameJson } from "../api/json.ts";
import { ACCESS_REVIEWS } from "../api/resources.ts";
import { LOCAL, refKey, withMetadata, type PartialObjectMetadata, type Ref, type KubeObject } from "../api/object.ts";
import { messageOf } from "../api/text.ts";
import type { Write } from "../api/write.ts";
import { found, MISSING, unknown } from "../api/view.ts";
import type {
  AccessReview,
  ContainerRef,
  FieldsOf,
  Found,
  GetOptions,
  LogLimits,
  LogTail,
  MetadataOf,
  Query,
  Read,
  Reads,
  Unknown,
  View,
} from "../api/view.ts";
import { isAllowed } from "./access.ts";
import { informerFor, type Cache, type Connected, type Informer } from "./cache.ts";
import type { ClusterProbes } from "./cluster-probes.ts";
import type { Flow } from "./fair-limiter.ts";
import type { LogTails } from "./log-tails.ts";
import type { Polls } from "./polls.ts";
import type { Change, Entry, Reader, Store } from "./store.ts";
import { ApiError, hasCode, Timeout } from "./transport.ts";

/** A plan that reads thousands of cached objects would otherwise keep reviews waiting until it was done. */
const GETS_PER_TURN = 100;

export type AllPolls = { probes: ClusterProbes; tails: LogTails };
type Listed = Found<PartialObjectMetadata[]> | Unknown;
type Route = { link: Connected; informer: Informer | undefined };

/** An object that a pass has read or written. */
interface Held {
  ref: Ref;
  store: Store;
  /** Absent if all of it matters. */
  fieldsOf: FieldsOf | undefined;
  /** Those fields, as the pass got them. */
  fields?: KubeObject;
  isComparing?: boolean;
  /** Whether it has changed since the last comparison of those fields began. */
  isStale?: boolean;
}

const unversioned: MetadataOf = (partial) => withMetadata(partial, { resourceVersion: undefined });

/**
 * The view for one pass over one object. It answers from the cache where it can, and records what it was asked:
 * `onChange` is called when any answer changes, with the object if it was one that was read, until `release`.
 */
export class CachedView implements View, Reads, Reader {
  readonly unsettled = new Set<string>();
  incomplete = false;
  failed = false;
  unwatched = false;
  readonly #cache: Cache;
  readonly #polls: AllPolls;
  readonly #flow: Flow;
  readonly #onChange: (object?: Ref) => void;
  readonly #signal: AbortSignal;
  readonly #held = new Map<Entry, Held>();
  readonly #subscriptions: (() => void)[] = [];
  readonly #informers = new Set<Informer>();
  #silent: Map<Connected, Timeout> | undefined;
  /** A pass mutates, checks and plans, and each of those may ask the same. */
  #liveLists: Map<string, Promise<Listed>> | undefined;
  #gets = 0;
  #turn: Promise<void> | undefined;

  /** Its requests take their turns as part of `flow`. */
  constructor(cache: Cache, polls: AllPolls, flow: Flow, onChange: (object?: Ref) => void, signal: AbortSignal) {
    this.#cache = cache;
    this.#polls = polls;
    this.#flow = flow;
    this.#onChange = onChange;
    this.#signal = signal;
  }

  /** How many objects and queries it depends on. */
  get dependencies(): number {
    return this.#held.size + this.#subscriptions.length;
  }

  holds(wanted: Ref): boolean {
    return [...this.#held.values()].some(({ ref }) => refKey(ref) === refKey(wanted));
  }

  wake(entry?: Entry): void {
    const held = entry && this.#held.get(entry);
    if (entry && held?.fieldsOf && held.fields) void this.#compare(entry, held);
    else this.#onChange(held?.ref);
  }

  async get(ref: Ref, { live = false, fieldsOf }: GetOptions = {}): Promise<Read<KubeObject>> {
    if (++this.#gets % GETS_PER_TURN === 0) this.#turn = Promise.resolve(this.#turn).then(() => setImmediate());
    if (this.#turn) await this.#turn;
    const route = this.#route(ref);
    if ("why" in route) return route;
    const entry = route.informer && this.#hold(route.informer, ref, fieldsOf);
    const read = await this.#read(this.#fetch(ref, route, entry, live));
    if (read.is === "unknown") return read;
    const held = entry && this.#held.get(entry);
    if (held?.fieldsOf && read.value) held.fields ??= held.fieldsOf(read.value);
    // The pass has seen that it is absent, whatever it sees later.
    else if (held) held.fieldsOf = undefined;
    return read.value ? found(read.value) : MISSING;
  }

  async list(query: Query): Promise<Listed> {
    const route = this.#route(query);
    if ("why" in route) return route;
    const { link, informer } = route;
    const ask = (): Promise<Listed> =>
      this.#read(this.#request(link, () => link.client.list(query, { signal: this.#signal })));
    if (query.live)
      return getOrInsert((this.#liveLists ??= new Map<string, Promise<Listed>>()), JSON.stringify(query), ask);
    if (!informer) return ask();
    this.#subscribe(informer, query, unversioned);
    return found(informer.store.list(query));
  }

  metadata(ref: Ref, fieldsOf: MetadataOf): Read<PartialObjectMetadata> | undefined {
    const route = this.#route(ref);
    if ("why" in route) return route;
    if (!route.informer?.watched.all) return undefined;
    this.#subscribe(route.informer, ref, fieldsOf);
    const partial = route.informer.store.peek(ref.namespace, ref.name);
    return partial ? found(partial) : MISSING;
  }

  logTail(container: ContainerRef, limits: LogLimits): LogTail | undefined {
    return this.#poll(this.#polls.tails, [container, limits]);
  }

  ownedNames(query: Query, ownerHash: string): Found<string[]> | Unknown | undefined {
    const route = this.#route(query);
    return "why" in route ? route : route.informer && found(route.informer.store.ownedNames(ownerHash));
  }

  names(query: Query & { namespace: string }): Found<string[]> | Unknown | undefined {
    const route = this.#route(query);
    if ("why" in route) return route;
    const { store } = route.informer ?? {};
    if (store) this.#subscriptions.push(store.awaitNames(query.namespace, this));
    return store && found(store.namesIn(query.namespace));
  }

  /**
   * The store that answers a query, if it is current. Changes to the answer are none of this view's business, and go
   * to `onChange` if there is one.
   */
  storeFor(query: Query, onChange?: (change: Change) => void): Found<Store> | Unknown {
    const route = this.#route(query);
    if ("why" in route) return route;
    if (!route.informer) throw new Error(`${query.resource} is not in any feature's \`watches\``);
    if (onChange) this.#subscriptions.push(route.informer.store.subscribe(query, onChange));
    return found(route.informer.store);
  }

  probe(request: ProbeRequest): ClusterProbe {
    return this.#poll(this.#polls.probes, request) ?? { is: "pending" };
  }

  readonly allows = async ({ user, access }: AccessReview): Promise<Found<boolean> | Unknown> => {
    const route = this.#route({ resource: ACCESS_REVIEWS });
    if ("why" in route) return route;
    const { link } = route;
    return this.#read(this.#request(link, () => isAllowed(link.client, user, access, { signal: this.#signal })));
  };

  /** Makes a write, and lets the cache learn its result, so that the next pass does not act on what came before it. */
  async write(write: Write, isPermitted: () => boolean): Promise<KubeObject | undefined> {
    const link = this.#cache.linkTo(write.ref.cluster ?? LOCAL, this);
    if (link?.problem !== undefined || !link) throw new ApiError(0, link?.problem ?? "the cluster is not connected");
    const informer = write.dryRun ? undefined : informerFor(link.informers, write.ref);
    const entry = informer && this.#hold(informer, write.ref, undefined);
    return this.#request(link, async () => {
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
    for (const [entry, { store }] of this.#held) store.release(entry, this);
    this.#held.clear();
    for (const unsubscribe of this.#subscriptions.splice(0)) unsubscribe();
    for (const informer of this.#informers) informer.release(this);
    this.#cache.release(this);
  }

  #poll<Request, Answer>(polls: Polls<Request, Answer>, request: Request): Answer | undefined {
    const { latest, unsubscribe } = polls.subscribe(request, () => this.#onChange());
    this.#subscriptions.push(unsubscribe);
    return latest;
  }

  #subscribe({ store }: Informer, query: Query, fieldsOf: MetadataOf): void {
    const onChange = ({ before, after }: Change): void => {
      if (!sameJson(before && fieldsOf(before), after && fieldsOf(after))) this.#onChange();
    };
    this.#subscriptions.push(store.subscribe(query, onChange));
  }

  #hold({ store }: Informer, ref: Ref, fieldsOf: FieldsOf | undefined): Entry {
    const entry = store.hold(ref.namespace, ref.name, this);
    const held = this.#held.get(entry);
    if (!held) this.#held.set(entry, { ref, store, fieldsOf });
    else if (held.fieldsOf !== fieldsOf) held.fieldsOf = undefined;
    return entry;
  }

  /**
   * A watch shows only metadata, so it takes a read to tell whether the fields that matter have changed. Changes that
   * come meanwhile share the next one.
   */
  async #compare(entry: Entry, held: Held): Promise<void> {
    held.isStale = true;
    if (held.isComparing) return;
    held.isComparing = true;
    // The store is in the middle of the change.
    await Promise.resolve();
    while (held.isStale && this.#held.get(entry) === held) {
      held.isStale = false;
      const route = this.#route(held.ref);
      const read = "why" in route ? route : await this.#read(this.#fetch(held.ref, route, entry, false));
      const fields = read.is === "found" ? read.value && held.fieldsOf?.(read.value) : undefined;
      if (!sameJson(fields, held.fields)) this.#onChange();
    }
    held.isComparing = false;
  }

  /** A read that is not `live` takes the cached body, or shares a request that has come since the last change. */
  #fetch(
    ref: Ref,
    { link, informer }: Route,
    entry: Entry | undefined,
    live: boolean,
  ): Promise<KubeObject | undefined> {
    const get = (): Promise<KubeObject | undefined> => link.client.get(ref, { signal: this.#signal });
    if (!informer || !entry) return this.#request(link, get);
    const earlier = informer.reading.get(entry);
    if (!live && !entry.doubted) {
      if (entry.body || entry.version === undefined) return Promise.resolve(entry.body);
      if (earlier?.news === entry.news) return earlier.answer;
    }
    const answer = this.#request(link, async () => {
      const { news } = entry;
      const object = await get();
      informer.store.learn(entry, news, object);
      return object;
    }).finally(() => {
      if (informer.reading.get(entry)?.answer === answer) informer.reading.delete(entry);
    });
    informer.reading.set(entry, { news: entry.news, answer });
    return answer;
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
    return outage ? this.#refuse(cluster, outage.why, outage.settled) : { link, informer };
  }

  #refuse(cluster: string, why: string, settled: boolean): Unknown {
    this.incomplete = true;
    if (settled) return unknown(why);
    this.unsettled.add(cluster);
    return { ...unknown(why), soon: true };
  }

  async #read<T>(answer: Promise<T>): Promise<Found<T> | Unknown> {
    try {
      return found(await answer);
    } catch (error) {
      this.failed = this.incomplete = true;
      return unknown(messageOf(error));
    }
  }

  /** Once a cluster has timed out, this view sends it no more requests, and its watches are put to the test. */
  #request<T>(link: Connected, send: () => Promise<T>): Promise<T> {
    return link.requests.run(this.#flow, async () => {
      const silence = this.#silent?.get(link);
      if (silence) throw silence;
      try {
        return await send();
      } catch (error) {
        if (error instanceof Timeout && !this.#silent?.has(link) && !(await this.#answers(link))) {
          (this.#silent ??= new Map()).set(link, error);
          for (const informer of link.informers) informer.watch.reconnect(error.message);
        }
        throw error;
      }
    });
  }

  /** Tells a silent cluster from one slow request, such as a write that a webhook in its namespace holds up. */
  async #answers({ client: { transport } }: Connected): Promise<boolean> {
    const probe = transport.json({ path: "/version", signal: this.#signal, timeoutMs: transport.timeoutMs / 5 });
    return probe.then(() => true).catch((error: unknown) => !(error instanceof Timeout));
  }
}
