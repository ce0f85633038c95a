import { ADOPT } from "../api/annotation.ts";
import { sameJson } from "../api/json.ts";
import { isTerminating, type KubeObject } from "../api/object.ts";
import { covers } from "../api/projection.ts";
import { CONFIG_MAPS, JOBS, SECRETS, SERVICES, shortName } from "../api/resources.ts";
import { isHeadless } from "../api/service-ports.ts";
import { isOf, type Service } from "../api/types.ts";
import type { Read } from "../api/view.ts";
import type { Change, Desired, Policy } from "../framework/plan.ts";

export const isWrite = ({ action }: Change): boolean =>
  action === "create" || action === "update" || action === "adopt" || action === "recreate" || action === "delete";

export const isApplied = ({ update = "apply" }: Policy): boolean => update === "apply";

/** Why the stored object cannot be the feature's, if it cannot. */
function obstacleTo({ ref, ownership, adopt, obstacle }: Desired): string | undefined {
  if (ownership?.is === "taken") return `${shortName(ref)} exists, and belongs to ${ownership.by}; rename one of them`;
  if (ownership?.is !== "unowned" || adopt === "always" || (adopt === "identical" && ownership.isIdentical))
    return obstacle;
  const fix = `${ownership.advice ?? "delete it"}${adopt ? `, or take it over with the annotation ${ADOPT.key}=always` : ""}`;
  return `${shortName(ref)} exists${adopt === "identical" ? " with other content" : ""}, and Pratique did not make it; ${fix}`;
}

/** Only to or from ExternalName can a cluster IP come or go in place. */
const changesHeadless = (live: Service, wanted: Service): boolean =>
  isHeadless(live) !== isHeadless(wanted) && [live, wanted].every(({ spec }) => spec?.type !== "ExternalName");

/** The one place where what should be is compared with what is. */
export function diff(desired: Desired, read: Read<KubeObject>, policy: Policy): Change {
  const { ref, object, ownership = { is: "ours" } } = desired;
  const live = read.is === "found" ? read.value : undefined;
  const change = (action: Change["action"], why?: string): Change => ({ desired, policy, live, action, why });

  if (read.is === "unknown") return change("unknown", `could not read ${shortName(ref)}: ${read.why}`);
  if (desired.isEdit) return change(!live || (desired.isCurrent ?? sameJson(live, object)) ? "none" : "update");
  if (!live) return change(object ? "create" : "none");
  if (!object && ownership.is !== "ours") return change("none");
  if (isTerminating(live))
    return change("wait", `${shortName(ref)} is still being deleted; if it stays, look at its finalizers`);
  if (!object) return change(policy.prune === false ? "keep" : "delete");

  const obstacle = obstacleTo(desired);
  if (obstacle !== undefined) return change("blocked", obstacle);
  if (desired.hold) return change("hold", desired.hold.why);
  if (policy.update === "never") return change("none");
  if (isOf(SERVICES, ref, live) && isOf(SERVICES, ref, object) && changesHeadless(live, object))
    return change("recreate");
  if (desired.isCurrent ?? (isApplied(policy) ? covers : sameJson)(live, object)) return change("none");
  return change(ownership.is === "ours" ? "update" : "adopt");
}

/**
 * Whether an update that is refused as invalid ends in making the object again. The refusal's wording is no guide: a
 * policy may call anything immutable, and deleting a claim or a database's object loses more than can be written back.
 */
export function isImmutable({ desired: { ref, object, initial, isEdit }, policy, live }: Change): boolean {
  // What is built on the stored object says nothing of how to make it anew.
  if (isEdit || !(initial ?? isApplied(policy))) return false;
  if (ref.resource === SECRETS && live?.type !== (object?.type ?? live?.type)) return true;
  return ref.resource === JOBS || ([SECRETS, CONFIG_MAPS].includes(ref.resource) && live?.immutable === true);
}
