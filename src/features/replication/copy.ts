import { OWNER_HASH, REPLICA_OF, textOf } from "../../api/annotation.ts";
import { HASH, hashOf, STAMPED_AT } from "../../api/hash.ts";
import { applyOperation, valueAtPointer } from "../../api/json-patch.ts";
import { isRecord } from "../../api/json.ts";
import type { KubeObject, Labels, ObjectMeta } from "../../api/object.ts";
import { HUB } from "../../api/registration.ts";
import { SECRETS } from "../../api/resources.ts";
import { ALLOW_DETACH_LABEL, COPIED, DEFAULT_ON_DELETE, ON_DELETE, REPLICA_RECORDS, REPLICATE } from "./annotations.ts";
import { REPLICATED_BY, SEAL, REPLICA_LABELS, SOURCE_HASH, SOURCE_UID } from "./annotations.ts";
import { copiedTo, textOfCopied, type Copied } from "./copied.ts";
import { isBaseline } from "./guard.ts";
import type { Intent } from "./intent.ts";
import { KINDS } from "./kinds.ts";
import { DATA_RESOURCES } from "./resources.ts";
import { originOf, ownerHashOf, replicatedBy, sealFor, type OwnerContext, type Place } from "./seal.ts";
import { treatmentOf } from "./shape/metadata.ts";
import { metadataRulesOf, type Shape } from "./shape/shape.ts";

const GARBAGE_COLLECTORS = ["foregroundDeletion", "orphan"];

/** All that a replica takes from its source and its owner. */
export interface Original extends Pick<Shape, "object" | "isShaped" | "operators"> {
  /** What the replica records as `source-hash`. When this changes, its content is written again. */
  hash: string;
  /** Single values that overrides set, by pointer. They hold even where the target would otherwise have the say. */
  pinned: Record<string, unknown>;
  copied: Copied;
  /** Pratique's own labels and annotations, as far as they are the same in every place. */
  marks: Record<"labels" | "annotations", Labels>;
}

const defined = (map: Record<string, string | undefined>): Labels =>
  Object.fromEntries(Object.entries(map).filter((entry): entry is [string, string] => entry[1] !== undefined));

/** The data keys of an object that are not the source's of the same name. */
function renamedIn({ data, binaryData }: KubeObject, { origins, object }: Shape): Copied["keys"] {
  if (!origins && data === object.data) return {};
  const keys = [data, binaryData].flatMap((map) => (isRecord(map) ? Object.keys(map) : []));
  const pairs = keys.map((key) => [key, origins ? (origins.get(key) ?? "") : key] as const);
  return Object.fromEntries(pairs.filter(([key, from]) => key !== from));
}

/** `overridden` is the shape's object as overrides have left it, and the pointers that they set. */
export function originalOf(
  { settings, key, ref }: OwnerContext,
  { spec, owner, source }: Intent,
  shape: Shape,
  overridden?: { object: KubeObject; pointers: string[] },
): Original {
  const { resource } = spec.replica;
  const { object, pointers = [] } = overridden ?? { object: shape.object };
  const isShaped = shape.isShaped || overridden !== undefined;
  const values = (KINDS[resource]?.update ? pointers : []).map((one) => [one, valueAtPointer(object, one)] as const);
  const pinned = Object.fromEntries(values.filter(([, value]) => value !== undefined && typeof value !== "object"));
  // A hub's Secrets are hashed under the hub's key.
  const hubs = ref.cluster === HUB && ref.resource === SECRETS ? textOf(HASH, source) : undefined;
  const hash = isShaped
    ? hashOf(resource, Object.keys(pinned).length > 0 ? { ...object, pinned } : object, key)
    : (hubs ?? hashOf(resource, source, key));

  const [labels, annotations] = [object.metadata.labels, object.metadata.annotations].map((map) =>
    Object.keys(map ?? {}),
  );
  const rules = { ...metadataRulesOf(settings, spec, source), lists: [] };
  const copied: Copied = {
    labels: labels ?? [],
    annotations: annotations ?? [],
    finalizers: (spec.copiesFinalizers ? (source.metadata.finalizers ?? []) : []).filter(
      (name) => !GARBAGE_COLLECTORS.includes(name),
    ),
    named: [...(labels ?? []), ...(annotations ?? [])].filter((one) => treatmentOf(one, rules) === "operator"),
    keys: DATA_RESOURCES.includes(resource) ? renamedIn(object, shape) : {},
    ...KINDS[resource]?.record?.(object),
  };
  const by = replicatedBy(ref, spec.replica);
  const marks = {
    labels: defined({
      [OWNER_HASH]: by && ownerHashOf(ref),
      [ALLOW_DETACH_LABEL]: spec.allowsDetach ? undefined : "false",
    }),
    annotations: defined({
      [SOURCE_HASH.key]: hash,
      [SOURCE_UID.key]: owner.metadata.uid,
      [REPLICATED_BY.key]: by,
      [STAMPED_AT.key]: textOf(STAMPED_AT, source),
      [ON_DELETE.key]: spec.onDelete ?? DEFAULT_ON_DELETE,
      [COPIED.key]: textOfCopied(copied),
    }),
  };
  return { object, isShaped, operators: shape.operators, hash, pinned, copied, marks };
}

const REWRITTEN = new Set([...REPLICA_LABELS, ...[HASH, STAMPED_AT, ...REPLICA_RECORDS].map(({ key }) => key)]);

const filtered = (map: Labels = {}, wanted: (key: string) => boolean): Labels =>
  Object.fromEntries(Object.entries(map).filter(([key]) => wanted(key)));

/** The original with those of operators' keys that this replica got while they were still copied by default. */
function withEarlierKeys(original: Original, earlier: Copied): Original {
  const { object, operators, copied, marks } = original;
  const [labels = {}, annotations = {}] = (["labels", "annotations"] as const).map((field) =>
    filtered(operators[field], (key) => earlier[field].includes(key) && !earlier.named.includes(key)),
  );
  if (Object.keys({ ...labels, ...annotations }).length === 0) return original;
  const metadata = {
    labels: { ...labels, ...object.metadata.labels },
    annotations: { ...annotations, ...object.metadata.annotations },
  };
  const record = textOfCopied({
    ...copied,
    labels: Object.keys(metadata.labels),
    annotations: Object.keys(metadata.annotations),
  });
  return {
    ...original,
    object: { ...object, metadata },
    marks: { ...marks, annotations: { ...marks.annotations, ...defined({ [COPIED.key]: record }) } },
  };
}

/** A replica's metadata but for its hash: the source's, over whatever others have added, less what the source has dropped. */
export function metadataFor(
  context: OwnerContext,
  { spec }: Intent,
  { original, place, before }: { original: Original; place: Place; before: ObjectMeta },
): ObjectMeta {
  const earlier = copiedTo({ metadata: before });
  const { object, marks, copied } = withEarlierKeys(original, earlier);
  function merged(field: "labels" | "annotations"): Labels {
    const dropped = new Set([...earlier[field], ...(spec.allowsDetach ? [] : [REPLICATE.key])]);
    const others = filtered(before[field], (key) => !dropped.has(key) && !REWRITTEN.has(key));
    return { ...others, ...object.metadata[field], ...marks[field] };
  }
  const labels = merged("labels");
  const [wanted, dropped] = [new Set(copied.finalizers), new Set(earlier.finalizers)];
  const kept = (before.finalizers ?? []).filter((name) => wanted.has(name) || !dropped.has(name));
  const finalizers = [...new Set([...kept, ...wanted])];
  const origin = originOf(context.settings, spec.source, place.ref);
  const seal = sealFor(context.key, place, origin, marks.annotations[REPLICATED_BY.key]);
  return {
    ...before,
    // An owner that a tenant gave the object would be a way to have it deleted.
    ownerReferences: spec.allowsDetach || isBaseline({ metadata: before }) ? before.ownerReferences : undefined,
    labels: Object.keys(labels).length > 0 ? labels : undefined,
    finalizers: finalizers.length > 0 ? finalizers : undefined,
    annotations: { ...merged("annotations"), [REPLICA_OF.key]: origin, [SEAL.key]: seal },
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
