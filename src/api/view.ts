import { refKey, type PartialObjectMetadata, type Ref, type KubeObject } from "./object.ts";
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
}

/** Whether someone may do something in this cluster. */
export interface AccessReview {
  user: { username: string; groups: string[] };
  access: { verb: string; resource: string; subresource?: string; namespace?: string; name?: string };
}

/** The cluster as a feature sees it: a cache, the live API, a set of files, or one laid over another. */
export interface View {
  /** With `live`, the answer comes from the API server even where there is a cache. */
  get<Resource extends string>(ref: Ref<Resource>, options?: { live?: boolean }): Promise<Read<ObjectOf<Resource>>>;
  /** What an implementation gives. */
  get(ref: Ref, options?: { live?: boolean }): Promise<Read<KubeObject>>;
  /** Metadata only. It may leave out objects with no key of Pratique's, unless their kind is watched with `all`. */
  list(query: Query): Promise<Found<PartialObjectMetadata[]> | Unknown>;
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

export function answers({ namespace, name, labels }: Query, { metadata }: PartialObjectMetadata): boolean {
  return (
    (namespace === undefined || namespace === metadata.namespace) &&
    (name === undefined || name === metadata.name) &&
    (labels === undefined || selects(labels, metadata.labels))
  );
}

/** The whole objects that a query finds, of those whose metadata `wanted` accepts. */
export async function getAll<Resource extends string>(
  view: View,
  query: Query<Resource>,
  wanted: (partial: PartialObjectMetadata) => boolean = () => true,
): Promise<Found<ObjectOf<Resource>[]> | Unknown> {
  const items = await view.list(query);
  if (items.is === "unknown") return items;
  const { cluster, resource } = query;
  const reads = await Promise.all(
    items.value
      .filter(wanted)
      .map(({ metadata: { namespace, name = "" } }) => view.get({ cluster, resource, namespace, name })),
  );
  const failed = reads.find((read) => read.is === "unknown");
  return failed ?? found(reads.flatMap((read) => (read.is === "found" ? [read.value] : [])));
}

/** A view in which these objects count as applied. */
export function overlay(objects: { ref: Ref; object: KubeObject }[], beneath: View): View {
  const byKey = new Map(objects.map(({ ref, object }) => [refKey(ref), object]));
  const byScope = new Map<string, KubeObject[]>();
  const scopeOf = ({ cluster, resource, namespace }: Query): string =>
    refKey({ cluster, resource, namespace, name: "" });
  for (const { ref, object } of objects) {
    for (const scope of new Set([scopeOf(ref), scopeOf({ cluster: ref.cluster, resource: ref.resource })])) {
      if (!byScope.get(scope)?.push(object)) byScope.set(scope, [object]);
    }
  }
  return {
    allows: beneath.allows,
    async get(ref: Ref, options?: { live?: boolean }) {
      const object = byKey.get(refKey(ref));
      return object ? found(object) : beneath.get(ref, options);
    },
    async list(query) {
      const stored = await beneath.list(query);
      if (stored.is === "unknown") return stored;
      const isReplaced = ({ metadata: { namespace, name = "" } }: PartialObjectMetadata): boolean =>
        byKey.has(refKey({ cluster: query.cluster, resource: query.resource, namespace, name }));
      const laid = (byScope.get(scopeOf(query)) ?? []).filter((object) => answers(query, object));
      return found([...stored.value.filter((partial) => !isReplaced(partial)), ...laid]);
    },
  };
}
