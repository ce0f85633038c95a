import { CLAIMS, CRON_JOBS, DEPLOYMENTS, PODS, SERVICE_ACCOUNTS, shortName } from "../../../api/resources.ts";
import { isTerminating, hasEnded } from "../../../api/object.ts";
import { diff } from "../../../apply/diff.ts";
import type { Change } from "../../../framework/plan.ts";
import { OWNED_BY } from "../../../api/annotation.ts";
import { isRecord } from "../../../api/json.ts";
import { withLabels } from "../../../api/selector.ts";
import { found, getAll, type Found, type Unknown } from "../../../api/view.ts";
import { isOf } from "../../../api/types.ts";
import type { Owned } from "../crd.ts";
import { policyFor } from "../resources.ts";
import { isControlledBy, APP_LABEL } from "../ownership.ts";
import type { Request } from "../request.ts";
import { hasOnlyNewPods } from "../../../api/rollout.ts";
import { keyOf, type Inventory } from "./inventory.ts";

/** What becomes of an entry of the inventory that is no longer desired. */
export type Leftover = { entry: Owned } & (
  | { is: "prunable"; change: Change }
  /** It is a ServiceAccount whose deletion would void the tokens of pods. */
  | { is: "in use"; uid: string | undefined }
  | { is: "gone" }
  /** It is a claim, or the name is now someone else's. */
  | { is: "released" }
  | { is: "unknown"; why: string }
);

function runsAs(account: string, value: unknown): boolean {
  if (Array.isArray(value)) return value.some((item) => runsAs(account, item));
  return isRecord(value) && (value.serviceAccountName === account || runsAs(account, Object.values(value)));
}

/** Whether pods of an earlier spec may be running, or may yet be made. Which account those have is not on record. */
function hasOldPods({ desired: { ref }, live, action }: Change): boolean {
  if (isOf(DEPLOYMENTS, ref, live)) return action !== "none" || !hasOnlyNewPods(live);
  return isOf(CRON_JOBS, ref, live) && (action !== "none" || live.status?.active !== undefined);
}

/** Whether deleting a ServiceAccount would void the token of one of the App's pods. */
async function isAccountInUse(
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

async function fateOf(request: Request, changes: Change[], entry: Owned): Promise<Leftover> {
  const { kind, name } = entry;
  if (kind === CLAIMS) return { entry, is: "released" };
  if (entry.state === "deleted") return { entry, is: "gone" };
  const ref = { resource: kind, namespace: request.namespace, name };
  const read = await request.read(kind, name);
  if (read.is === "unknown") return { entry, is: "unknown", why: `could not read ${shortName(ref)}: ${read.why}` };
  if (read.is === "missing" || isTerminating(read.value)) return { entry, is: "gone" };
  const { uid } = read.value.metadata;
  // An entry has no UID if the controller stopped just after creating the object. The owner's UID proves it then.
  const isOurs = isControlledBy(request.app, read.value) && (entry.uid ?? uid) === uid;
  if (!isOurs) return { entry, is: "released" };
  const use = kind === SERVICE_ACCOUNTS ? await isAccountInUse(request, changes, name) : undefined;
  if (use?.is === "unknown")
    return { entry, is: "unknown", why: `could not look for pods that run as ${shortName(ref)}: ${use.why}` };
  if (use?.value) return { entry, is: "in use", uid };
  return { entry, is: "prunable", change: diff({ ref, object: undefined, live: read }, read, policyFor(kind)) };
}

export function leftoversOf(request: Request, changes: Change[], inventory: Inventory): Promise<Leftover[]> {
  const desired = new Set(request.desired.map(({ ref }) => keyOf(ref)));
  const entries = [...inventory.values()].filter((entry) => !desired.has(keyOf(entry)));
  return Promise.all(entries.map((entry) => fateOf(request, changes, entry)));
}
