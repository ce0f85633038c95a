import { hash } from "node:crypto";
import { REVISION, textOf } from "../../../api/annotation.ts";
import { isLocal, refKey, type KubeObject, type Ref } from "../../../api/object.ts";
import { shortName } from "../../../api/resources.ts";
import { podsOf } from "../../../api/rollout.ts";
import { assumed } from "../../../api/used-content.ts";
import { isForbidden, type Found, type Unknown } from "../../../api/view.ts";
import { holdupBy, isStuck, isUp, lossTo, tries, type Consumer, type Step } from "./consumers.ts";
import type { Holdup, Progress } from "./schema.ts";

type Remark = Pick<Holdup, "workload" | "message">;

/** What one target tells a rollout. It has only `stage` unless that is watched. */
export interface Evidence {
  stage: string;
  /** Its replica is to have the revision that is being tried, so it holds up the stage unless it is in sync. */
  isTried?: boolean;
  /** Its replica's ID, if that may have been out of sync before the stage, and then holds up nothing. */
  excusable?: string;
  holdups?: Remark[];
  lacks?: Remark[];
  /** The IDs of what was broken before and still is, and of what has got well since. */
  excused?: string[];
  recovered?: string[];
  availablePods?: number;
  /** Whether a workload is watched that would show a fault. With `forbidden`, none in its cluster can be. */
  sees?: boolean | "forbidden";
}

/** One target in a stage that is watched. */
export interface Observation extends Step {
  stage: string;
  stored: KubeObject | undefined;
  consumers: Found<Consumer[]> | Unknown;
  /** The revision that its workloads should have by now. */
  revision: string | undefined;
}

/** By name, so that an object which is made again is still the same. */
const idOf = (ref: Ref): string => hash("sha256", refKey(ref)).slice(0, 8);

const idsIn = new WeakMap<Progress, Set<string>>();

function wasBroken(progress: Progress, ref: Ref): boolean {
  const ids = idsIn.get(progress) ?? new Set(progress.baselines?.flatMap(({ broken = [] }) => broken));
  idsIn.set(progress, ids);
  return ids.size > 0 && ids.has(idOf(ref));
}

/** Whether a stage is about to get its first unproven content, so that what is broken now is not the fault of any. */
const isUntouched = ({ phase, stageStartTime, baselines }: Progress, stage: string): boolean =>
  phase === "Progressing" && stageStartTime === undefined && !baselines?.some((one) => one.stage === stage);

const remarksOn = (consumers: Consumer[], say: (consumer: Consumer) => string | undefined): Remark[] =>
  consumers.flatMap((consumer) =>
    [say(consumer)].flatMap((message) => (message === undefined ? [] : { workload: shortName(consumer.ref), message })),
  );

/** What the workloads of a target say of the revision that it has or, in a stage that is about to start, is to get. */
export function evidenceFrom(progress: Progress, observation: Observation): Evidence {
  const { stage, ref, stored, consumers: read, revision, present } = observation;
  const isClean = isUntouched(progress, stage);
  const mayExcuse = (one: Ref): boolean => isClean || wasBroken(progress, one);
  const excusable = mayExcuse(ref) ? idOf(ref) : undefined;
  if (read.is === "unknown")
    return isForbidden(read.why) && !isLocal(ref)
      ? { stage, excusable, sees: "forbidden" }
      : { stage, excusable, holdups: [{ message: `its workloads cannot be read: ${read.why}` }] };
  const excused = new Set(read.value.filter((one) => mayExcuse(one.ref) && isStuck(one)));
  const counted = read.value.filter((one) => !excused.has(one));
  const isDue = progress.phase === "Progressing" && textOf(REVISION, stored) !== progress.revision;
  const inNeed = isDue ? read.value.filter((one) => !excused.has(one) || isUp(one)) : [];
  return {
    stage,
    excusable,
    lacks: present ? remarksOn(inNeed, (one) => lossTo(one, stored, present)) : [],
    holdups: remarksOn(counted, (one) => holdupBy(one, observation, revision)),
    excused: [...excused].map((one) => idOf(one.ref)),
    recovered: counted.filter((one) => wasBroken(progress, one.ref)).map((one) => idOf(one.ref)),
    availablePods: counted.reduce((sum, one) => sum + podsOf(one.ref.resource, one.object).available, 0),
    sees: counted.some((one) => one.entry?.revision !== assumed(progress.revision) && tries(one, observation)),
  };
}

/** A replica that should have the revision, and has not, holds up its stage. One that was out of sync before proves nothing. */
export function ofReplicaBehind(evidence: Evidence, why: string): Evidence {
  const { stage, excusable, isTried } = evidence;
  if (excusable !== undefined) return { stage, excused: [excusable] };
  return isTried ? { ...evidence, holdups: [{ message: why }] } : evidence;
}
