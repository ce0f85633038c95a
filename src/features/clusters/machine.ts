import { sameJson } from "../../api/json.ts";
import type { Health } from "../../api/health.ts";
import type { Operation, Stage } from "./contract.ts";
import { forgetting, withNeverJoined } from "./hosts.ts";
import { digest } from "./names.ts";
import { stepsOf } from "./plan-id.ts";
import { changesMembers, quorumHold } from "./quorum.ts";
import type { ClusterRecord, Files, Run, SecretVersions, Workflow } from "./record.ts";
import { accepting, isNew, renewalDueAt, retrying, type PlanInputs } from "./requests.ts";
import type { Spec } from "./schema.ts";
import type { Step } from "./step.ts";
import { desiredOf, isBuilt } from "./topology.ts";
import { advanced, concluded, lossesIn, planned, type Result } from "./workflow.ts";

/** How the recorded run's Job stands. */
export type JobState =
  /** There is no Job, and no sign that there was one. */
  | { is: "absent" }
  /** The stage has not started. With `canCancel`, it is not about to either. */
  | { is: "waiting"; trouble?: string; canCancel: boolean; recheckAt?: number }
  | { is: "running" }
  /** Nothing of it runs any more. */
  | { is: "ended"; result: Result };

/** All that a decision rests on, besides the record. */
export interface Observed extends PlanInputs {
  now: number;
  id: string;
  uid?: string;
  /** What is asked for: a spec, or one of the two endings. Absent while the spec is unsafe. */
  desired?: Spec | "Destroy" | "Keep";
  isPaused?: boolean;
  approve?: string;
  /** A health check has yet to say which nodes are down. */
  isProbing?: boolean;
  secretVersions?: SecretVersions;
  credentials?: Files;
  /** What keeps any further step from starting, such as a missing recipe. */
  obstacles: Health[];
  /** Hosts among the nodes that are another cluster's. No stage may start while the record has them. */
  lostHosts?: string[];
  /** Another cluster has one of the hosts for now, or may. */
  isHostBusy?: boolean;
  job?: JobState;
}

export type Action =
  /** Store this record. Nothing else may be done until that has worked. */
  | { do: "record"; record: ClusterRecord; finished?: Operation; failed?: Stage }
  | { do: "launch"; run: Run }
  /** Delete the Job, whose stage has not started and is no longer wanted as it is. */
  | { do: "cancel" }
  /** Tidy up, and remove the finalizer. */
  | { do: "release" }
  | { do: "wait"; until?: number; why?: Health };

const WAIT: Action = { do: "wait" };
const recording = (record: ClusterRecord): Action => ({ do: "record", record });

export const awaitsApproval = (record: ClusterRecord, workflow: Workflow): boolean =>
  record.spec.approval === "Manual" && !workflow.approved && lossesIn(record, workflow).length > 0;

function isOvertaken(record: ClusterRecord, workflow: Workflow, run: Run, observed: Observed): boolean {
  const { desired, retry, reconcile, recipe, lostHosts } = observed;
  if (lostHosts?.length || isNew(retry, record.retry)) return true;
  if (typeof desired === "object" && isNew(reconcile, record.reconcile)) return true;
  if (recipe && !sameJson(recipe[run.step.stage], run.settings)) return true;
  if (desired === "Destroy") return workflow.operation !== "destroy";
  return desired !== undefined && !sameJson(desired, record.spec);
}

/** A stage that has started is never interrupted, except by its deadline. */
async function duringRun(record: ClusterRecord, workflow: Workflow, run: Run, observed: Observed): Promise<Action> {
  const { job } = observed;
  const noting = (news: Partial<Run>): Action => recording({ ...record, run: { ...run, ...news } });
  switch (job?.is) {
    case undefined:
      return WAIT;
    case "absent": {
      if (!observed.isPaused && !isOvertaken(record, workflow, run, observed))
        return observed.isHostBusy ? WAIT : { do: "launch", run };
      if (run.uid === observed.uid) return recording({ ...record, run: undefined });
      const result = { failure: "its Job was lost in a restore", started: true };
      return recording(await concluded(record, workflow, run, result, observed.now));
    }
    case "waiting":
      if (job.trouble !== undefined && job.trouble !== run.trouble) return noting({ trouble: job.trouble });
      if (!job.canCancel || !isOvertaken(record, workflow, run, observed)) return { do: "wait", until: job.recheckAt };
      return run.cancelled ? { do: "cancel" } : noting({ cancelled: true });
    case "running":
      return run.trouble === undefined && !run.cancelled ? WAIT : noting({ trouble: undefined, cancelled: undefined });
    case "ended": {
      const result = { ...job.result, started: job.result.started || run.uid !== observed.uid };
      const next = await concluded(record, workflow, run, result, observed.now);
      const failed = result.failure !== undefined || next.workflow?.setback ? run.step.stage : undefined;
      return { do: "record", record: next, failed, finished: next.workflow ? undefined : workflow.operation };
    }
  }
}

/** Has a step wait if it could cost etcd its quorum. Where no node is known to be down, that is left to the stage. */
function quorumWait(
  { spec, current, facts }: ClusterRecord,
  { from }: Workflow,
  step: Step,
  observed: Observed,
): Action | undefined {
  if (!isBuilt(current)) return undefined;
  if (observed.isProbing && changesMembers(step, current)) return WAIT;
  const { down } = facts ?? {};
  const why = down && quorumHold(step, current, desiredOf(spec, from).nodes, down);
  return why && { do: "wait", why };
}

async function beginning(record: ClusterRecord, workflow: Workflow, step: Step, observed: Observed): Promise<Action> {
  const settings = observed.recipe?.[step.stage];
  if (!settings || observed.obstacles.length > 0) return WAIT;
  const wait = quorumWait(record, workflow, step, observed);
  if (wait) return wait;
  if (settings.skip) {
    const next = await advanced(record, workflow, step);
    return { do: "record", record: next, finished: next.workflow ? undefined : workflow.operation };
  }
  const serial = record.serial + 1;
  const idempotencyKey = `${observed.id}-${workflow.id}-${workflow.done + 1}`;
  // The digest keeps a record from an old backup from adopting a Job that did other work under the same number.
  const job = `${observed.id}-${serial}-${step.stage}-${digest(idempotencyKey, 4)}`;
  const attempt = (workflow.setback?.attempt ?? 0) + 1;
  const { secretVersions, uid } = observed;
  const run = { job, idempotencyKey, attempt, step, settings, secretVersions, uid };
  return recording({ ...record, serial, run });
}

async function nextAction(record: ClusterRecord, observed: Observed): Promise<Action> {
  const { workflow, run } = record;
  const { desired, credentials, lostHosts = [] } = observed;
  if (workflow && run) return duringRun(record, workflow, run, observed);
  if (record.destroyed) return { do: "release" };
  if (lostHosts.length > 0)
    return recording(await planned(forgetting(record, lostHosts), workflow?.operation === "destroy"));
  if (desired === undefined) return WAIT;
  if (desired === "Keep" && record.current) {
    const kept = { ...record, workflow: undefined, credentials: {} };
    return sameJson(kept, record) ? { do: "release" } : recording(kept);
  }

  const isEnding = typeof desired === "string";
  let next = await (isEnding ? planned(retrying(record, observed), true) : accepting(record, desired, observed));
  if (credentials && !next.destroyed) next = { ...next, credentials };
  if (!sameJson(next, record)) return recording(next);

  const step = workflow && stepsOf(record, workflow)[workflow.done];
  if (!step || observed.isPaused) return WAIT;
  if (awaitsApproval(record, workflow)) {
    if (observed.approve !== workflow.id) return WAIT;
    return recording({ ...record, workflow: { ...workflow, approved: true } });
  }
  const until = workflow.setback ? workflow.setback.retryAt : 0;
  if (until === undefined || until > observed.now) return { do: "wait", until };
  return beginning(record, workflow, step, observed);
}

/** The one thing to do next. It has no memory but the record, so it says the same after any crash. */
export async function decide(record: ClusterRecord, observed: Observed): Promise<Action> {
  const action = await nextAction(record, observed);
  if (action.do === "record") return { ...action, record: withNeverJoined(record, action.record) };
  const due = action.do === "wait" && !action.until && renewalDueAt(record, observed.expiry);
  return due && due > observed.now ? { ...action, until: due } : action;
}
