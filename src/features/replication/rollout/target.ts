import { isReplica, REVISION, textOf } from "../../../api/annotation.ts";
import { isLocal, type KubeObject, type Labels } from "../../../api/object.ts";
import { shortName } from "../../../api/resources.ts";
import { timeOf } from "../../../api/time.ts";
import { isForbidden, type View } from "../../../api/view.ts";
import { isSwitchedOff } from "../guard.ts";
import type { Intent } from "../intent.ts";
import type { Labelled } from "../orphan.ts";
import type { Syncing } from "../sync.ts";
import type { Verdict } from "../verdict.ts";
import { consumersOf, holdupBy, idOf, isBroken, lossTo, type Consumer } from "./consumers.ts";
import { isWatched, turnOf } from "./machine.ts";
import type { Holdup, Progress } from "./schema.ts";
import { stageOf, titleOf } from "./stages.ts";
import type { Staging } from "./staging.ts";

type Remark = Pick<Holdup, "workload" | "message">;

/** What one target tells a rollout. It has only `stage` unless that is watched. */
export interface Evidence {
  stage: string;
  /** Its replica is to have the revision that is being tried, so it holds up the stage unless it is in sync. */
  isTried?: boolean;
  holdups?: Remark[];
  lacks?: Remark[];
  unavailable?: string[];
  /** Whether a workload that restarts is watched. With `forbidden`, none in its cluster can be. */
  sees?: boolean | "forbidden";
}

export interface StagedTarget {
  place: Labelled;
  clusterLabels: Labels | undefined;
  stored: KubeObject | undefined;
  view: View;
  nextSlice: () => Promise<void>;
  originalOf: (intent: Intent) => Promise<Syncing["original"]>;
  sync(intent: Intent, original: Syncing["original"]): Promise<Verdict>;
}

/** A workload that was broken before holds up nothing. If the stage has had unproven content, that is before the first of it. */
function isExcused({ phase, baselines, stageStartTime }: Progress, stage: string, consumer: Consumer): boolean {
  const baseline = baselines?.find((one) => one.stage === stage);
  const wasBroken = baseline?.unavailable?.includes(idOf(consumer)) ?? false;
  if (phase !== "Progressing") return wasBroken;
  if (stageStartTime === undefined) return isBroken(consumer) && (!baseline || wasBroken);
  return wasBroken || (timeOf(consumer.object.metadata.creationTimestamp) ?? 0) > (timeOf(stageStartTime) ?? 0);
}

const remarksOn = (consumers: Consumer[], say: (consumer: Consumer) => string | undefined): Remark[] =>
  consumers.flatMap((consumer) =>
    [say(consumer)].flatMap((message) => (message === undefined ? [] : { workload: shortName(consumer.ref), message })),
  );

/** What the workloads of a target say of the revision that it has or, in a stage that is about to start, is to get. */
async function observed(
  { progress, present }: Staging,
  target: StagedTarget,
  stage: string,
  revision: string | undefined,
): Promise<Evidence> {
  const { place, stored, view, nextSlice } = target;
  const read = await consumersOf(view, place.ref, nextSlice);
  if (read.is === "unknown")
    return isForbidden(read.why) && !isLocal(place.ref)
      ? { stage, sees: "forbidden" }
      : { stage, holdups: [{ message: `its workloads cannot be read: ${read.why}` }] };
  const excused = new Set(read.value.filter((consumer) => isExcused(progress, stage, consumer)));
  const counted = read.value.filter((consumer) => !excused.has(consumer));
  const isDue = progress.phase === "Progressing" && textOf(REVISION, stored) !== present.revision;
  const next = isDue && counted.length > 0 ? await target.originalOf(present) : undefined;
  return {
    stage,
    lacks: next && "object" in next ? remarksOn(counted, (consumer) => lossTo(consumer, stored, next.object)) : [],
    holdups: remarksOn(counted, (consumer) => holdupBy(consumer, revision)),
    unavailable: [...excused].map(idOf),
    sees: counted.some(({ entry, ref }) => entry !== undefined || ref.resource === place.ref.resource),
  };
}

function whyWaiting({ progress: { phase, stage: present }, rollout: { stages } }: Staging, stage: string): string {
  if (phase === "Reverted") return "the rollout was reverted";
  if (present === undefined || stages.indexOf(stage) < stages.indexOf(present))
    return "waits until the rollout is complete";
  return `waits for ${titleOf(stage)}`;
}

/** What to do about one target of a Replication that has a rollout. */
export async function stagedVerdict(staging: Staging, target: StagedTarget): Promise<Verdict> {
  const { progress, rollout, present, lastGood, doubt } = staging;
  const { place, stored } = target;
  const giving = async (intent: Intent): Promise<Verdict> => target.sync(intent, await target.originalOf(intent));
  if (doubt !== undefined) return { place, outcome: "staged", why: doubt };
  // Nothing is written to it, and its workloads prove nothing.
  if (stored && isSwitchedOff(stored) && present.spec.allowsDetach) return giving(present);

  const stage = stageOf(rollout, target.clusterLabels, place.labels);
  const replica = isReplica(stored) ? stored : undefined;
  const state = replica && { revision: textOf(REVISION, replica), createdAt: replica.metadata.creationTimestamp };
  const old = lastGood && progress.phase !== "Complete" ? await target.originalOf(lastGood) : undefined;
  // One that the last good content cannot give a replica, or that another object keeps from having one, is no newcomer.
  const isStuck = !replica && (stored !== undefined || !old || "problem" in old);
  const turn = turnOf(
    progress,
    rollout,
    stage,
    isStuck ? { revision: progress.lastGood, createdAt: new Date(0).toISOString() } : state,
  );

  const isTried = turn === "present";
  const isNewcomer = progress.phase === "Progressing" && progress.stageStartTime !== undefined && !isTried;
  const evidence: Evidence =
    isWatched(progress, stage) && !isNewcomer
      ? { ...(await observed(staging, target, stage, (isTried ? present : lastGood)?.revision)), isTried }
      : { stage };

  const isBlind = evidence.holdups?.some(({ workload }) => workload === undefined) ?? false;
  const isSafe =
    !evidence.lacks?.length && !(isBlind && progress.phase === "Progressing" && state?.revision !== present.revision);
  const isFirst = progress.lastGood === undefined && present.shapeFor(true).problems.length > 0;
  if ((isTried && isSafe) || isFirst) {
    const original = await target.originalOf(present);
    // A revision that cannot be made takes no key away.
    return { ...(await target.sync("problem" in original ? (lastGood ?? present) : present, original)), evidence };
  }
  const why = whyWaiting(staging, stage);
  if (turn !== "last good" || !lastGood || !old)
    return {
      place,
      outcome: "staged",
      why: replica ? `is left as it is; ${why}` : `has no replica yet; ${why}`,
      evidence,
    };
  const verdict = await target.sync(lastGood, old);
  return verdict.outcome === "in-sync"
    ? { ...verdict, outcome: "staged", why: `has the last good revision; ${why}`, evidence }
    : { ...verdict, evidence };
}
