import { hash } from "node:crypto";
import { ADOPT, valueOf } from "../../../api/annotation.ts";
import { canonicalJson } from "../../../api/json.ts";
import { isTerminating, type KubeObject } from "../../../api/object.ts";
import { project } from "../../../api/projection.ts";
import { JOBS } from "../../../api/resources.ts";
import { undoneAt } from "../../../api/rollback.ts";
import type { View } from "../../../api/view.ts";
import { diff } from "../../../apply/diff.ts";
import { isOwnApply } from "../../../apply/managed-fields.ts";
import { withOwner } from "../../../apply/ownership.ts";
import type { Change, Desired } from "../../../framework/plan.ts";
import { restarting } from "../../../framework/restart.ts";
import type { Rendered, Request } from "../request.ts";
import { policyFor } from "../resources.ts";
import { inventoryOf, isApplied, keyOf } from "./inventory.ts";
import { standingOf, type Comparison } from "./obstacle.ts";

/**
 * Stands for what was applied and how it was stored, so it changes when either the App or someone else changes those
 * fields. Comparing the two directly would not do: the API server and other webhooks rewrite values.
 */
export const digestOf = (applied: KubeObject, stored: KubeObject): string =>
  hash("sha256", canonicalJson([applied, project(stored, applied)])).slice(0, 16);

/** Whether `kubectl rollout undo` has written to a workload since Pratique last changed it. */
function isRolledBack(live: KubeObject): boolean {
  const [undone, applied] = [undoneAt(live), live.metadata.managedFields?.find(isOwnApply)?.time];
  return undone !== undefined && applied !== undefined && undone >= applied;
}

/** What goes with a write to a workload that exists. */
function rollingOut({ app, name, restart }: Request, object: KubeObject, live: KubeObject): Partial<Desired> {
  const message = `The rollback was reverted, since app/${name} has the pod template. To go back, apply the App's earlier spec`;
  if (isRolledBack(live))
    return { undoesRollback: true, event: { type: "Warning", reason: "RollbackReverted", message } };
  // Whoever changes the App itself is waiting for it.
  return restart && isApplied(app) ? restarting(object, restart, app) : {};
}

async function changeFor(comparison: Comparison, rendered: Rendered): Promise<Change> {
  const { view, request, inventory } = comparison;
  const { ref, path, origins, initialReplicas: replicas } = rendered;
  const policy = policyFor(ref.resource);
  const object = withOwner(request.app, rendered.object, policy);
  const scaled = replicas === undefined ? undefined : { ...object, spec: { replicas, ...(object.spec as object) } };
  const live = await view.get(ref);
  const desired: Desired = {
    ref,
    object,
    path,
    origins,
    initial: scaled,
    live,
    adopt: valueOf(ADOPT, request.app) ?? "never",
  };
  if (live.is === "found" && !isTerminating(live.value)) {
    Object.assign(desired, await standingOf(comparison, rendered, live.value));
    const { uid, digest } = inventory.get(keyOf(ref)) ?? {};
    await request.context.budget.yield();
    // A Job's name stands for its spec.
    desired.isCurrent =
      ref.resource === JOBS || (uid === live.value.metadata.uid && digest === digestOf(object, live.value));
    if (rendered === request.workload) Object.assign(desired, rollingOut(request, object, live.value));
  }
  return diff(desired, desired.live ?? live, policy);
}

/** Each rendered object with its owner, and how it compares with what is stored. */
export function compare(view: View, request: Request): Promise<Change[]> {
  const comparison = { view, request, inventory: inventoryOf(request.app) };
  return Promise.all(request.desired.map((rendered) => changeFor(comparison, rendered)));
}
