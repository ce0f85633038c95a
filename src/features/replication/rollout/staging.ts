import { valueOf } from "../../../api/annotation.ts";
import { sameJson, valueAt } from "../../../api/json.ts";
import { isLocal, type KubeObject } from "../../../api/object.ts";
import { valueIfFound } from "../../../api/read.ts";
import type { Settings } from "../../../api/settings.ts";
import { found, type Read } from "../../../api/view.ts";
import type { PlanInput } from "../../../framework/feature.ts";
import type { Desired } from "../../../framework/plan.ts";
import { shaping, type Intent } from "../intent.ts";
import { REPLICATIONS } from "../resources.ts";
import type { Spec } from "../spec.ts";
import {
  contentIn,
  contentOfIntent,
  lastGoodRef,
  revisionOf,
  secretWith,
  withShapingOf,
  type Content,
} from "./last-good.ts";
import { isBeingKept, resumed, type Setting } from "./machine.ts";
import type { Progress } from "./schema.ts";
import { APPROVE } from "./stages.ts";

/** A rollout as one plan sees it. */
export interface Staging extends Setting {
  progress: Progress;
  present: Intent;
  /** Absent if there is none, or it is lost. */
  lastGood?: Intent;
  /** Why the state is neither known nor advanced, so that every target stays as it is. */
  doubt?: string;
  /** What is kept, to compare with what should be. */
  content?: Content;
}

/** The CRD holds it to its schema. */
export const progressOf = (replication: KubeObject | undefined): Progress | undefined =>
  valueAt(replication?.status, "rollout") as Progress | undefined;

/** The spec that made the last good content, with all else as it is now. Nothing if that is for replicas of another name. */
async function lastGoodSpec(
  settings: Settings,
  spec: Spec,
  owner: KubeObject,
  content: Content,
): Promise<Spec | undefined> {
  const { specOfReplication } = await import("../replications/spec.ts");
  const earlier = specOfReplication(settings, spec.owner, withShapingOf(owner, content)).spec;
  return earlier && sameJson(earlier.replica, spec.replica) ? { ...earlier, asked: spec.asked } : undefined;
}

/** An edge that pulls can tell neither its stage nor a Secret's revision, so it waits until the hub says that all is done. */
function pulled(setting: Omit<Setting, "revision" | "kept">, intent: Intent): Staging {
  const { owner, source } = intent;
  const stored = progressOf(owner);
  const isCurrent =
    valueAt(owner.status, "observedGeneration") === owner.metadata.generation &&
    stored?.sourceVersion === source.metadata.resourceVersion;
  const { revision = "" } = stored ?? {};
  const doubt = isCurrent && stored?.phase === "Complete" ? undefined : "waits until the hub's rollout is complete";
  return {
    ...setting,
    revision,
    kept: revision,
    progress: { revision, phase: "Complete" },
    present: { ...intent, revision },
    doubt,
  };
}

/** Nothing unless the Replication has a rollout. */
export async function stagingOf(
  settings: Settings,
  input: PlanInput,
  intent: Intent | undefined,
): Promise<Staging | undefined> {
  const { ref, view, key, nextSlice } = input;
  if (!intent?.spec.rollout) return undefined;
  const { spec, owner } = intent;
  const common = { rollout: intent.spec.rollout, approve: valueOf(APPROVE, owner) };
  if (!isLocal(ref)) return pulled(common, intent);
  const read = await view.get(lastGoodRef(settings, ref));
  const content = read.is === "found" ? await contentIn(read.value) : undefined;
  const earlier = content && (await lastGoodSpec(settings, spec, owner, content));
  await nextSlice?.();
  const stored = progressOf(owner);
  const known = [stored?.revision, stored?.lastGood, common.approve?.split("/")[0]];
  const revision = revisionOf(key, intent, known);
  await nextSlice?.();
  const old = content && earlier && { ...intent, ...shaping(settings, earlier, content.source), isLastGood: true };
  const kept = old && revisionOf(key, { ...old, owner: withShapingOf(owner, content) }, known);
  const setting = { ...common, revision, kept };
  // Nothing can have been using replicas of a new name, so theirs is a first revision.
  const progress = resumed(content && !earlier ? undefined : stored, setting);
  const doubt = read.is === "unknown" ? `its last good content cannot be read: ${read.why}` : undefined;
  return {
    ...setting,
    progress,
    present: { ...intent, revision },
    lastGood: old && { ...old, revision: kept },
    doubt,
    content,
  };
}

/** All that the plan for a target takes from a rollout. */
export function inputsOf({ progress, kept, doubt }: Staging): unknown {
  const { revision, phase, stage, startTime, stageStartTime, baselines } = progress;
  return [revision, phase, stage, startTime, stageStartTime, baselines, kept, doubt];
}

/** Whether a Replication that has no staging is known to need no last good content either. */
export const hasNoRollout = ({ object }: PlanInput, spec: Spec | undefined): boolean =>
  !object || (spec !== undefined && !spec.rollout);

/** The write that is due to the last good content, if any. */
export async function keeping(
  settings: Settings,
  input: PlanInput,
  spec: Spec | undefined,
  staging: Staging | undefined,
): Promise<Desired[]> {
  if (input.ref.resource !== REPLICATIONS || !isLocal(input.ref)) return [];
  const ref = lastGoodRef(settings, input.ref);
  const live: Read<KubeObject> = await input.view.get(ref);
  if (!staging)
    return live.is === "found" && hasNoRollout(input, spec)
      ? [{ ref, object: undefined, live: found(live.value) }]
      : [];
  const { progress, present, content, doubt } = staging;
  const isGood = progress.phase === "Complete" || isBeingKept(progress);
  if (!isGood || doubt !== undefined || present.shapeFor(true).problems.length > 0) return [];
  const wanted = contentOfIntent(present);
  if (sameJson(wanted, content)) return [];
  const object = await secretWith(ref, input.ref, wanted, valueIfFound(live));
  return [{ ref, object, live, isCurrent: false }];
}
