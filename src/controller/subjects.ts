import type { Change } from "../kube/store.ts";
import { has, isAnnotated, isReplica, PREFIX, textOf } from "../rules/annotation.ts";
import { HASH } from "../rules/hash.ts";
import { isOwnKind } from "../rules/kinds.ts";
import type { Head, Ref } from "../rules/resource.ts";
import { STATE } from "../rules/state.ts";
import { isAdmittedIn, type Settings } from "../seam/settings.ts";
import type { Suite } from "../seam/suite.ts";

/** Whether an object is reconciled for its own sake. A replica is looked after through its source. */
export const isSubject = (kind: string, head: Head): boolean =>
  isOwnKind(kind) || (isAnnotated(head) && (!isReplica(head) || has(STATE, head)));

/** Whether all of an object's annotations belong to features that leave the controller nothing to do. */
const needsNoPlan = ({ annotations, features }: Suite, head: Head | undefined): boolean =>
  Object.keys(head?.metadata.annotations ?? {}).every(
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
  if (isListed || isOwnKind(ref.kind) || !isAdmittedIn(options, ref)) return false;
  const isStamped = has(HASH, after) && textOf(HASH, after) !== textOf(HASH, before);
  return isStamped && needsNoPlan(options.suite, before) && needsNoPlan(options.suite, after);
}
