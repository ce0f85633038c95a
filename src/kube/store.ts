import { isMarked } from "../api/annotation.ts";
import { sameJson } from "../api/json.ts";
import { isOwnResource } from "../api/resources.ts";
import { nameOf, type PartialObjectMetadata, type KubeObject } from "../api/object.ts";
import { LAST_APPLIED } from "../framework/annotation-size.ts";
import type { Watched } from "../framework/feature.ts";
import { answers, type Query } from "../api/view.ts";

/** Something that has read from a store, and wants to know when the answer changes. */
export interface Reader {
  wake(): void;
}

/** An object that is listed, being read, or both. */
export interface Entry {
  namespace: string;
  name: string;
  /** The metadata, if lists give this object. */
  partial?: PartialObjectMetadata;
  /** The whole object, while someone depends on it and it is current. */
  body?: KubeObject;
  /** The last version seen, `UNREAD` if only the name is known, or `undefined` if the object is absent. */
  version?: string;
  /** Whether a write has shown that this may be wrong, so that the next read must ask the API server. */
  doubted?: boolean;
  /** Counts the watch's news of it, so that a slow answer can tell that it has been overtaken. */
  news: number;
  readers: Set<Reader>;
}

/** An object as lists gave it and as they give it now. With `isListed`, a list showed this, and more may have happened between. */
export interface Change {
  before: PartialObjectMetadata | undefined;
  after: PartialObjectMetadata | undefined;
  isListed: boolean;
}

const UNREAD = "unread";

function add<T>(index: Map<string, Set<T>>, key: string, item: T): void {
  if (!index.get(key)?.add(item)) index.set(key, new Set([item]));
}

function remove<T>(index: Map<string, Set<T>>, key: string, item: T): void {
  const items = index.get(key);
  if (items?.delete(item) && items.size === 0) index.delete(key);
}

/** Where a query is filed, so that an event is compared only with the queries that it could answer. */
const scopeOf = ({ namespace, name }: Pick<Query, "namespace" | "name">): string =>
  name === undefined ? (namespace ?? "") : `/${name}`;

/** What lists need of an object. The copy that kubectl keeps in an annotation is as large as the body. */
function metadataOnly({ metadata: { managedFields, ...metadata } }: PartialObjectMetadata): PartialObjectMetadata {
  if (metadata.annotations?.[LAST_APPLIED] === undefined) return { metadata };
  const { [LAST_APPLIED]: lastApplied, ...annotations } = metadata.annotations;
  return { metadata: { ...metadata, annotations } };
}

/**
 * What is known of one kind in one cluster: the names of all objects, the metadata of those that are opted in, and
 * the bodies of those that something depends on. Versions are only ever compared for equality.
 */
export class Store {
  readonly #watched: Watched;
  readonly #entries = new Map<string, Entry>();
  readonly #byNamespace = new Map<string, Set<Entry>>();
  readonly #byName = new Map<string, Set<Entry>>();
  readonly #queries = new Map<string, Set<{ query: Query; reader: Reader }>>();
  readonly #lastKept = new WeakMap<Set<Entry>, Entry>();
  #names = new Set<string>();
  #listed: Set<string> | undefined;
  readonly #onListable: (change: Change, latest: PartialObjectMetadata) => void;

  /** `onListable` hears of each change to an object that lists give, or gave. */
  constructor(watched: Watched, onListable: (change: Change, latest: PartialObjectMetadata) => void) {
    this.#watched = watched;
    this.#onListable = onListable;
  }

  listBegan(): void {
    this.#listed = new Set();
  }

  listEnded(): void {
    const listed = this.#listed ?? this.#names;
    for (const [key, { namespace, name, version }] of this.#entries) {
      if (!listed.has(key) && version !== undefined)
        this.gone({ metadata: { namespace: namespace || undefined, name } });
    }
    this.#names = listed;
    this.#listed = undefined;
  }

  seen(object: PartialObjectMetadata): void {
    const { namespace = "", resourceVersion } = object.metadata;
    const key = `${namespace}/${nameOf(object)}`;
    this.#names.add(key);
    this.#listed?.add(key);
    const entry =
      this.#entries.get(key) ?? (this.#isListable(object) ? this.#entry(namespace, nameOf(object)) : undefined);
    if (!entry) return;
    entry.news++;
    if (entry.version !== resourceVersion) this.#change(entry, object);
  }

  gone(object: PartialObjectMetadata): void {
    const key = `${object.metadata.namespace ?? ""}/${nameOf(object)}`;
    this.#names.delete(key);
    const entry = this.#entries.get(key);
    if (!entry) return;
    entry.news++;
    this.#change(entry, undefined);
  }

  /** Makes the reader depend on one object, until `release`. */
  hold(namespace: string | undefined, name: string, reader: Reader): Entry {
    const entry = this.#entry(namespace ?? "", name);
    entry.readers.add(reader);
    return entry;
  }

  release(entry: Entry, reader: Reader): void {
    entry.readers.delete(reader);
    this.#tidy(entry);
  }

  /** The answer to a query, and a function that ends the reader's dependence on it. */
  list(query: Query, reader: Reader): { items: PartialObjectMetadata[]; release: () => void } {
    const subscription = { query, reader };
    add(this.#queries, scopeOf(query), subscription);
    const { name, namespace } = query;
    const inScope = namespace === undefined ? this.#entries.values() : this.#byNamespace.get(namespace);
    const candidates = name === undefined ? inScope : this.#byName.get(name);
    const items: PartialObjectMetadata[] = [];
    for (const { partial } of candidates ?? []) if (partial && answers(query, partial)) items.push(partial);
    return { items, release: () => remove(this.#queries, scopeOf(query), subscription) };
  }

  /**
   * Keeps what the API server answered, to a request made when the entry had had `news`. If the watch has spoken since
   * and of another version, either may be the later one, so nothing is kept.
   */
  learn(entry: Entry, news: number, object: KubeObject | undefined): void {
    const version = object?.metadata.resourceVersion;
    if (entry.readers.size === 0 || (entry.news !== news && entry.version !== version)) return;
    const key = `${entry.namespace}/${entry.name}`;
    for (const names of [this.#names, this.#listed]) {
      if (object) names?.add(key);
      else names?.delete(key);
    }
    if (entry.version === UNREAD && object && !this.#isListable(object)) entry.version = version;
    else if (entry.version !== version) this.#change(entry, object);
    entry.body = object && this.#slim(entry, object);
    entry.doubted = false;
  }

  #isListable(object: PartialObjectMetadata): boolean {
    return this.#watched.all === true || isMarked(object) || isOwnResource(this.#watched.resource);
  }

  #change(entry: Entry, object: PartialObjectMetadata | undefined): void {
    const before = entry.partial;
    entry.partial = object && this.#isListable(object) ? metadataOnly(object) : undefined;
    entry.version = object?.metadata.resourceVersion;
    entry.body = undefined;
    for (const reader of entry.readers) reader.wake();
    const items = [before, entry.partial].filter((partial) => partial !== undefined);
    for (const scope of new Set(["", entry.namespace, `/${entry.name}`])) {
      for (const { query, reader } of this.#queries.get(scope) ?? []) {
        if (items.some((partial) => answers(query, partial))) reader.wake();
      }
    }
    const latest = items.at(-1);
    if (latest) this.#onListable({ before, after: entry.partial, isListed: this.#listed !== undefined }, latest);
    this.#tidy(entry);
  }

  /** Replicas are many and alike, so objects of one name share the parts that are equal. */
  #slim(entry: Entry, object: KubeObject): KubeObject {
    const { managedFields, ...metadata } = object.metadata;
    const slim: KubeObject = { ...object, metadata: this.#watched.managedFields ? object.metadata : metadata };
    const namesakes = this.#byName.get(entry.name);
    const twin = (namesakes && this.#lastKept.get(namesakes))?.body;
    if (namesakes) this.#lastKept.set(namesakes, entry);
    for (const field in twin) if (field !== "metadata" && sameJson(twin[field], slim[field])) slim[field] = twin[field];
    return slim;
  }

  #entry(namespace: string, name: string): Entry {
    let entry = this.#entries.get(`${namespace}/${name}`);
    if (!entry) {
      const version = this.#names.has(`${namespace}/${name}`) ? UNREAD : undefined;
      entry = { namespace, name, version, news: 0, readers: new Set() };
      this.#entries.set(`${namespace}/${name}`, entry);
      add(this.#byNamespace, namespace, entry);
      add(this.#byName, name, entry);
    }
    return entry;
  }

  #tidy(entry: Entry): void {
    if (entry.readers.size > 0) return;
    entry.body = undefined;
    if (entry.partial) return;
    this.#entries.delete(`${entry.namespace}/${entry.name}`);
    remove(this.#byNamespace, entry.namespace, entry);
    remove(this.#byName, entry.name, entry);
  }
}
