import type { Change } from "../kube/store.ts";
import { has, isAnnotated, isReplica, PREFIX, textOf } from "../api/annotation.ts";
import { HASH } from "../api/hash.ts";
import { isOwnResource } from "../api/resources.ts";
import type { PartialObjectMetadata, Ref } from "../api/object.ts";
import { STATE } from "../api/health.ts";
import { isAdmittedIn, type Settings } from "../framework/settings.ts";
import type { Suite } from "../framework/suite.ts";

/** Whether an object is reconciled for its own sake. A replica is looked after through its source. */
export const isSubject = (resource: string, partial: PartialObjectMetadata): boolean =>
  isOwnResource(resource) || (isAnnotated(partial) && (!isReplica(partial) || has(STATE, partial)));

/** Whether all of an object's annotations belong to features that leave the controller nothing to do. */
const needsNoPlan = ({ annotations, features }: Suite, partial: PartialObjectMetadata | undefined): boolean =>
  Object.keys(partial?.metadata.annotations ?? {}).every(
    (key) =>
      !key.startsWith(PREFIX) ||
      features.some((feature) => !("plan" in feature) && feature.name === annotations.get(key)?.feature),
  );

/**
 * Whether admission has dealt with this very write, as a new hash shows, and has left nothing for the controller.
 * Without this, each stamped write would cost the API server a read as well.
 */
export function isSettledByAdmission(
  options: Pick<Settings, "namespace"> & { suite: Suite },
  ref: Ref,
  { before, after, isListed }: Change,
): boolean {
  if (isListed || isOwnResource(ref.resource) || !isAdmittedIn(options, ref)) return false;
  const isStamped = has(HASH, after) && textOf(HASH, after) !== textOf(HASH, before);
  return isStamped && needsNoPlan(options.suite, before) && needsNoPlan(options.suite, after);
}
