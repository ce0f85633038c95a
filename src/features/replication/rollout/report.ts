import { anError, type Health } from "../../../api/health.ts";
import { sameJson } from "../../../api/json.ts";
import type { KubeObject, Ref } from "../../../api/object.ts";
import { shortName } from "../../../api/resources.ts";
import { count, firstFew, quote, shellWord } from "../../../api/text.ts";
import type { Event, Report } from "../../../framework/plan.ts";
import { GAUGES } from "../metrics.ts";
import { advanced, approvalFor, type Facts } from "./machine.ts";
import type { Holdup, Progress } from "./schema.ts";
import { APPROVE, titleOf } from "./stages.ts";
import { progressOf, type Staging } from "./staging.ts";

export const placeOf = ({ cluster = "its workloads", namespace }: Holdup): string =>
  namespace === undefined ? cluster : `${cluster}/${namespace}`;

const approveCommand = (ref: Ref, progress: Progress): string =>
  `kubectl annotate --overwrite ${shellWord(shortName(ref))} -n ${ref.namespace ?? ""} ${shellWord(`${APPROVE.key}=${approvalFor(progress)}`)}`;

/** Workloads are only counted here: this text reaches Events and alerts. */
function holdupsIn({ failed, waitingFor, holdups = 0 }: Progress): string {
  const [first] = failed ?? waitingFor ?? [];
  if (holdups === 1 && first && first.workload === undefined) return `${placeOf(first)} (${first.message})`;
  return (failed ?? waitingFor ?? []).every(({ workload }) => workload !== undefined)
    ? count(holdups, "workload")
    : `${holdups} workloads, replicas or clusters`;
}

function failureOf(progress: Progress, by: string): string {
  const { reason, stage = "" } = progress;
  if (reason === "NoTargets")
    return `no target with the label ${quote(`${by}=${stage}`)} has tried it; correct spec.rollout.order or the labels`;
  const more = "see status.rollout.failed";
  return reason === "KeyNeeded"
    ? `it removes a key that is needed by ${holdupsIn(progress)}; ${more}`
    : `it timed out waiting for ${holdupsIn(progress)}; ${more}`;
}

function healthOf(ref: Ref, progress: Progress, { rollout, kept }: Staging): Health[] {
  const { phase, revision, stage, lastGood, healthySince, holdups, timeOnly } = progress;
  const notes = [
    ...(timeOnly ? [`no restart was verified in ${firstFew(timeOnly, 3, "; and in ")}`] : []),
    ...(kept === undefined && lastGood !== undefined && stage !== undefined
      ? ["the last good content is lost, so other stages stay as they are, and nothing can be reverted"]
      : []),
  ];
  const says = (state: Health["state"], what: string, next = ""): Health[] => [
    { state, message: [`revision ${revision} ${what}`, ...notes, ...(next ? [next] : [])].join("; ") },
  ];
  if (phase === "Complete") return timeOnly ? says("ready", "is complete") : [];
  if (stage === undefined) return says("updating", "is being kept as the last good one");
  const [title, command] = [titleOf(stage), approveCommand(ref, progress)];
  if (phase === "AwaitingApproval")
    return says("paused", `waits for approval of ${title}`, `to give it, run: ${command}`);
  if (phase === "Halted")
    return says(
      "error",
      `is halted in ${title}: ${failureOf(progress, rollout.by)}`,
      `to go on all the same, run: ${command}`,
    );
  if (phase === "Reverted")
    return says(
      "error",
      `was reverted in ${title}: ${failureOf(progress, rollout.by)}`,
      `change the source or, to try again, run: ${command}`,
    );
  const doing = holdups
    ? `waits for ${holdupsIn(progress)}`
    : healthySince
      ? "is healthy, and must stay so"
      : "is starting";
  return says("updating", `is in ${title}, which ${doing}`);
}

/** Of the state that is stored. One that leads to another state of the Replication has its Event already. */
function eventsOf(ref: Ref, object: KubeObject, { revision, phase, stage, stageStartTime }: Progress): Event[] {
  if (phase !== "Progressing" || stage === undefined || stageStartTime === undefined) return [];
  const message = `Revision ${revision} went to ${titleOf(stage)} at ${stageStartTime}`;
  return [{ about: ref, object, type: "Normal", reason: "StageStarted", message }];
}

/** The rollout's next state, and what to say of it. */
export function rolloutReport(
  ref: Ref,
  staging: Staging,
  facts: Facts,
  now: Date,
): Report & { progress: Progress | undefined } {
  const { owner, source } = staging.present;
  const stored = progressOf(owner);
  if (staging.doubt !== undefined) return { progress: stored, conditions: [anError(staging.doubt)] };
  const progress = {
    ...advanced(staging.progress, staging, facts, now),
    sourceVersion: source.metadata.resourceVersion,
  };
  const [before, after] = [stored, progress].map(
    (one) =>
      one && { ...one, waitingFor: undefined, holdups: undefined, availablePods: undefined, sourceVersion: undefined },
  );
  const { phase, stage = "" } = progress;
  const labels = { source_namespace: ref.namespace ?? "", name: ref.name, phase, stage };
  return {
    progress,
    conditions: healthOf(ref, progress, staging),
    isUrgent: !sameJson(before, after),
    events: eventsOf(ref, owner, staging.progress),
    samples: phase === "Complete" ? [] : [{ metric: GAUGES.rollouts.name, labels, value: 1 }],
  };
}
