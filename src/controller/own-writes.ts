import { isReplica, OWNED_BY } from "../rules/annotation.ts";
import { isRecord } from "../rules/json.ts";
import { isOwnKind, SERVICES, takesAnnotationsThroughStatus } from "../rules/kinds.ts";
import { claimsSpec, withAnnotations, type Metadata, type Ref, type Resource } from "../rules/resource.ts";
import { MESSAGE, STATE, type Condition } from "../rules/state.ts";
import type { Write } from "../seam/plan.ts";
import { merging } from "../seam/writes.ts";
import { conditionsFor } from "./conditions.ts";

/** A write to the object that is being reconciled, through `/status` where that will take it. */
export function writeOf(ref: Ref, stored: Resource, wanted: Resource): Write | undefined {
  const write = merging(ref, stored, wanted);
  if (!write) return undefined;
  const { metadata, status, ...content } = write.patch;
  const { annotations, resourceVersion, ...rest } = metadata as Metadata;
  const onlyAnnotates = Object.keys({ ...content, ...rest }).length === 0;
  const throughStatus = status !== undefined || (onlyAnnotates && takesAnnotationsThroughStatus(ref.kind));
  return throughStatus ? { ...write, subresource: "status" } : write;
}

/** The one place that turns a state into fields: `status` on Pratique's kinds, annotations on others. */
export function withStatus(
  ref: Ref,
  object: Resource,
  condition: Condition | undefined,
  fields: object,
  now: Date,
): Resource {
  const status = isRecord(object.status) ? object.status : {};
  const list = conditionsFor(status.conditions, condition, now, object.metadata.generation);
  const conditions = list.length > 0 ? list : undefined;
  // kstatus reads any other generation here as work in progress, whatever the conditions say.
  const observedGeneration = object.metadata.generation;
  if (isOwnKind(ref.kind))
    return { ...object, status: { ...status, ...fields, ...condition, conditions, observedGeneration } };
  const annotated = withAnnotations(object, { [STATE.key]: condition?.state, [MESSAGE.key]: condition?.message });
  return ref.kind === SERVICES ? { ...annotated, status: { ...status, conditions } } : annotated;
}

/**
 * Gives up the controller's claim to fields in the spec of someone else's object. Left in place, it would make the
 * author's next server-side apply or Helm upgrade conflict.
 */
export function disown(ref: Ref, object: Resource): Write | undefined {
  const { managedFields, labels } = object.metadata;
  if (!managedFields?.some(claimsSpec) || labels?.[OWNED_BY] !== undefined || isReplica(object)) return undefined;
  const others = managedFields.filter((entry) => !claimsSpec(entry));
  // The API server ignores an empty list here, and takes one empty entry to mean none.
  return writeOf(ref, object, {
    ...object,
    metadata: { ...object.metadata, managedFields: others.length > 0 ? others : [{}] },
  });
}
