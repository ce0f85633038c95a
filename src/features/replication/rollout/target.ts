import { isReplica, REVISION, textOf } from "../../../api/annotation.ts";
import type { KubeObject, Labels } from "../../../api/object.ts";
import { UNDONE } from "../../../api/used-content.ts";
import type { View } from "../../../api/view.ts";
import { isSwitchedOff } from "../guard.ts";
import type { Intent } from "../intent.ts";
import type { Labelled } from "../orphan.ts";
import type { Syncing } from "../sync.ts";
import type { Verdict } from "../verdict.ts";
import { consumersOf } from "./consumers.ts";
import { evidenceFrom, type Evidence, type Observation } from "./evidence.ts";
import { isWatched, turnOf, type Replica } from "./machine.ts";
import { stageOf, titleOf } from "./stages.ts";
import type { Staging } from "./staging.ts";

export interface StagedTarget {
  place: Labelled;
  clusterLabels: Labels | undefined;
  stored: KubeObject | undefined;
  view: View;
  nextSlice: () => Promise<void>;
  originalOf: (intent: Intent) => Promise<Syncing["original"]>;
  sync(intent: Intent, original: Syncing["original"]): Promise<Verdict>;
}

const objectOf = (original: Syncing["original"] | undefined): KubeObject | undefined =>
  original && "object" in original ? original.object : undefined;

/** A target's replica or, where that has been deleted, what its workloads show that it had. */
async function replicaAt({ progress }: Staging, target: StagedTarget): Promise<Replica | undefined> {
  const { place, stored, view, nextSlice } = target;
  if (isReplica(stored)) return { revision: textOf(REVISION, stored), createdAt: stored?.metadata.creationTimestamp };
  if (stored || progress.startTime === undefined || progress.stage === undefined) return undefined;
  const read = await consumersOf(view, place.ref, nextSlice);
  const hadIt =
    read.is === "found" && read.value.some(({ entry }) => [progress.revision, UNDONE].includes(entry?.revision ?? ""));
  return hadIt ? { revision: progress.revision, createdAt: undefined } : undefined;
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
  let made: Promise<Syncing["original"]> | undefined;
  const presentOriginal = (): Promise<Syncing["original"]> => (made ??= target.originalOf(present));
  if (doubt !== undefined) return { place, outcome: "staged", why: doubt };
  // Nothing is written to it, and its workloads prove nothing.
  if (stored && isSwitchedOff(stored) && present.spec.allowsDetach)
    return target.sync(present, await presentOriginal());

  const stage = stageOf(rollout, target.clusterLabels, place.labels);
  const replica = await replicaAt(staging, target);
  const old = lastGood && progress.phase !== "Complete" ? await target.originalOf(lastGood) : undefined;
  // One that the last good content cannot give a replica, or that another object keeps from having one, is no newcomer.
  const isStuck = !replica && (stored !== undefined || !objectOf(old));
  const since = isStuck ? { revision: progress.lastGood, createdAt: new Date(0).toISOString() } : replica;
  const turn = turnOf(progress, rollout, stage, since);

  const isTried = turn === "present";
  const isNewcomer = progress.phase === "Progressing" && progress.stageStartTime !== undefined && !isTried;
  const observe = async (): Promise<Observation> => ({
    ...{ stage, stored, ref: place.ref, revision: (isTried ? present : lastGood)?.revision },
    consumers: await consumersOf(target.view, place.ref, target.nextSlice),
    lastGood: objectOf(old),
    present: objectOf(await presentOriginal()),
  });
  const evidence: Evidence =
    isWatched(progress, stage) && !isNewcomer ? { ...evidenceFrom(progress, await observe()), isTried } : { stage };

  const isBlind = evidence.holdups?.some(({ workload }) => workload === undefined) ?? false;
  const isSafe =
    !evidence.lacks?.length && !(isBlind && progress.phase === "Progressing" && replica?.revision !== present.revision);
  const isFirst = progress.lastGood === undefined && present.shapeFor(true).problems.length > 0;
  if ((isTried && isSafe) || isFirst) {
    const original = await presentOriginal();
    // A revision that cannot be made takes no key away.
    return { ...(await target.sync("problem" in original ? (lastGood ?? present) : present, original)), evidence };
  }
  const why = whyWaiting(staging, stage);
  if (turn !== "last good" || !lastGood || !old)
    return {
      place,
      outcome: "staged",
      why: stored ? `is left as it is; ${why}` : `has no replica yet; ${why}`,
      evidence,
    };
  const verdict = await target.sync(lastGood, old);
  return verdict.outcome === "in-sync"
    ? { ...verdict, outcome: "staged", why: `has the last good revision; ${why}`, evidence }
    : { ...verdict, evidence };
}
