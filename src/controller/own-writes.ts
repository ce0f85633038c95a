import { OWNED_BY } from "../api/annotation.ts";
import { isRecord } from "../api/json.ts";
import { isOwnResource, SERVICES, takesAnnotationsThroughStatus } from "../api/resources.ts";
import { claimsSpec, withAnnotations, type ObjectMeta, type Ref, type KubeObject } from "../api/object.ts";
import { MESSAGE, STATE, type Health } from "../api/health.ts";
import { merging, type Write } from "../api/write.ts";
import { conditionsFor } from "./conditions.ts";

/** A write to the object that is being reconciled, through `/status` where that will take it. */
export function writeOf(ref: Ref, stored: KubeObject, wanted: KubeObject): Write | undefined {
  const write = merging(ref, stored, wanted);
  const { metadata, status, ...content } = write.patch;
  const { annotations, resourceVersion, ...rest } = metadata as ObjectMeta;
  const onlyAnnotates = Object.keys({ ...content, ...rest }).length === 0;
  if (onlyAnnotates && status === undefined && annotations === undefined) return undefined;
  return onlyAnnotates && takesAnnotationsThroughStatus(ref.resource) ? { ...write, subresource: "status" } : write;
}

/** The one place that turns a state into fields: `status` on Pratique's kinds, annotations on others. */
export function withStatus(
  ref: Ref,
  object: KubeObject,
  condition: Health | undefined,
  fields: object,
  now: Date,
): KubeObject {
  const status = isRecord(object.status) ? object.status : {};
  const list = conditionsFor(status.conditions, condition, now, object.metadata.generation);
  const conditions = list.length > 0 ? list : undefined;
  // kstatus reads any other generation here as work in progress, whatever the conditions say.
  const observedGeneration = object.metadata.generation;
  if (isOwnResource(ref.resource))
    return { ...object, status: { ...status, ...fields, ...condition, conditions, observedGeneration } };
  const annotated = withAnnotations(object, { [STATE.key]: condition?.state, [MESSAGE.key]: condition?.message });
  return ref.resource === SERVICES ? { ...annotated, status: { ...status, conditions } } : annotated;
}

/**
 * Gives up the controller's claim to fields in the spec of someone else's object. Left in place, it would make the
 * author's next server-side apply or Helm upgrade conflict.
 */
export function disown(ref: Ref, object: KubeObject): Write | undefined {
  const { managedFields, labels } = object.metadata;
  if (!managedFields?.some(claimsSpec) || labels?.[OWNED_BY] !== undefined) return undefined;
  const others = managedFields.filter((entry) => !claimsSpec(entry));
  // The API server ignores an empty list here, and takes one empty entry to mean none.
  const metadata = { ...object.metadata, managedFields: others.length > 0 ? others : [{}] };
  return writeOf(ref, object, { ...object, metadata });
}
