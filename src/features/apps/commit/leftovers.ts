import { OWNED_BY } from "../../../api/annotation.ts";
import { isRecord } from "../../../api/json.ts";
import { hasEnded, isTerminating } from "../../../api/object.ts";
import { isNotServed } from "../../../api/read.ts";
import { CRON_JOBS, JOBS, PODS, SERVICE_ACCOUNTS, shortName, WORKLOADS } from "../../../api/resources.ts";
import { hasOldPods } from "../../../api/rollout.ts";
import { withLabels } from "../../../api/selector.ts";
import { isOf, type Pod } from "../../../api/types.ts";
import { found, getAll, getEach, type Found, type Unknown } from "../../../api/view.ts";
import { listPods } from "../../../api/workload-pods.ts";
import { diff } from "../../../apply/diff.ts";
import type { Change } from "../../../framework/plan.ts";
import type { Owned } from "../crd.ts";
import { APP_LABEL, isControlledBy } from "../ownership.ts";
import type { Request } from "../request.ts";
import { APPS, policyFor } from "../resources.ts";
import { keyOf, type Inventory } from "./inventory.ts";
import { isAtWork } from "./jobs.ts";

/** What becomes of an entry of the inventory that is no longer desired. */
export type Leftover = { entry: Owned } & (
  | { is: "prunable"; change: Change }
  /** Running pods would lose their token, a service that they use, or the rest of their work. */
  | { is: "in use"; uid: string | undefined }
  | { is: "gone" }
  /** It is a claim or a Secret, or the name is now someone else's. */
  | { is: "released" }
  | { is: "unknown"; why: string }
);

function runsAs(account: string, value: unknown): boolean {
  if (Array.isArray(value)) return value.some((item) => runsAs(account, item));
  return isRecord(value) && (value.serviceAccountName === account || runsAs(account, Object.values(value)));
}

/** Whether pods of an earlier spec may be running, or may yet be made. What those need is not on record. */
function mayHaveOldPods({ desired: { ref }, live, action }: Change): boolean {
  if (live && WORKLOADS.includes(ref.resource)) return action !== "none" || hasOldPods(ref.resource, live);
  return isOf(CRON_JOBS, ref, live) && (action !== "none" || live.status?.active !== undefined);
}

/** All of the App's pods that have not ended. No status counts those of a workload that was pruned, or that are shutting down. */
async function livePods(
  { name, namespace, context: { view }, workload }: Request,
  changes: Change[],
): Promise<Found<Pod[]> | Unknown> {
  const stored = changes.find(({ desired }) => desired.ref === workload?.ref)?.live;
  const selected = stored ? await listPods(view, stored) : found([]);
  const lists = await Promise.all([
    selected.is === "found" ? getEach(view, { resource: PODS }, selected.value) : selected,
    ...[APP_LABEL, OWNED_BY].map((label) =>
      getAll(view, { resource: PODS, namespace, labels: withLabels({ [label]: name }) }),
    ),
  ]);
  const pods = lists.flatMap((list) => (list.is === "found" ? list.value : [])).filter((pod) => !hasEnded(pod));
  return lists.find((list) => list.is === "unknown") ?? found(pods);
}

async function isInUse(request: Request, changes: Change[], { kind, name }: Owned): Promise<Found<boolean> | Unknown> {
  if (kind === JOBS) return isAtWork(request, name);
  if (kind !== SERVICE_ACCOUNTS && kind !== APPS) return found(false);
  const isAccount = kind === SERVICE_ACCOUNTS;
  if (isAccount && changes.some(({ desired }) => runsAs(name, desired.object))) return found(true);
  if (request.context.isPreview) return found(false);
  if (changes.some(mayHaveOldPods)) return found(true);
  const pods = await livePods(request, changes);
  if (pods.is === "unknown") return pods;
  const isOld = (pod: Pod): boolean =>
    isTerminating(pod) || (!request.workload && APP_LABEL in (pod.metadata.labels ?? {}));
  return found(pods.value.some((pod) => (isAccount ? runsAs(name, pod.spec) : isOld(pod))));
}

async function fateOf(request: Request, changes: Change[], entry: Owned): Promise<Leftover> {
  const { kind, name } = entry;
  if (policyFor(kind).prune === false) return { entry, is: "released" };
  if (entry.state === "deleted") return { entry, is: "gone" };
  const ref = { resource: kind, namespace: request.namespace, name };
  const read = await request.read(kind, name);
  if (read.is === "unknown" && !isNotServed(read))
    return { entry, is: "unknown", why: `could not read ${shortName(ref)}: ${read.why}` };
  if (read.is !== "found" || isTerminating(read.value)) return { entry, is: "gone" };
  const { uid } = read.value.metadata;
  // An entry has no UID if the controller stopped just after creating the object. The owner's UID proves it then.
  const isOurs = isControlledBy(request.app, read.value) && (entry.uid ?? uid) === uid;
  if (!isOurs) return { entry, is: "released" };
  const use = await isInUse(request, changes, entry);
  if (use.is === "unknown")
    return { entry, is: "unknown", why: `could not look for pods that need ${shortName(ref)}: ${use.why}` };
  if (use.value) return { entry, is: "in use", uid };
  return { entry, is: "prunable", change: diff({ ref, object: undefined, live: read }, read, policyFor(kind)) };
}

export function leftoversOf(request: Request, changes: Change[], inventory: Inventory): Promise<Leftover[]> {
  const desired = new Set(request.desired.map(({ ref }) => keyOf(ref)));
  const entries = [...inventory.values()].filter((entry) => !desired.has(keyOf(entry)));
  return Promise.all(entries.map((entry) => fateOf(request, changes, entry)));
}
