import { hash } from "node:crypto";
import { timeOf } from "../../../api/time.ts";
import type { Holdup, Progress } from "./schema.ts";
import { OTHERS, type Rollout } from "./stages.ts";

// The rules of a rollout. Replicas are written only by a state that is stored, so a new leader takes up where the last
// one stopped, and never finds a stage ahead of what the status says.

/** How many holdups and broken workloads a status lists. Workloads past the limit count as if they had been available. */
const [MAX_LISTED, MAX_BROKEN] = [20, 2000];

export interface Setting {
  rollout: Rollout;
  /** Of the source as it is now. */
  revision: string;
  /** The revision of the last good content, if that is at hand. */
  kept: string | undefined;
  /** The annotation. */
  approve: string | undefined;
}

/** What the targets have to say. All but `populated` is about the stages that are watched. */
export interface Facts {
  /** The stages that have a target, or may have in a cluster that cannot be read. */
  populated: ReadonlySet<string>;
  holdups: Holdup[];
  /** Workloads that need a key which the revision takes away. */
  lacks: Holdup[];
  /** The IDs of the workloads and replicas that were broken before and still are, and of those that are no longer. */
  excused: string[];
  recovered: ReadonlySet<string>;
  availablePods: number;
  /** Whether some replica of the stage has the revision. */
  isTried: boolean;
  /** Whether some workload would show a fault. */
  sees: boolean;
  /** Where nothing is watched that would show a fault. */
  timeOnly: string[];
}

const stagesHashOf = ({ by, stages }: Rollout): string => hash("sha256", [by, ...stages].join()).slice(0, 8);

/** Every stage has passed, or none has to. It is complete once its content is the last good. */
export const isBeingKept = ({ phase, stage }: Progress): boolean => phase === "Progressing" && stage === undefined;

/** What outlasts a stage. */
const carried = ({ revision, lastGood, startTime, approval, baselines, stagesHash, timeOnly }: Progress): Progress => ({
  ...{ revision, lastGood, startTime, approval, baselines, stagesHash, timeOnly },
  phase: "Progressing",
});

function entering(progress: Progress, { manual }: Rollout, stage: string | undefined): Progress {
  const isManual = stage !== undefined && manual.includes(stage);
  return { ...carried(progress), stage, phase: isManual ? "AwaitingApproval" : "Progressing" };
}

/** What a new start inherits. A stage that has passed is in order, unless it is on its way back to the last good content. */
function baselinesFor({ phase, baselines }: Progress, { stages }: Rollout): Progress["baselines"] {
  const isGoingBack = phase === "Reverted" || phase === "Complete";
  const open = baselines?.filter(({ hasPassed }) => isGoingBack || !hasPassed);
  // One that has been renamed has had unproven content all the same.
  return open?.map(({ stage, broken, isWatched }) => ({
    stage: stages.includes(stage) ? stage : (stages[0] ?? OTHERS),
    broken,
    isWatched,
  }));
}

/** The stored state, brought up to date with the source, the spec and the last good content. It starts no stage. */
export function resumed(stored: Progress | undefined, { rollout, revision, kept, approve }: Setting): Progress {
  const baselines = stored && baselinesFor(stored, rollout);
  const lastGood = kept ?? stored?.lastGood;
  const approval = stored?.approval === approve ? approve : undefined;
  const fresh: Progress = { revision, lastGood, approval, baselines, phase: "Progressing" };
  const same = stored?.revision === revision ? { ...stored, lastGood, approval } : undefined;
  if (kept === revision)
    return {
      ...fresh,
      phase: "Complete",
      timeOnly: same?.timeOnly,
      baselines: same && isBeingKept(same) ? undefined : stored?.baselines,
      waitingSince: same?.waitingSince,
    };
  if (lastGood === undefined || lastGood === revision || same?.phase === "Complete") return fresh;
  const stagesHash = stagesHashOf(rollout);
  return same?.stagesHash === stagesHash ? same : entering({ ...fresh, stagesHash }, rollout, rollout.stages[0]);
}

/** Whether an annotation would let a rollout go on that waits at its present stage. Each value does that once. */
export const approves = (approve: string | undefined, { revision, stage = "", approval }: Progress): boolean =>
  approve !== approval && [revision, `${revision}/${stage}`].includes(approve ?? "");

/** A value that would. */
export const approvalFor = ({ revision, stage = "", approval }: Progress): string =>
  approval === revision ? `${revision}/${stage}` : revision;

const hasTargetsFrom = ({ stages }: Rollout, { populated }: Facts, stage: string | undefined): boolean =>
  stage !== undefined && stages.slice(stages.indexOf(stage)).some((one) => populated.has(one));

/** Goes on to a stage, unless neither it nor any after it has a target. An approval that is there already counts. */
function reaching(
  progress: Progress,
  { rollout, approve }: Setting,
  facts: Facts,
  stage: string | undefined,
): Progress {
  const next = entering(progress, rollout, hasTargetsFrom(rollout, facts, stage) ? stage : undefined);
  const isApproved = next.phase === "AwaitingApproval" && approves(approve, next);
  return isApproved ? { ...next, phase: "Progressing", approval: approve } : next;
}

const passing = (progress: Progress, setting: Setting, facts: Facts): Progress => {
  const { stages } = setting.rollout;
  return reaching(progress, setting, facts, stages[stages.indexOf(progress.stage ?? "") + 1]);
};

/** An empty stage says nothing against the content, so it is never reverted. */
const mayRevert = ({ reason }: Progress, { rollout, kept }: Setting): boolean =>
  rollout.reverts && kept !== undefined && reason !== "NoTargets";

/** An approval that was given before the failure must not carry the rollout past it. */
function failing(progress: Progress, setting: Setting, reason: Progress["reason"], holdups: Holdup[]): Progress {
  const { stage, stageStartTime } = progress;
  const failed = holdups.length > 0 ? { failed: holdups.slice(0, MAX_LISTED), holdups: holdups.length } : {};
  const next = { ...carried(progress), stage, stageStartTime, reason, ...failed, approval: setting.approve };
  return { ...next, phase: mayRevert(next, setting) ? "Reverted" : "Halted" };
}

const hadWorkloads = ({ baselines, stage }: Progress): boolean =>
  baselines?.some((one) => one.isWatched && one.stage === stage) ?? false;

function starting(progress: Progress, stage: string, { excused, sees }: Facts, time: string): Progress {
  const others = progress.baselines?.filter((baseline) => baseline.stage !== stage) ?? [];
  const broken = excused.length > 0 ? excused.slice(0, MAX_BROKEN) : undefined;
  return {
    ...progress,
    baselines: [...others, { stage, broken, isWatched: sees || hadWorkloads(progress) || undefined }],
    ...{ startTime: progress.startTime ?? time, stageStartTime: time, waitingSince: time },
  };
}

/** When the stage passes if it stays healthy, or fails if it is not. One that was healthy once gets its `wait` on top. */
export function dueAt(progress: Progress, { waitMs, timeoutMs }: Rollout): number {
  const { healthySince, holdups, waitingSince, wasHealthy } = progress;
  if (healthySince !== undefined && !holdups) return (timeOf(healthySince) ?? 0) + waitMs;
  return (timeOf(waitingSince) ?? Infinity) + timeoutMs + (wasHealthy ? waitMs : 0);
}

/** To delete a failing workload, or scale it to zero, must not pass the stage. */
const NONE_LEFT: Holdup = { message: "none is left that would restart for it" };

/** An autoscaler's new pods take a while to be ready, and it may add some more often than a stage's `wait`. */
const isOnlyScaling = ({ availablePods = Infinity }: Progress, facts: Facts): boolean =>
  facts.availablePods >= availablePods && facts.holdups.every(({ workload }) => workload !== undefined);

/** A workload that has got well has no excuse when it breaks again. */
const withoutRecovered = ({ baselines }: Progress, { recovered }: Facts): Progress["baselines"] =>
  baselines?.map((one) => ({ ...one, broken: one.broken?.filter((id) => !recovered.has(id)) }));

function watching(progress: Progress, setting: Setting, facts: Facts, now: Date): Progress {
  const isDeserted = hadWorkloads(progress) && facts.isTried && !facts.sees && facts.holdups.length === 0;
  const holdups = isDeserted ? [NONE_LEFT] : facts.holdups;
  const isHealthy = holdups.length === 0 && facts.isTried;
  const timeOnly = [...new Set([...(progress.timeOnly ?? []), ...(isHealthy ? facts.timeOnly : [])])];
  const health = isHealthy
    ? { healthySince: progress.healthySince ?? now.toISOString(), wasHealthy: true, availablePods: facts.availablePods }
    : facts.holdups.length > 0 && isOnlyScaling(progress, facts)
      ? {}
      : { healthySince: undefined, availablePods: undefined };
  const next: Progress = {
    ...progress,
    ...health,
    baselines: withoutRecovered(progress, facts),
    waitingSince: progress.waitingSince ?? now.toISOString(),
    waitingFor: holdups.length > 0 ? holdups.slice(0, MAX_LISTED) : undefined,
    holdups: holdups.length || undefined,
    timeOnly: timeOnly.length > 0 ? timeOnly.slice(0, MAX_LISTED) : undefined,
  };
  if (dueAt(next, setting.rollout) > now.getTime()) return next;
  if (!isHealthy) return failing(next, setting, holdups.length > 0 ? "Timeout" : "NoTargets", holdups);
  const baselines = next.baselines?.map((one) => (one.stage === next.stage ? { ...one, hasPassed: true } : one));
  return passing({ ...next, baselines }, setting, facts);
}

/**
 * What unproven content has broken is not excused in the next rollout, so its stage is remembered until it has recovered.
 * What is still broken after a timeout on the last good content has another cause.
 */
function recovering(progress: Progress, { rollout }: Setting, { holdups, sees }: Facts, now: Date): Progress {
  const isWell = holdups.length === 0 && (sees || !progress.baselines?.some(({ isWatched }) => isWatched));
  const next = { ...progress, waitingSince: progress.waitingSince ?? now.toISOString() };
  const isOver = !progress.baselines || isWell || dueAt(next, rollout) <= now.getTime();
  return isOver ? { ...progress, baselines: undefined, waitingSince: undefined } : next;
}

/** The next state, from one that has been `resumed`. */
export function advanced(progress: Progress, setting: Setting, facts: Facts, now: Date): Progress {
  const { rollout, approve } = setting;
  const { phase, stage, reason, stageStartTime } = progress;
  if (phase === "Complete") return recovering(progress, setting, facts, now);
  if (stage === undefined) return progress;
  const approved = approves(approve, progress) ? { ...progress, approval: approve } : undefined;
  if (phase === "Reverted")
    return approved
      ? entering(
          { ...approved, startTime: undefined, baselines: baselinesFor(progress, rollout) },
          rollout,
          rollout.stages[0],
        )
      : recovering(progress, setting, facts, now);
  if (phase === "AwaitingApproval") return reaching(progress, setting, facts, stage);
  if (phase === "Halted") {
    if (approved) return passing(approved, setting, facts);
    if (mayRevert(progress, setting)) return { ...progress, phase: "Reverted" };
    return reason === "NoTargets" && facts.populated.has(stage) ? { ...carried(progress), stage } : progress;
  }
  if (facts.lacks.length > 0) return failing(progress, setting, "KeyNeeded", facts.lacks);
  if (stageStartTime !== undefined) return watching(progress, setting, facts, now);
  if (facts.populated.has(stage)) return starting(progress, stage, facts, now.toISOString());
  // To pass over it would let a misspelt stage send a change straight to the next.
  return hasTargetsFrom(rollout, facts, stage) ? failing(progress, setting, "NoTargets", []) : carried(progress);
}

/** The state while nothing is written, as when the source is missing. A stage gets its full time again afterwards. */
export const suspended = (stored: Progress): Progress => ({
  ...stored,
  ...{ waitingSince: undefined, healthySince: undefined, wasHealthy: undefined, sourceVersion: undefined },
  ...(stored.waitingFor && { waitingFor: undefined, holdups: undefined }),
});

/** What a replica is, as far as its turn depends on that. */
export interface Replica {
  revision: string | undefined;
  createdAt: string | undefined;
}

/** What a target is to have: the present revision, the last good one, or whatever it has. */
export function turnOf(
  progress: Progress,
  { stages }: Rollout,
  stage: string,
  replica: Replica | undefined,
): "present" | "last good" | "as is" {
  const { phase, revision, startTime, stageStartTime } = progress;
  if (phase === "Complete") return "present";
  if (progress.stage === undefined) return "as is";
  const lead = stages.indexOf(progress.stage) - stages.indexOf(stage);
  if (phase === "Reverted" || lead < 0) return "last good";
  // The stage is about to start, so to go back to the last good content first would restart its workloads twice.
  if (lead === 0 && phase === "Progressing" && stageStartTime === undefined)
    return replica && replica.revision !== progress.lastGood ? "as is" : "last good";
  if (replica?.revision === revision && (lead > 0 || stageStartTime !== undefined)) return "present";
  if (lead === 0 && phase !== "Progressing") return "last good";
  // A target that has appeared since has no workloads that were known to be healthy.
  const wasThere =
    (timeOf(replica?.createdAt) ?? Infinity) <= (timeOf(lead > 0 ? startTime : stageStartTime) ?? Infinity);
  return replica && wasThere ? "present" : "last good";
}

/** Whether the workloads of a stage have a say in what comes next. */
export const isWatched = ({ phase, stage: present, baselines }: Progress, stage: string): boolean =>
  phase === "Progressing"
    ? stage === present
    : (phase === "Complete" || phase === "Reverted") && (baselines ?? []).some((baseline) => baseline.stage === stage);
