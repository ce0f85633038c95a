import { anError, type Health } from "../api/health.ts";
import { isLocal, isTerminating, refKey, type Ref } from "../api/object.ts";
import { shortName } from "../api/resources.ts";
import { count, quote } from "../api/text.ts";
import { MISSING } from "../api/view.ts";
import { FeatureFault } from "../framework/fault.ts";
import type { Feature, PlanInput } from "../framework/feature.ts";
import { isRead, type Change, type Desired, type Plan, type Policy } from "../framework/plan.ts";
import type { Report, TargetOutcomes } from "../framework/plan.ts";
import { diff, isApplied, isWrite } from "./diff.ts";
import { asChild, leftoversOf } from "./ownership.ts";
import { isReviewed } from "./permissions.ts";

export interface Planned {
  plan: Plan;
  changes: Change[];
}

function policyFor({ owns = [] }: Feature, owner: Ref, { ref, isEdit }: Desired): Policy {
  if (isEdit && refKey(ref) === refKey(owner)) return { update: "patch" };
  const owned = owns.find((one) => one.resource === ref.resource && (one.namespace ?? ref.namespace) === ref.namespace);
  if (!owned) throw new Error(`it desires ${ref.resource} in a place that is not in its \`owns\``);
  // To apply a whole stored object would be to own all of it.
  return isEdit && isApplied(owned) ? { ...owned, update: "patch" } : owned;
}

interface Options {
  /** Children that the plan does not name are deleted. */
  prunes?: boolean;
  /** Whether the rights of the object's writer have been checked, or are being. */
  isChecked: boolean;
}

async function planned(feature: Feature, input: PlanInput, options: Options): Promise<Planned | undefined> {
  const { ref, object, view } = input;
  const hasChildren = feature.owns && !feature.ownerOf;
  // The garbage collector sees to the children of what is deleted.
  if (hasChildren && (!object || isTerminating(object) || !isLocal(ref))) return undefined;
  const owner = hasChildren && object ? { feature, ref, object } : undefined;
  const plan = await feature.plan?.(input);
  const wanted = plan?.desired ?? [];
  if (!options.isChecked && isReviewed(feature) && wanted.some((desired) => desired.object)) {
    const why = `writers' rights are not checked in ${quote(ref.namespace ?? "")}, so nothing is written for it`;
    return { plan: { conditions: [anError(`${why}; use another namespace`)] }, changes: [] };
  }
  const leftovers = owner && options.prunes ? await leftoversOf(owner, view, wanted) : [];
  if (!plan && leftovers.length === 0) return undefined;
  const changes = [...wanted, ...leftovers].map(async (desired) => {
    const policy = policyFor(feature, ref, desired);
    const read = desired.live ?? (isRead(policy) ? await view.get(desired.ref) : MISSING);
    if (!owner || desired.isEdit) return diff(desired, read, policy);
    // A copy would not be the object that others name in `dependsOn`.
    const child = asChild(owner, desired, policy, read.is === "found" ? read.value : undefined);
    return diff(Object.assign(desired, child), read, policy);
  });
  return { plan: plan ?? {}, changes: await Promise.all(changes) };
}

/** The changes for desired objects that come with what is stored. */
export const changesTo = (feature: Feature, owner: Ref, all: Desired[]): Change[] =>
  all.map((desired) => diff(desired, desired.live ?? MISSING, policyFor(feature, owner, desired)));

/** A feature's plan for an object and the changes that it comes to, unless the object is none of its business. */
export const changesOf = (feature: Feature, input: PlanInput, options: Options): Promise<Planned | undefined> =>
  planned(feature, input, options).catch((cause: unknown) => {
    throw new FeatureFault(feature, cause);
  });

/** What is wrong with a change, or holds it up. */
export function troubleWith({ desired: { ref }, action, why, failure }: Change): Health[] {
  if (failure)
    return [anError(`could not ${action === "delete" ? "delete" : "write"} ${shortName(ref)}: ${failure.message}`)];
  if (why === undefined) return [];
  return [{ state: action === "wait" ? "updating" : action === "unknown" ? "pending" : "error", message: why }];
}

/** How things stand once the changes have been tried. */
export function reportOf({ plan, changes }: Planned, targets: TargetOutcomes): Report {
  if (plan.report) return plan.report(changes, targets);
  const conditions = [...(plan.conditions ?? []), ...changes.flatMap(troubleWith)];
  // The plan that follows a write has the news.
  const provisional = plan.provisional ?? (changes.some(isWrite) && !changes.some(({ failure }) => failure));
  if (conditions.length === 0 && plan.desired?.length)
    conditions.push({ state: "ready", message: `${count(plan.desired.length, "object")} up to date` });
  return { ...plan, conditions, provisional };
}
