import { textOf } from "../../api/annotation.ts";
import { sameJson } from "../../api/json.ts";
import { isTerminating, withAnnotations, type KubeObject } from "../../api/object.ts";
import type { Input } from "../../framework/feature.ts";
import type { Settings } from "../../api/settings.ts";
import { FINALIZER, idOf, NO_RECORD, RECORD } from "./names.ts";
import { claimOf } from "./ownership.ts";
import { parsedSpec } from "./schema.ts";

/** The mark is there whenever the namespace has the record. It outlasts the record, and any write that only leaves it out. */
async function markOf(settings: Settings, { view, ref, object, old }: Input): Promise<string | undefined> {
  const mark = textOf(RECORD, object) ?? textOf(RECORD, old);
  if (mark !== undefined && mark !== NO_RECORD) return mark;
  const read = await claimOf(view, settings, ref, old);
  if (read.is === "unknown") return textOf(RECORD, old);
  return read.is === "found" && !read.value.record.destroyed ? idOf(ref) : undefined;
}

export async function mutateCluster(settings: Settings, input: Input): Promise<KubeObject> {
  let object = withAnnotations(input.object, { [RECORD.key]: await markOf(settings, input) });
  const { finalizers = [] } = object.metadata;
  if (!finalizers.includes(FINALIZER) && !isTerminating(input.old ?? object))
    object = { ...object, metadata: { ...object.metadata, finalizers: [...finalizers, FINALIZER] } };
  // Only the defaults that the CRD has too. Any other would make each kubectl apply look like a change.
  const spec = parsedSpec(object.spec) ?? object.spec;
  return sameJson(spec, object.spec) ? object : { ...object, spec };
}
