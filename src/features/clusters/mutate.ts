import { textOf } from "../../api/annotation.ts";
import { sameJson } from "../../api/json.ts";
import { isTerminating, withAnnotations, withMetadata, type KubeObject } from "../../api/object.ts";
import type { Input } from "../../framework/feature.ts";
import { FINALIZER, idOf, NO_RECORD, RECORD, type Scope } from "./names.ts";
import { recordOwnershipOf } from "./ownership.ts";
import { parsedSpec } from "./schema.ts";

/** The mark is there whenever the namespace has the record. It outlasts the record, and any write that only leaves it out. */
async function markOf(input: Input & Scope): Promise<string | undefined> {
  const { ref, object, old } = input;
  const mark = textOf(RECORD, object) ?? textOf(RECORD, old);
  if (mark !== undefined && mark !== NO_RECORD) return mark;
  const read = await recordOwnershipOf(input, old);
  const givesUp = read.is === "unknown" && read.isUnreadable && mark === NO_RECORD && isTerminating(old ?? object);
  if (read.is === "unknown") return givesUp ? NO_RECORD : textOf(RECORD, old);
  return read.is === "found" && !read.value.record.destroyed ? idOf(ref) : undefined;
}

export async function mutateCluster(input: Input & Scope): Promise<KubeObject> {
  let object = withAnnotations(input.object, { [RECORD.key]: await markOf(input) });
  const { finalizers = [] } = object.metadata;
  if (!finalizers.includes(FINALIZER) && !isTerminating(input.old ?? object))
    object = withMetadata(object, { finalizers: [...finalizers, FINALIZER] });
  // Only the defaults that the CRD has too. Any other would make each kubectl apply look like a change.
  const spec = parsedSpec(object.spec) ?? object.spec;
  return sameJson(spec, object.spec) ? object : { ...object, spec };
}
