import type { V1ContainerState } from "@kubernetes/client-node";
import { atOnce } from "../../api/event-loop.ts";
import { isJobFinished, jobConditionOf } from "../../api/job.ts";
import type { StageResult } from "../../api/stage-result.ts";
import type { Job, Json, Pod } from "../../api/types.ts";
import { hasEnded, type KubeObject } from "../../api/object.ts";
import { clip, printable, quote, uncoloured } from "../../api/text.ts";
import type { JobState } from "./machine.ts";
import { readingOf } from "./output.ts";
import type { ClusterRecord, Files, Run } from "./record.ts";
import { paramsIn, redactingAll, withoutAddresses } from "./redact.ts";
import type { Result } from "./workflow.ts";

/** What the API server has of one run. The result must have been read last, so that it is no older than the rest. */
export interface Evidence {
  job?: Job;
  pods: Pod[];
  result?: StageResult;
  /** It must be given if the recipe has Secrets, which the record does not know. */
  said?: StageMessages | "withheld";
  /** Whole lines from the end of the log, while the stage runs. */
  log?: string;
}

export const STAGE_CONTAINER = "stage";
export const JOB_NAME = "batch.kubernetes.io/job-name";

export const stageIn = (pod: Pod | undefined): Json<V1ContainerState> =>
  pod?.status?.containerStatuses?.find(({ name }) => name === STAGE_CONTAINER)?.state ?? {};

export function hasStarted(pod: Pod | undefined): boolean {
  const { running, terminated } = stageIn(pod);
  return terminated?.reason !== "StartError" && Boolean(running ?? terminated?.startedAt);
}

/** Why a pod is getting nowhere. The kubelet's own words for a failed pull vary from one moment to the next. */
function troubleOf(pod: Pod | undefined): string | undefined {
  const { initContainerStatuses = [], containerStatuses = [], conditions } = pod?.status ?? {};
  for (const { name, image, state, restartCount } of [...initContainerStatuses, ...containerStatuses]) {
    const reason = state?.waiting?.reason ?? "";
    if (reason.includes("Image"))
      return `the image ${quote(image)} cannot be pulled; check it and imagePullSecrets in the recipe`;
    // The kubelet's message names the recipe's Secrets and their keys, and the runtime's can quote a variable.
    if (reason.startsWith("CreateContainer"))
      return "its container cannot be made, as when a Secret of the recipe is missing; the pod's Events say why";
    if (name !== STAGE_CONTAINER && restartCount > 0)
      return `its wrapper keeps restarting, as when it cannot reach the API server; see the log of container ${name}`;
  }
  const unplaced = conditions?.find(({ reason }) => reason === "Unschedulable");
  return unplaced && "no node can take its pod; the pod's Events say why";
}

/** The kubelet keeps this much of a log, cutting wherever that falls, perhaps through a secret. */
const KUBELET_LOG_BYTES = 2048;
const LOG_LINES = 20;

/** What a stage said, with secrets hidden. */
export interface StageMessages {
  message: string;
  log: string;
}

/** Works out what the stage said, hiding the recipe's Secrets too. It can be paused at each `yield`. */
export function* saidIn(record: ClusterRecord, evidence: Evidence, ofRecipe: Files[]): Generator<void, StageMessages> {
  const { pods, result } = evidence;
  const { read, declared } = readingOf(result);
  const whole = stageIn(pods[0]).terminated?.message ?? "";
  const texts = [
    clip(typeof read === "string" || read.outcome !== "failed" ? "" : (read.message ?? ""), 10_000),
    evidence.log ?? (Buffer.byteLength(whole) >= KUBELET_LOG_BYTES ? whole.replace(/^.*/, "") : whole),
  ];
  if (texts.join("") === "") return { message: "", log: "" };
  // A stage may echo its params. If only a right guess at a Secret came back hidden, their writer could spell it out.
  const guesses = ofRecipe.length > 0 ? paramsIn(record.spec) : [];
  const { nodes } = record.current ?? {};
  const given = [withoutAddresses(record.credentials, "known_hosts", nodes), ...ofRecipe];
  const secrets = withoutAddresses(record.secrets, "kubeconfig", nodes);
  const known = { given, secrets, declared: [...declared, ...guesses] };
  // Colours could split a secret.
  const [message = "", log = ""] = yield* redactingAll(texts.map(uncoloured), known);
  return { message: clip(message, 400), log: log.trim().split(/\r?\n/).slice(-LOG_LINES).map(printable).join("\n") };
}

function resultOf(record: ClusterRecord, run: Run, evidence: Evidence): Result {
  const { job, pods, result } = evidence;
  const [pod] = pods;
  const { read, salvaged } = readingOf(result);
  const output = typeof read === "string" ? undefined : read;
  const end = jobConditionOf(job, "Complete", "Failed");
  const { exitCode: code, reason } = stageIn(pod).terminated ?? {};
  const isLate = [end?.reason, pod?.status?.reason].includes("DeadlineExceeded");
  const exitedWell = code === 0 || end?.type === "Complete";
  // With the Job and its pod deleted, the stage's own word is all that there is.
  if (output?.outcome === "succeeded" && (exitedWell || (!job && !pod)))
    return { started: true, output, observed: output };

  const words = evidence.said ?? atOnce(saidIn(record, evidence, []));
  const isWithheld = words === "withheld";
  const log = (!isWithheld && words.log) || undefined;
  const withheld = `its message and log are withheld, since a Secret of the recipe may have changed while it ran; an administrator can read the log of Job ${run.job}`;
  const cannotRun = reason === "StartError";
  const hasWritten = result?.output !== undefined || result?.problem !== undefined;
  const wasSeenStuck = run.trouble !== undefined && (pod !== undefined || run.cancelled === true);
  const wasStuck = wasSeenStuck || (result !== undefined && result.began === undefined);
  if (!hasWritten && !hasStarted(pod) && (cannotRun || wasStuck)) {
    const why = cannotRun
      ? "its command cannot be run; check it in the recipe"
      : (run.trouble ?? "its pod did not start in time; see its Events, and the recipe's volumes");
    return { failure: why, started: false, log };
  }

  const exited = !isLate && code !== undefined && code < 128;
  const how = isLate
    ? `it did not finish in ${run.settings.timeout}`
    : reason === "OOMKilled"
      ? "it ran out of memory"
      : code !== undefined
        ? `it exited with code ${code}`
        : !exitedWell && "its pod was deleted";
  const said = isWithheld ? undefined : words.message;
  const parts = said && exited ? [said] : [how, typeof read === "string" ? read : said, isWithheld && withheld];
  return {
    failure: parts.filter(Boolean).join(", and ") || "it reported a failure",
    permanent: output?.outcome === "failed" && output.permanent,
    log,
    started: true,
    output: output ?? salvaged,
    observed: exited ? output : undefined,
  };
}

/** A Job that has no pod by now is having it refused, by a quota or for want of its service account. */
const POD_DUE_MS = 30_000;

/** A run has ended only when no pod of it can still be at work. */
export const hasRunEnded = ({ job, pods, result }: Evidence): boolean =>
  pods.every(hasEnded) && (job ? isJobFinished(job) : result?.began !== undefined);

/** How a run stands. */
export function jobStateOf(record: ClusterRecord, run: Run, evidence: Evidence, now: number): JobState {
  const { job, pods, result } = evidence;
  const began = result?.began !== undefined;
  const live = pods.find((pod) => !hasEnded(pod));
  if (!live && !job && !began) return { is: "absent" };
  if (hasRunEnded(evidence)) return { is: "ended", result: resultOf(record, run, evidence) };
  if (pods.some(hasStarted)) return { is: "running" };
  if (job && pods.length === 0 && !began) {
    const dueAt = Date.parse(job.metadata.creationTimestamp ?? "") + POD_DUE_MS;
    if (now < dueAt) return { is: "waiting", canCancel: true, recheckAt: dueAt };
    return { is: "waiting", canCancel: true, trouble: `Job ${run.job} gets no pod; its Events say why` };
  }
  const trouble = troubleOf(live);
  return { is: "waiting", trouble, canCancel: job !== undefined && (!began || trouble !== undefined) };
}

export const belongsToJob = (pod: KubeObject, job: string): boolean => pod.metadata.labels?.[JOB_NAME] === job;
