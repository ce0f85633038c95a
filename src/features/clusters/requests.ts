// How a record takes up what is asked of the cluster: its spec, its annotations, and a renewal that is due.
import { valueOf } from "../../api/annotation.ts";
import { sameJson } from "../../api/json.ts";
import type { KubeObject } from "../../api/object.ts";
import { renewalTimeOf, renewBeforeOf } from "./certificates.ts";
import type { Liveness } from "./health.ts";
import { unrenewed } from "./maintenance.ts";
import { ABANDON_UPGRADE, RECONCILE, RETRY } from "./names.ts";
import { optionalStagesOf, type Recipe } from "./recipe.ts";
import type { ClusterRecord } from "./record.ts";
import type { Spec } from "./schema.ts";
import { isBuilt, isJoinedControl, namesOf, removedIn, type Current } from "./topology.ts";
import { hasStopped, planned, withoutSetback } from "./workflow.ts";

/** The annotations that act once for each new value. */
export type Requests = Pick<ClusterRecord, "retry" | "reconcile" | "abandonUpgrade">;

export const requestsOf = (object: KubeObject): Requests => ({
  retry: valueOf(RETRY, object),
  reconcile: valueOf(RECONCILE, object),
  abandonUpgrade: valueOf(ABANDON_UPGRADE, object),
});

/** What a plan rests on, besides the record and the spec. Whatever is absent stays as the record has it. */
export interface PlanInputs extends Requests {
  recipe?: Recipe;
  /** What a health check has found. */
  liveness?: Liveness;
  /** When the first certificate expires, and the time. */
  expiry?: number;
  now?: number;
}

/** A plan's steps follow from what there was when it was made, so this takes a new one. */
const replanning = (record: ClusterRecord, current: Current): ClusterRecord => ({
  ...record,
  current,
  workflow: undefined,
});

export const isNew = (value: string | undefined, seen: string | undefined): boolean =>
  value !== undefined && value !== seen;

export const retrying = (record: ClusterRecord, { retry }: Requests): ClusterRecord =>
  isNew(retry, record.retry) ? withoutSetback({ ...record, retry }) : record;

/** Removing the annotation takes the request back. */
function reconciling(record: ClusterRecord, { reconcile }: Requests): ClusterRecord {
  const { current } = record;
  if (reconcile === record.reconcile || (reconcile === undefined && !current?.reconciling)) return record;
  const next = { ...record, reconcile };
  return current ? replanning(next, { ...current, reconciling: reconcile === undefined ? undefined : true }) : next;
}

/** What there is, once an upgrade that its writer has abandoned is forgotten. The plan under way stays as it is. */
export function abandoning(record: ClusterRecord, { abandonUpgrade }: Requests): ClusterRecord {
  const { current } = record;
  if (abandonUpgrade === record.abandonUpgrade) return record;
  const applies = current?.upgrade !== undefined && current.upgrade === abandonUpgrade;
  return {
    ...record,
    abandonUpgrade,
    current: applies ? { ...current, upgrade: undefined, abandoned: abandonUpgrade } : current,
  };
}

const MAX_ONCE_REMOVED = 100;

function withOnceRemoved(current: Current, before: Spec, spec: Spec): Current {
  const kept = new Set(removedIn(spec));
  const names = [...new Set([...(current.onceRemoved ?? []), ...removedIn(before)])].filter((name) => !kept.has(name));
  return { ...current, onceRemoved: names.length > 0 ? names.slice(-MAX_ONCE_REMOVED) : undefined };
}

/** An edit gives a failed step its attempts back, and with another `renewBefore`, whether renewal is due is judged anew. */
function editing(record: ClusterRecord, spec: Spec): ClusterRecord {
  if (sameJson(record.spec, spec)) return record;
  const next = withoutSetback({
    ...record,
    spec,
    current: record.current && withOnceRemoved(record.current, record.spec, spec),
  });
  if (renewBeforeOf(next) === renewBeforeOf(record)) return next;
  const anew = { ...next, renewalBegan: undefined };
  return next.current?.renewing ? replanning(anew, { ...next.current, renewing: undefined, expired: undefined }) : anew;
}

function informed(record: ClusterRecord, { recipe, liveness }: PlanInputs): ClusterRecord {
  const stages = recipe ? optionalStagesOf(recipe) : record.facts?.stages;
  const known = Object.entries({ ...(liveness ?? record.facts), stages }).filter(([, value]) => value?.length);
  return { ...record, facts: known.length > 0 ? Object.fromEntries(known) : undefined };
}

/** When renewal is due, if it is not under way and the recipe can do it. */
export function renewalDueAt(record: ClusterRecord, expiry: number | undefined): number | undefined {
  const { current, facts } = record;
  const canRenew = isBuilt(current) && facts?.stages?.includes("renew") && unrenewed(current).length === 0;
  return canRenew && expiry !== undefined && !hasStopped(record) ? renewalTimeOf(record, expiry) : undefined;
}

function renewing(record: ClusterRecord, { expiry = Infinity, now = -Infinity }: PlanInputs): ClusterRecord {
  const { current, workflow } = record;
  if (!current || hasStopped(record)) return record;
  const expired = expiry <= now || undefined;
  if (unrenewed(current).length > 0)
    return expired && !current.expired ? replanning(record, { ...current, expired }) : record;
  // A plan under way may renew them itself, as an upgrade does.
  if ((workflow && !expired) || (renewalDueAt(record, expiry) ?? Infinity) > now) return record;
  const names = namesOf(current.nodes.filter(isJoinedControl));
  return replanning({ ...record, renewalBegan: now }, { ...current, renewing: names, expired });
}

/** The record once it has taken all that up. Its plan may no longer fit. */
export const takingUp = (record: ClusterRecord, spec: Spec, inputs: PlanInputs): ClusterRecord =>
  [abandoning, retrying, reconciling, informed, renewing].reduce(
    (next, take) => take(next, inputs),
    editing(record, spec),
  );

/** The same, with the plan that follows. */
export const accepting = (record: ClusterRecord, spec: Spec, inputs: PlanInputs = {}): Promise<ClusterRecord> =>
  planned(takingUp(record, spec, inputs), false);
