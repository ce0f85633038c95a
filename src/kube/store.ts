import { isMarked, OWNER_HASH } from "../api/annotation.ts";
import { isRecord, sameJson } from "../api/json.ts";
import { isOwnResource } from "../api/resources.ts";
import { LAST_APPLIED, nameOf, type KubeObject, type PartialObjectMetadata } from "../api/object.ts";
import type { Watched } from "../framework/feature.ts";
import { answers, type Query } from "../api/view.ts";
import { EVERYWHERE, Indexer, nameScope, scopeOf, scopesOf } from "./indexer.ts";
import { Names } from "./names.ts";

/** Something that has read from a store, and wants to know when the answer may have changed. */
export interface Reader {
  wake(entry?: Entry): void;
}

/** An object that is listed, being read, or both. */
export interface Entry {
  namespace: string;
  name: string;
  /** The metadata, if lists give this object. */
  partial: PartialObjectMetadata | undefined;
  /** The whole object, while it is current, and is kept or someone depends on it. */
  body: KubeObject | undefined;
  /** Whether its body stays even while nobody depends on it. */
  isKept: boolean;
  /** The last version seen, `UNREAD` if only the name is known, or `undefined` if the object is absent. */
  version: string | undefined;
  /** Whether a write has shown that this may be wrong, so that the next read must ask the API server. */
  doubted: boolean;
  /** Counts the watch's news of it, so that a slow answer can tell that it has been overtaken. */
  news: number;
  readers: Set<Reader> | undefined;
}

/** An object as lists gave it and as they give it now. With `isListed`, a list showed this, and more may have happened between. */
export interface Change {
  before: PartialObjectMetadata | undefined;
  after: PartialObjectMetadata | undefined;
  isListed: boolean;
}

interface StoreListener {
  /** An object that lists give, or gave, has changed. */
  changed(change: Change, latest: PartialObjectMetadata): void;
  /** Whether some plan is expected to read this object, and to read it again. */
  keeps(partial: PartialObjectMetadata): boolean;
}

const UNREAD = "unread";

const keyOf = ({ metadata: { namespace = "", name = "" } }: PartialObjectMetadata): string => `${namespace}/${name}`;

/** What lists need of an object. The copy that kubectl keeps in an annotation is as large as the body. */
function metadataOnly({ metadata: { managedFields, ...metadata } }: PartialObjectMetadata): PartialObjectMetadata {
  if (metadata.annotations?.[LAST_APPLIED] === undefined) return { metadata };
  const { [LAST_APPLIED]: lastApplied, ...annotations } = metadata.annotations;
  return { metadata: { ...metadata, annotations } };
}

/** Replicas are many and alike, so an object takes from its namesake the values that are equal, and drops its own. */
function share(own: Record<string, unknown> | undefined, twin: Record<string, unknown> | undefined): void {
  if (!own) return;
  for (const key in twin) {
    if (!Object.hasOwn(own, key)) continue;
    const [ours, theirs] = [own[key], twin[key]];
    if (sameJson(theirs, ours)) own[key] = theirs;
    // One small value may differ by namespace, beside a large one that does not.
    else if (key !== "metadata" && isRecord(ours) && isRecord(theirs)) share(ours, theirs);
  }
}

/**
 * What is known of one kind in one cluster: the names of all objects, the metadata of those that are opted in, and
 * the bodies of those that plans need. Versions are only ever compared for equality.
 */
export class Store {
  readonly #watched: Watched;
  readonly #listener: StoreListener;
  readonly #entries = new Map<string, Entry>();
  readonly #listable = new Indexer<Entry>();
  readonly #subscriptions = new Indexer<{ query: Query; onChange(change: Change): void }>();
  /** By namespace. */
  readonly #awaitingNames = new Indexer<Reader>();
  /** Of those with one name, the last to get its body. */
  readonly #lastRead = new Map<string, Entry>();
  /** For each value of `OWNER_HASH`, how many objects there are of each name. */
  readonly #owned = new Map<string, Map<string, number>>();
  #names = new Names();
  #listed: Names | undefined;

  constructor(watched: Watched, listener: StoreListener) {
    this.#watched = watched;
    this.#listener = listener;
  }

  /** How many objects of the kind there are. */
  get size(): number {
    return this.#names.size;
  }

  listBegan(): void {
    this.#listed = new Names();
  }

  listEnded(): void {
    const listed = this.#listed ?? this.#names;
    for (const { namespace, name, version } of this.#entries.values()) {
      if (!listed.has(namespace, name) && version !== undefined)
        this.gone({ metadata: { namespace: namespace || undefined, name } });
    }
    this.#names = listed;
    this.#listed = undefined;
  }

  seen(object: PartialObjectMetadata): void {
    const key = keyOf(object);
    this.#addName(object.metadata);
    const entry = this.#entries.get(key) ?? (this.#isListable(object) ? this.#entry(object, key) : undefined);
    if (!entry) return;
    entry.news++;
    if (entry.version !== object.metadata.resourceVersion) this.#change(entry, object);
  }

  gone(object: PartialObjectMetadata): void {
    this.#names.delete(object.metadata.namespace, object.metadata.name);
    const entry = this.#entries.get(keyOf(object));
    if (!entry) return;
    entry.news++;
    this.#change(entry, undefined);
  }

  /** Makes the reader depend on one object, until `release`. */
  hold(namespace: string | undefined, name: string, reader: Reader): Entry {
    const entry = this.#entry({ metadata: { namespace, name } });
    (entry.readers ??= new Set()).add(reader);
    return entry;
  }

  release(entry: Entry, reader: Reader): void {
    if (entry.readers?.delete(reader) && entry.readers.size === 0) entry.readers = undefined;
    this.#tidy(entry);
  }

  /** An object's metadata, if lists give it. */
  peek(namespace: string | undefined, name: string): PartialObjectMetadata | undefined {
    return this.#entries.get(`${namespace ?? ""}/${name}`)?.partial;
  }

  list(query: Query): PartialObjectMetadata[] {
    const scope = scopeOf(query);
    const items: PartialObjectMetadata[] = [];
    for (const { partial } of scope === EVERYWHERE ? this.#entries.values() : this.#listable.get(scope))
      if (partial && answers(query, partial)) items.push(partial);
    return items;
  }

  namesIn(namespace: string): string[] {
    return this.#names.in(namespace);
  }

  /** Wakes the reader for each new name in a namespace, until the function that it gives is called. */
  awaitNames(namespace: string, reader: Reader): () => void {
    this.#awaitingNames.add(namespace, reader);
    return () => this.#awaitingNames.delete(namespace, reader);
  }

  ownedNames(ownerHash: string): string[] {
    return [...(this.#owned.get(ownerHash)?.keys() ?? [])];
  }

  /** Tells of each change to an object that a query finds or found, until the function that it gives is called. */
  subscribe(query: Query, onChange: (change: Change) => void): () => void {
    const subscription = { query, onChange };
    this.#subscriptions.add(scopeOf(query), subscription);
    return () => this.#subscriptions.delete(scopeOf(query), subscription);
  }

  /**
   * Keeps what the API server answered, to a request made when the entry had had `news`. If the watch has spoken since
   * and of another version, either may be the later one, so nothing is kept.
   */
  learn(entry: Entry, news: number, object: KubeObject | undefined): void {
    const version = object?.metadata.resourceVersion;
    if (!entry.readers || (entry.news !== news && entry.version !== version)) return;
    if (object) this.#addName(entry);
    else for (const names of [this.#names, this.#listed]) names?.delete(entry.namespace, entry.name);
    if (entry.version === UNREAD && object && !this.#isListable(object)) entry.version = version;
    else if (entry.version !== version) this.#change(entry, object);
    entry.body = object && this.#slim(entry, object);
    entry.doubted = false;
  }

  /** The name of each object whose body is to be kept, and has yet to be read. */
  unread(): string[] {
    return [...this.#entries.values()].flatMap(({ isKept, body, name }) => (isKept && !body ? name : []));
  }

  /** Takes a body that nobody has asked for yet, if it is to be kept and is of the version that was listed. */
  preloaded(object: KubeObject): void {
    const entry = this.#entries.get(keyOf(object));
    if (entry?.isKept && entry.version === object.metadata.resourceVersion) entry.body ??= this.#slim(entry, object);
  }

  #addName({ namespace = "", name }: { namespace?: string; name?: string }): void {
    this.#listed?.add(namespace, name);
    if (this.#names.has(namespace, name)) return;
    this.#names.add(namespace, name);
    for (const reader of this.#awaitingNames.get(namespace)) reader.wake();
  }

  #isListable(object: PartialObjectMetadata): boolean {
    if (this.#watched.namesOnly) return false;
    return this.#watched.all === true || isMarked(object) || isOwnResource(this.#watched.resource);
  }

  #change(entry: Entry, object: PartialObjectMetadata | undefined): void {
    const before = entry.partial;
    const after = object && this.#isListable(object) ? metadataOnly(object) : undefined;
    const [left, joined] = [before ? scopesOf(before) : [], after ? scopesOf(after) : []];
    for (const scope of left) this.#listable.delete(scope, entry);
    // The one that has gone longest without a change, unless a later one is known.
    const [namesake] = this.#listable.get(nameScope(entry.name));
    share(after?.metadata.annotations, (this.#lastRead.get(entry.name) ?? namesake)?.partial?.metadata.annotations);
    for (const scope of joined) this.#listable.add(scope, entry);
    this.#countOwned(after, 1);
    this.#countOwned(before, -1);
    entry.partial = after;
    entry.isKept = after !== undefined && this.#listener.keeps(after);
    entry.version = object?.metadata.resourceVersion;
    entry.body = undefined;

    for (const reader of entry.readers ?? []) reader.wake(entry);
    const latest = after ?? before;
    if (latest) {
      const change = { before, after, isListed: this.#listed !== undefined };
      for (const scope of new Set([EVERYWHERE, ...left, ...joined]))
        for (const subscription of this.#subscriptions.get(scope))
          if ([before, after].some((one) => one && answers(subscription.query, one))) subscription.onChange(change);
      this.#listener.changed(change, latest);
    }
    this.#tidy(entry);
  }

  #countOwned(partial: PartialObjectMetadata | undefined, step: number): void {
    const ownerHash = partial?.metadata.labels?.[OWNER_HASH];
    if (!partial || ownerHash === undefined) return;
    const counts = this.#owned.get(ownerHash) ?? new Map<string, number>();
    const count = (counts.get(nameOf(partial)) ?? 0) + step;
    if (count > 0) counts.set(nameOf(partial), count);
    else counts.delete(nameOf(partial));
    if (counts.size > 0) this.#owned.set(ownerHash, counts);
    else this.#owned.delete(ownerHash);
  }

  #slim(entry: Entry, object: KubeObject): KubeObject {
    const slim = { ...object };
    share(slim, this.#lastRead.get(entry.name)?.body);
    this.#lastRead.set(entry.name, entry);
    const { managedFields, ...metadata } = object.metadata;
    const listed = metadata.annotations?.[LAST_APPLIED] === undefined ? entry.partial?.metadata : undefined;
    slim.metadata = this.#watched.managedFields ? object.metadata : (listed ?? metadata);
    return slim;
  }

  #entry(object: PartialObjectMetadata, key = keyOf(object)): Entry {
    let entry = this.#entries.get(key);
    if (!entry) {
      entry = {
        namespace: object.metadata.namespace ?? "",
        name: nameOf(object),
        partial: undefined,
        body: undefined,
        isKept: false,
        version: this.#names.has(object.metadata.namespace, object.metadata.name) ? UNREAD : undefined,
        doubted: false,
        news: 0,
        readers: undefined,
      };
      this.#entries.set(key, entry);
    }
    return entry;
  }

  #tidy(entry: Entry): void {
    if (entry.readers || entry.isKept) return;
    entry.body = undefined;
    if (this.#lastRead.get(entry.name) === entry) this.#lastRead.delete(entry.name);
    if (!entry.partial) this.#entries.delete(`${entry.namespace}/${entry.name}`);
  }
}
