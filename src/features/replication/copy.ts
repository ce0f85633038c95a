import { OWNER_HASH, REPLICA_OF, REVISION, SOURCE_UID, textOf } from "../../api/annotation.ts";
import { HASH, hashOf, STAMPED_AT } from "../../api/hash.ts";
import type { InstallationKey } from "../../api/installation-key.ts";
import { applyOperation, valueAtPointer } from "../../api/json-patch.ts";
import type { KubeObject, Labels, ObjectMeta } from "../../api/object.ts";
import { HUB } from "../../api/registration.ts";
import { SECRETS } from "../../api/resources.ts";
import { ALLOW_DETACH_LABEL, COPIED, DEFAULT_ON_DELETE, ON_DELETE, REPLICA_RECORDS, REPLICATE } from "./annotations.ts";
import { REPLICATED_BY, SEAL, REPLICA_LABELS, SOURCE_HASH } from "./annotations.ts";
import { copiedTo, textOfCopied, type Copied } from "./copied.ts";
import { isBaseline } from "./guard.ts";
import type { Intent } from "./intent.ts";
import { KINDS } from "./kinds.ts";
import { originOf, ownerHashOf, replicatedBy, sealFor, type OwnerContext, type Place } from "./seal.ts";
import { isOperators } from "./shape/metadata.ts";
import type { Shape } from "./shape/shape.ts";

const GARBAGE_COLLECTORS = ["foregroundDeletion", "orphan"];

/** All that a replica takes from its source and its owner. */
export interface Original extends Pick<Shape, "object" | "isShaped" | "operators" | "origins"> {
  /** What the replica records as `source-hash`. When this changes, its content is written again. */
  hash: string;
  /** Single values that overrides set, by pointer. They hold even where the target would otherwise have the say. */
  pinned: Record<string, unknown>;
  copied: Copied;
  /** That as an annotation's value. */
  record: string | undefined;
  /** Pratique's own labels and annotations, as far as they are the same in every place. */
  marks: Record<"labels" | "annotations", Labels>;
}

const defined = (map: Record<string, string | undefined>): Labels =>
  Object.fromEntries(Object.entries(map).filter((entry): entry is [string, string] => entry[1] !== undefined));

/** The data keys of an object that are not the source's of the same name. */
function renamedIn({ data, binaryData }: KubeObject, origins: Shape["origins"]): Copied["keys"] {
  if (!origins) return {};
  const keys = [...Object.keys(data ?? {}), ...Object.keys(binaryData ?? {})];
  return Object.fromEntries(keys.filter((key) => origins.get(key) !== key).map((key) => [key, origins.get(key) ?? ""]));
}

/** What a replica records of an object's labels and annotations. */
function keysCopiedFrom({
  metadata: { labels = {}, annotations = {} },
}: KubeObject): Pick<Copied, "labels" | "annotations" | "named"> {
  const named = Object.keys({ ...labels, ...annotations }).filter(isOperators);
  return { labels: Object.keys(labels), annotations: Object.keys(annotations), named };
}

/** What a replica gets where no override applies. */
export function originalOf(
  { key, ref }: OwnerContext,
  { spec, owner, source, revision }: Intent,
  shape: Shape,
): Original {
  const { resource } = spec.replica;
  const { object, isShaped, operators, origins } = shape;
  // A hub's Secrets are hashed under the hub's key.
  const hubs = ref.cluster === HUB && ref.resource === SECRETS && !isShaped ? textOf(HASH, source) : undefined;
  const hash = hubs ?? hashOf(resource, isShaped ? object : source, key);
  const finalizers = spec.copiesFinalizers ? (source.metadata.finalizers ?? []) : [];
  const copied: Copied = {
    ...keysCopiedFrom(object),
    finalizers: finalizers.filter((name) => !GARBAGE_COLLECTORS.includes(name)),
    keys: renamedIn(object, origins),
    ...KINDS[resource]?.record?.(object),
  };
  const by = replicatedBy(ref, spec.replica);
  const marks = {
    labels: defined({
      [OWNER_HASH]: by && ownerHashOf(ref),
      [ALLOW_DETACH_LABEL]: spec.allowsDetach ? undefined : "false",
    }),
    annotations: defined({
      [SOURCE_UID.key]: owner.metadata.uid,
      [REPLICATED_BY.key]: by,
      [REVISION.key]: revision,
      [STAMPED_AT.key]: textOf(STAMPED_AT, source),
      [ON_DELETE.key]: spec.onDelete ?? DEFAULT_ON_DELETE,
    }),
  };
  return { object, isShaped, operators, origins, hash, pinned: {}, copied, record: textOfCopied(copied), marks };
}

/** The original once overrides have made this object of it, and set these pointers. */
export function withOverrides(
  { resource, key }: { resource: string; key: InstallationKey },
  plain: Original,
  { object, pointers }: { object: KubeObject; pointers: string[] },
): Original {
  const rules = KINDS[resource];
  const values = (rules?.update ? pointers : []).map((one) => [one, valueAtPointer(object, one)] as const);
  const pinned = Object.fromEntries(values.filter(([, value]) => value !== undefined && typeof value !== "object"));
  const hash = hashOf(resource, values.length > 0 ? { ...object, pinned } : object, key);
  const copied = {
    ...plain.copied,
    ...(object.metadata !== plain.object.metadata && keysCopiedFrom(object)),
    keys: renamedIn(object, plain.origins),
    ...rules?.record?.(object),
  };
  return { ...plain, object, isShaped: true, hash, pinned, copied, record: textOfCopied(copied) };
}

const REWRITTEN = new Set([
  ...REPLICA_LABELS,
  ...[HASH, STAMPED_AT, REPLICA_OF, ...REPLICA_RECORDS].map(({ key }) => key),
]);

const filtered = (map: Labels = {}, wanted: (key: string) => boolean): Labels =>
  Object.fromEntries(Object.entries(map).filter(([key]) => wanted(key)));

/** The original with those of operators' keys that this replica got while they were still copied by default. */
function withEarlierKeys(original: Original, earlier: Copied): Original {
  const { object, operators, copied } = original;
  if (earlier.labels.length + earlier.annotations.length === 0) return original;
  const [labels, annotations] = (["labels", "annotations"] as const).map((field) => ({
    ...filtered(operators[field], (key) => earlier[field].includes(key) && !earlier.named.includes(key)),
    ...object.metadata[field],
  }));
  const keys = { labels: Object.keys(labels ?? {}), annotations: Object.keys(annotations ?? {}) };
  if (keys.labels.length + keys.annotations.length === copied.labels.length + copied.annotations.length)
    return original;
  return {
    ...original,
    object: { ...object, metadata: { labels, annotations } },
    record: textOfCopied({ ...copied, ...keys }),
  };
}

/** A replica's metadata but for its hash: the source's, over whatever others have added, less what the source has dropped. */
export function metadataFor(
  context: OwnerContext,
  { spec }: Intent,
  { original, place, before }: { original: Original; place: Place; before: ObjectMeta },
): ObjectMeta {
  const earlier = copiedTo({ metadata: before });
  const { object, marks, copied, record, hash } = withEarlierKeys(original, earlier);
  function merged(field: "labels" | "annotations"): Labels {
    const dropped = new Set(earlier[field]);
    if (!spec.allowsDetach) dropped.add(REPLICATE.key);
    const others = filtered(before[field], (key) => !dropped.has(key) && !REWRITTEN.has(key));
    return Object.assign(others, object.metadata[field], marks[field]);
  }
  const labels = merged("labels");
  const [wanted, dropped] = [new Set(copied.finalizers), new Set(earlier.finalizers)];
  const kept = (before.finalizers ?? []).filter((name) => wanted.has(name) || !dropped.has(name));
  const finalizers = [...new Set([...kept, ...wanted])];
  const origin = originOf(context.settings, spec.source, place.ref);
  const seal = sealFor(context.key, place, origin, marks.annotations[REPLICATED_BY.key]);
  const annotations = Object.assign(merged("annotations"), {
    [SOURCE_HASH.key]: hash,
    [REPLICA_OF.key]: origin,
    [SEAL.key]: seal,
  });
  if (record !== undefined) annotations[COPIED.key] = record;
  return {
    ...before,
    // An owner that a tenant gave the object would be a way to have it deleted.
    ownerReferences: spec.allowsDetach || isBaseline({ metadata: before }) ? before.ownerReferences : undefined,
    labels: Object.keys(labels).length > 0 ? labels : undefined,
    finalizers: finalizers.length > 0 ? finalizers : undefined,
    annotations,
  };
}

/** What a replica is to hold, with what the target's cluster manages left as it is there. */
export function bodyFor(resource: string, { object, pinned }: Original, stored: KubeObject | undefined): KubeObject {
  let body = (stored && KINDS[resource]?.update?.(object, stored)) ?? object;
  for (const [path, value] of Object.entries(pinned)) {
    const there = valueAtPointer(body, path);
    if (there !== value)
      body = applyOperation(body, { op: there === undefined ? "add" : "replace", path, value }) as KubeObject;
  }
  return body;
}
