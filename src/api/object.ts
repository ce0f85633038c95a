import type { V1ManagedFieldsEntry, V1ObjectMeta, V1OwnerReference } from "@kubernetes/client-node";
import { withValueAt } from "./json.ts";
import type { Json, Pod } from "./types.ts";

export type Labels = Record<string, string>;

export type OwnerReference = V1OwnerReference;
export type ManagedFieldsEntry = Json<Omit<V1ManagedFieldsEntry, "fieldsV1">> & { fieldsV1?: Record<string, unknown> };

/** It has no name while a mutator sees an object that has only `generateName`. */
export type ObjectMeta = Json<Omit<V1ObjectMeta, "managedFields">> & { managedFields?: ManagedFieldsEntry[] };

/** What a list gives: an object's metadata without its body. */
export interface PartialObjectMetadata {
  metadata: ObjectMeta;
}

/** A Kubernetes object as raw JSON. Objects are shared, so nothing changes one in place. */
export interface KubeObject extends PartialObjectMetadata {
  apiVersion: string;
  kind: string;
  spec?: unknown;
  status?: unknown;
  [field: string]: unknown;
}

/** The cluster that this installation runs in. */
export const LOCAL = "local";

export interface Ref<Resource extends string = string> {
  /** `LOCAL` if absent. */
  cluster?: string;
  /** As kubectl spells it in full: `secrets`, `deployments.apps`. */
  resource: Resource;
  namespace?: string;
  name: string;
  /** The version to read or write it in, where that is not the one which Pratique speaks. */
  apiVersion?: string;
}

/** The field manager of every write that Pratique makes. */
export const FIELD_MANAGER = "pratique";

export const nameOf = ({ metadata }: PartialObjectMetadata): string => metadata.name ?? "";

export const isTerminating = ({ metadata }: PartialObjectMetadata): boolean => metadata.deletionTimestamp !== undefined;

export const controllerOf = ({ metadata }: PartialObjectMetadata): OwnerReference | undefined =>
  metadata.ownerReferences?.find(({ controller }) => controller);

export const isLocal = ({ cluster = LOCAL }: { cluster?: string }): boolean => cluster === LOCAL;

export const refKey = ({ cluster = LOCAL, resource, namespace = "", name }: Ref): string =>
  `${cluster}/${resource}/${namespace}/${name}`;

/** The key that all objects of one resource in one namespace share. */
export const scopeKey = ({ cluster, resource, namespace }: Omit<Ref, "name">): string =>
  refKey({ cluster, resource, namespace, name: "" });

export const refTo = (resource: string, partial: PartialObjectMetadata, cluster?: string): Ref => ({
  cluster,
  resource,
  namespace: partial.metadata.namespace,
  name: nameOf(partial),
});

export const withMetadata = <T extends PartialObjectMetadata>(object: T, fields: ObjectMeta): T => ({
  ...object,
  metadata: { ...object.metadata, ...fields },
});

/** The object with these annotations set, or removed where `undefined`. The same object if nothing changes. */
export function withAnnotations<T extends PartialObjectMetadata>(
  object: T,
  changes: Record<string, string | undefined>,
): T {
  const before = object.metadata.annotations ?? {};
  const keys = Object.keys(changes);
  if (keys.every((key) => before[key] === changes[key])) return object;
  // Node 20 gives a new hidden class to each plain copy that gains a key, which takes ten times as long.
  const after = { __proto__: Object.prototype as never, ...before } as Record<string, string>;
  for (const key of keys) {
    const value = changes[key];
    if (value === undefined) Reflect.deleteProperty(after, key);
    else after[key] = value;
  }
  const metadata: ObjectMeta = { ...object.metadata, annotations: after };
  if (Object.keys(after).length === 0) delete metadata.annotations;
  return { ...object, metadata };
}

/** The object with a label set, or removed if `undefined`. The same object if nothing changes. */
export const withLabel = <T extends PartialObjectMetadata>(object: T, key: string, value: string | undefined): T =>
  object.metadata.labels?.[key] === value
    ? object
    : { ...object, metadata: withValueAt(object.metadata, ["labels", key], value) };

/** Whether the entry is Pratique's claim to fields of a spec that it patched. No apply can remove those fields. */
export const claimsSpec = ({ manager, operation, fieldsV1 }: ManagedFieldsEntry): boolean =>
  manager === FIELD_MANAGER && operation === "Update" && fieldsV1?.["f:spec"] !== undefined;

export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

export const hasEnded = ({ status }: Pod): boolean => status?.phase === "Succeeded" || status?.phase === "Failed";

/** The API server cuts `generateName` to this length, and adds five characters. */
const MAX_PREFIX = 58;

/** An object's name or, where it is left to the API server, a stand-in as long as the one that it will get. */
export const nameOrStandIn = ({ metadata }: PartialObjectMetadata): string =>
  metadata.name || `${metadata.generateName?.slice(0, MAX_PREFIX) ?? ""}xxxxx`;

/** A reference as log lines have it. */
export const logFields = ({ cluster, resource, namespace, name }: Ref): object => ({
  cluster,
  kind: resource,
  namespace,
  name,
});
