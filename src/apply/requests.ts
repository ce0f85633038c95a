import { sameJson, valueAt, withValueAt } from "../api/json.ts";
import { controllerOf, FIELD_MANAGER, withMetadata, type KubeObject } from "../api/object.ts";
import { merging, type Write } from "../api/write.ts";
import type { Change } from "../framework/plan.ts";
import { isApplied, isImmutable } from "./diff.ts";
import { overwritten } from "./overwrite.ts";

/** A change that has an object to write. */
export type Writing = Change & { desired: { object: KubeObject } };

export const hasObject = (change: Change): change is Writing => change.desired.object !== undefined;

/** No stored object has this version, so an apply that carries it can only create. */
const ONLY_IF_ABSENT = "1";
const ANY_VERSION = { resourceVersion: undefined };

/** It fails, rather than take over an object that has come since the read. */
export function creation({
  desired: { ref, object, initial = object },
  policy,
}: Writing): Write & { object: KubeObject } {
  return isApplied(policy)
    ? { do: "apply", ref, object: withMetadata(initial, { resourceVersion: ONLY_IF_ABSENT }) }
    : { do: "create", ref, object: initial };
}

const holdsReplicas = ({ metadata: { managedFields = [] } }: KubeObject): boolean =>
  managedFields.some(({ manager, fieldsV1 }) => manager === FIELD_MANAGER && valueAt(fieldsV1, "f:spec", "f:replicas"));

/** It fails if another object has taken the place of `live`. */
export function update({ desired: { ref, object }, policy }: Writing, live: KubeObject): Write {
  if (policy.update === "replace") return { do: "replace", ref, object };
  if (policy.update === "patch") return merging(ref, live, object);
  // Dropping the number before someone else has taken it over would reset it to 1.
  const replicas =
    valueAt(object.spec, "replicas") ?? (holdsReplicas(live) ? valueAt(live.spec, "replicas") : undefined);
  const { uid, resourceVersion } = live.metadata;
  if (replicas === undefined) return { do: "apply", ref, object: withMetadata(object, { uid }) };
  // An autoscaler may have changed the number since it was read.
  const scaled = { ...object, spec: { ...(object.spec as object), replicas } };
  return { do: "apply", ref, object: withMetadata(scaled, { uid, resourceVersion }) };
}

/** For an apply that is refused as invalid, the patch that clears what is in its way, if anything is. */
export function clearing(
  { desired: { ref, object }, policy }: Writing,
  live: KubeObject,
): (Write & { do: "merge" }) | undefined {
  const cleared = isApplied(policy) ? overwritten(live, object) : live;
  return sameJson(cleared, live) ? undefined : merging(ref, live, cleared);
}

/** The version keeps it from deleting an object that has changed hands since it was read. */
export const deletion = ({ desired: { ref }, live }: Change): Write => ({
  do: "delete",
  ref,
  uid: live?.metadata.uid,
  resourceVersion: live?.metadata.resourceVersion,
});

/** A dry run of the creation. A taken name is the last thing that the API server looks for, so 409 is no fault. */
export function dryRunOfCreation(change: Writing): Write {
  const { ref, object } = creation(change);
  return {
    do: "create",
    ref,
    object: withMetadata(object, ANY_VERSION),
    strict: isApplied(change.policy),
    dryRun: true,
  };
}

/** Whether the stored object still names its owner as that was before a restore from backup. */
export function hasStaleOwner({ desired: { object }, live }: Writing): boolean {
  const [stored, wanted] = [live && controllerOf(live), controllerOf(object)];
  return stored !== undefined && wanted !== undefined && stored.uid !== wanted.uid;
}

/** The request that shows whether the API server would take a change. */
export function dryRunOf(change: Change): Write {
  const { live, action, policy } = change;
  if (!hasObject(change)) return { ...deletion(change), dryRun: true };
  if (action === "recreate" || !(live ?? isApplied(policy))) return dryRunOfCreation(change);
  const write = live ? update(change, live) : creation(change);
  if (write.do !== "apply") return { ...write, dryRun: true };
  // A stale owner is put right in a write of its own.
  const object = hasStaleOwner(change) ? withMetadata(write.object, { ownerReferences: undefined }) : write.object;
  return { ...write, object: withMetadata(object, ANY_VERSION), dryRun: true };
}

/** The same for what would be tried next, if that were refused as invalid. */
export function secondDryRunOf(change: Change): Write | undefined {
  const { live, action } = change;
  const patch = hasObject(change) && live && action !== "recreate" && !isImmutable(change) && clearing(change, live);
  return patch
    ? { ...patch, patch: withValueAt(patch.patch, ["metadata", "resourceVersion"], undefined), dryRun: true }
    : undefined;
}
