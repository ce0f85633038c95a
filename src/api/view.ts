import { OWNER_HASH } from "./annotation.ts";
import type { ClusterProbe, ProbeRequest } from "./cluster-probe.ts";
import { nameOf, refKey, scopeKey, type KubeObject, type PartialObjectMetadata, type Ref } from "./object.ts";
import { selects, type Selector } from "./selector.ts";
import type { ObjectOf } from "./types.ts";

export type Found<T> = { is: "found"; value: T };
/** The answer could not be had, which never permits a deletion. With `soon`, it is expected in a moment. */
export type Unknown = { is: "unknown"; why: string; soon?: boolean };
export type Read<T> = Found<T> | { is: "missing" } | Unknown;

export interface Query<Resource extends string = string> {
  cluster?: string;
  resource: Resource;
  /** Every namespace if absent. */
  namespace?: string;
  name?: string;
  labels?: Selector;
  /** A field selector, for a kind that is not watched. */
  fields?: string;
  /** A list asks the API server, and so gives objects with no key of Pratique's too. Nothing tells of new ones. */
  live?: boolean;
  /** The reader can do without the answer, so what `pratique plan` predicts for a user who may not have it still holds. */
  isOptional?: boolean;
}

/** Whether someone may do something in this cluster. */
export interface AccessReview {
  user: { username: string; groups: string[] };
  access: { verb: string; resource: string; subresource?: string; namespace?: string; name?: string };
}

/** The object with only the fields that a plan looks at. A change to any other then calls for no new plan. */
export type FieldsOf<Resource extends string = string> = (object: ObjectOf<Resource>) => KubeObject;

export type MetadataOf = (partial: PartialObjectMetadata) => PartialObjectMetadata;

export interface GetOptions {
  /** The answer comes from the API server even where there is a cache. */
  live?: boolean;
  /** Use `getAll`, which gives nothing else. */
  fieldsOf?: FieldsOf;
}

export interface ContainerRef {
  namespace: string;
  pod: string;
  container: string;
}

export interface LogLimits {
  lines: number;
  bytes: number;
}

/** The end of a container's log. Its last line may be unfinished. */
export interface LogTail {
  text: string;
  /** There may be more before it, even of its first line. */
  isCut: boolean;
}

/** The cluster as a feature sees it: a cache, the live API, a set of files, or one laid over another. */
export interface View {
  get<Resource extends string>(ref: Ref<Resource>, options?: GetOptions): Promise<Read<ObjectOf<Resource>>>;
  /** What an implementation gives. */
  get(ref: Ref, options?: GetOptions): Promise<Read<KubeObject>>;
  /**
   * Metadata only, and a new `resourceVersion` alone is no change to it. It may leave out objects with no key of
   * Pratique's, unless their kind is watched with `all`.
   */
  list(query: Query): Promise<Found<PartialObjectMetadata[]> | Unknown>;
  /** Only the controller has it. It gives what was last read, if anything, and never waits: new lines bring another pass. */
  logTail?(container: ContainerRef, limits: LogLimits): LogTail | undefined;
  /** Use `getMetadata`. Nothing unless a cache has all objects of the kind. */
  metadata?(ref: Ref, fieldsOf: MetadataOf): Read<PartialObjectMetadata> | undefined;
  /** Use `getOwnedNames`. Nothing unless a cache has the kind. */
  ownedNames?(query: Query, ownerHash: string): Found<string[]> | Unknown | undefined;
  /** Use `getNames`. Nothing unless a cache has the kind. */
  names?(query: Query & { namespace: string }): Found<string[]> | Unknown | undefined;
  /** How another cluster is doing. It never waits, and a new answer calls for a new plan. Only the controller has it. */
  probe?(request: ProbeRequest): ClusterProbe;
  /** Absent where there is no cluster to ask. Nothing watches RBAC, so the controller asks again now and then. */
  allows?: (review: AccessReview) => Promise<Found<boolean> | Unknown>;
}

/** How the reads of a pass have gone. */
export interface Reads {
  /** Clusters that could not answer, for a reason that may be over in a moment. Another pass follows either way. */
  unsettled: ReadonlySet<string>;
  /** Whether some answer was unknown. */
  incomplete: boolean;
  /** Whether a request failed. No watch tells when it would succeed. */
  failed: boolean;
  /** Whether something was read that no watch covers. */
  unwatched: boolean;
}

export const found = <T>(value: T): Found<T> => ({ is: "found", value });
export const MISSING = { is: "missing" } as const;
export const unknown = (why: string): Unknown => ({ is: "unknown", why });

/** Whether the reason that an answer is unknown is a lack of rights. A quota and a policy say "forbidden" too. */
export const isForbidden = (why: string): boolean => /\bForbidden$|: User "[^]*" cannot \w+ resource /.test(why);

export function answers({ namespace, name, labels }: Query, { metadata }: PartialObjectMetadata): boolean {
  return (
    (namespace === undefined || namespace === metadata.namespace) &&
    (name === undefined || name === metadata.name) &&
    (labels === undefined || selects(labels, metadata.labels))
  );
}

/** Reads an object that changes often, and mostly in ways that do not matter. */
async function getFields<Resource extends string>(
  view: View,
  ref: Ref<Resource>,
  fieldsOf: FieldsOf<Resource> | undefined,
): Promise<Read<ObjectOf<Resource>>> {
  const read = await view.get(ref, { fieldsOf: fieldsOf as FieldsOf | undefined });
  return read.is === "found" && fieldsOf ? found(fieldsOf(read.value) as ObjectOf<Resource>) : read;
}

/** Reads some of an object's metadata, which a cache may have with no request. */
export async function getMetadata(
  view: View,
  ref: Ref,
  fieldsOf: MetadataOf,
  { live = false } = {},
): Promise<Read<PartialObjectMetadata>> {
  const read = (live ? undefined : view.metadata?.(ref, fieldsOf)) ?? (await view.get(ref, { live }));
  return read.is === "found" ? found(fieldsOf(read.value)) : read;
}

/**
 * The different names among the objects with this `OWNER_HASH`. A cache does not subscribe the reader to the answer,
 * since an object under a name that its owner does not plan for wakes that owner anyway.
 */
export async function getOwnedNames(view: View, query: Query, ownerHash: string): Promise<Found<string[]> | Unknown> {
  const cached = view.ownedNames?.(query, ownerHash);
  if (cached) return cached;
  // The same question for every owner, so that a live view asks it once.
  const items = await view.list({ ...query, labels: [{ key: OWNER_HASH, operator: "Exists" }] });
  if (items.is === "unknown") return items;
  return found([
    ...new Set(items.value.filter(({ metadata }) => metadata.labels?.[OWNER_HASH] === ownerHash).map(nameOf)),
  ]);
}

/** The names of all of a kind's objects in a namespace. A cache tells the reader of new ones, and not of those that go. */
export async function getNames(view: View, query: Query & { namespace: string }): Promise<Found<string[]> | Unknown> {
  const cached = view.names?.(query);
  if (cached) return cached;
  const items = await view.list(query);
  return items.is === "found" ? found(items.value.map(nameOf)) : items;
}

/** The objects that a list gave the metadata of, less those that have gone since. */
export async function getEach<Resource extends string>(
  view: View,
  { cluster, resource }: Query<Resource>,
  items: PartialObjectMetadata[],
  fieldsOf?: FieldsOf<Resource>,
): Promise<Found<ObjectOf<Resource>[]> | Unknown> {
  const reads = await Promise.all(
    items.map(({ metadata: { namespace, name = "" } }) =>
      getFields(view, { cluster, resource, namespace, name }, fieldsOf),
    ),
  );
  const failed = reads.find((read) => read.is === "unknown");
  return failed ?? found(reads.flatMap((read) => (read.is === "found" ? [read.value] : [])));
}

/** The objects that a query finds, of those whose metadata `wanted` accepts. */
export async function getAll<Resource extends string>(
  view: View,
  query: Query<Resource>,
  {
    wanted = () => true,
    fieldsOf,
  }: { wanted?: (partial: PartialObjectMetadata) => boolean; fieldsOf?: FieldsOf<Resource> } = {},
): Promise<Found<ObjectOf<Resource>[]> | Unknown> {
  const items = await view.list(query);
  return items.is === "unknown" ? items : getEach(view, query, items.value.filter(wanted), fieldsOf);
}

/** A view in which these objects count as applied. */
export function overlay(objects: { ref: Ref; object: KubeObject }[], beneath: View): View {
  const byKey = new Map(objects.map(({ ref, object }) => [refKey(ref), object]));
  const byScope = new Map<string, KubeObject[]>();

  for (const { ref, object } of objects) {
    for (const scope of new Set([scopeKey(ref), scopeKey({ cluster: ref.cluster, resource: ref.resource })])) {
      if (!byScope.get(scope)?.push(object)) byScope.set(scope, [object]);
    }
  }
  return {
    allows: beneath.allows,
    async get(ref: Ref, options?: GetOptions) {
      const object = byKey.get(refKey(ref));
      return object ? found(object) : beneath.get(ref, options);
    },
    async list(query) {
      const stored = await beneath.list(query);
      if (stored.is === "unknown") return stored;
      const isReplaced = ({ metadata: { namespace, name = "" } }: PartialObjectMetadata): boolean =>
        byKey.has(refKey({ cluster: query.cluster, resource: query.resource, namespace, name }));
      const laid = (byScope.get(scopeKey(query)) ?? []).filter((object) => answers(query, object));
      return found([...stored.value.filter((partial) => !isReplaced(partial)), ...laid]);
    },
  };
}
