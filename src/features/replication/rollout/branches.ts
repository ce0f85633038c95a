import type { State } from "../../../api/health.ts";
import { resourceOf, shortName, WORKLOADS } from "../../../api/resources.ts";
import { count } from "../../../api/text.ts";
import type { Branch, BranchInput } from "../../../framework/feature.ts";
import type { Verdict } from "../verdict.ts";
import { placeOf } from "./report.ts";
import type { Holdup, Progress } from "./schema.ts";
import { OTHERS, type Rollout } from "./stages.ts";

/** Before the targets, which have no step. */
const FIRST_STEP = -100;

function standingOf(progress: Progress, { stages, manual }: Rollout, stage: string): [State, string] {
  const { phase, revision, lastGood, reason, healthySince, stageStartTime } = progress;
  const lead = progress.stage === undefined ? 1 : stages.indexOf(progress.stage) - stages.indexOf(stage);
  if (lead > 0)
    return phase === "Reverted" ? ["paused", `passed, and is back on ${lastGood ?? ""}`] : ["ready", `has ${revision}`];
  if (lead < 0) return ["paused", `not reached${manual.includes(stage) ? "; takes approval" : ""}`];
  const why = { Timeout: "timed out", KeyNeeded: "a key that is needed would go", NoTargets: "no target" }[
    reason ?? "Timeout"
  ];
  if (phase === "Halted") return ["error", `halted: ${why}`];
  if (phase === "Reverted") return ["error", `reverted to ${lastGood ?? ""}: ${why}`];
  if (phase === "AwaitingApproval") return ["paused", `waits for approval of ${revision}`];
  return [
    "updating",
    healthySince
      ? `healthy since ${healthySince}`
      : stageStartTime
        ? `got ${revision} at ${stageStartTime}`
        : "starting",
  ];
}

/** A workload is named only to a reader who may list its kind where it is. */
async function holdupsOf({ view }: BranchInput, { failed, waitingFor, holdups = 0 }: Progress): Promise<Branch[]> {
  const [listed, state]: [Holdup[], State] = failed ? [failed, "error"] : [waitingFor ?? [], "updating"];
  const each = listed.map(async (holdup): Promise<Branch[]> => {
    const [{ cluster, namespace, workload, message }, place] = [holdup, placeOf(holdup)];
    if (workload === undefined) return [{ name: place, state, message }];
    const [kind = "", name = ""] = workload.split("/");
    const resource = resourceOf({ apiVersion: "apps/v1", kind });
    const read = WORKLOADS.includes(resource) ? await view.list({ cluster, resource, namespace, name }) : undefined;
    return read?.is === "found" ? [{ name: `${shortName({ resource, name })} in ${place}`, state, message }] : [];
  });
  const shown = (await Promise.all(each)).flat();
  const rest = (n: number, name: string, message: string): Branch[] =>
    n > 0 ? [{ name, state, message, step: 1 }] : [];
  const [hidden, unlisted] = [listed.length - shown.length, holdups - listed.length];
  return [
    ...shown,
    ...rest(hidden, count(hidden, "workload"), "in namespaces that you cannot see"),
    ...rest(unlisted, `${unlisted} more`, ""),
  ];
}

/** The stages of a rollout by its stored state, for `pratique status`. `verdicts` are none for a reader who cannot see the targets. */
export async function stageBranches(
  input: BranchInput,
  rollout: Rollout,
  progress: Progress,
  verdicts: Verdict[],
): Promise<Branch[]> {
  const each = rollout.stages.map(async (stage, i): Promise<Branch[]> => {
    const targets = verdicts.filter(({ evidence }) => evidence?.stage === stage).length;
    const isPresent = stage === progress.stage;
    if (stage === OTHERS && targets === 0 && !isPresent) return [];
    const [state, message] = standingOf(progress, rollout, stage);
    const size = verdicts.length > 0 ? `; ${count(targets, "target")}` : "";
    const children = isPresent ? await holdupsOf(input, progress) : [];
    return [{ name: `stage ${stage}`, step: FIRST_STEP + i, state, message: message + size, children }];
  });
  return (await Promise.all(each)).flat();
}
