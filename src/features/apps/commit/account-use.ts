import { OWNED_BY } from "../../../api/annotation.ts";
import { isRecord, valueAt } from "../../../api/json.ts";
import { DEPLOYMENTS, PODS } from "../../../api/resources.ts";
import { hasEnded } from "../../../api/object.ts";
import { withLabels } from "../../../api/selector.ts";
import { found, getAll, type Found, type Unknown } from "../../../api/view.ts";
import type { Change } from "../../../framework/plan.ts";
import { CRON_JOBS } from "../resources.ts";
import { APP_LABEL } from "../ownership.ts";
import type { Request } from "../request.ts";
import { hasOnlyNewPods } from "../rollout.ts";

function runsAs(account: string, value: unknown): boolean {
  if (Array.isArray(value)) return value.some((item) => runsAs(account, item));
  return isRecord(value) && (value.serviceAccountName === account || runsAs(account, Object.values(value)));
}

/** Whether pods of an earlier spec may be running, or may yet be made. Which account those have is not on record. */
function hasOldPods({ desired: { ref }, live, action }: Change): boolean {
  if (!live) return false;
  if (ref.resource === DEPLOYMENTS) return action !== "none" || !hasOnlyNewPods(live);
  return ref.resource === CRON_JOBS && (action !== "none" || valueAt(live.status, "active") !== undefined);
}

/** Whether deleting a ServiceAccount would void the token of one of the App's pods. */
export async function isAccountInUse(
  { name, namespace, setting }: Request,
  changes: Change[],
  account: string,
): Promise<Found<boolean> | Unknown> {
  if (changes.some((change) => runsAs(account, change.desired.object) || hasOldPods(change))) return found(true);
  // No status counts the pods of a workload that was pruned, or in most clusters those that are shutting down.
  for (const label of [APP_LABEL, OWNED_BY]) {
    const pods = await getAll(setting.view, { resource: PODS, namespace, labels: withLabels({ [label]: name }) });
    if (pods.is === "unknown") return pods;
    if (pods.value.some((pod) => !hasEnded(pod) && runsAs(account, pod.spec))) return found(true);
  }
  return found(false);
}
