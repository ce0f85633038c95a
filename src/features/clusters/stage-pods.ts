import { valueOf } from "../../api/annotation.ts";
import { storedHealth } from "../../api/health.ts";
import { valueAt } from "../../api/json.ts";
import { hasEnded, nameOf, type KubeObject, type Ref } from "../../api/object.ts";
import { compareText } from "../../api/text.ts";
import type { Pod } from "../../api/types.ts";
import { statusOf } from "./crds.ts";
import { hasStarted, JOB_NAME, stageIn } from "./job-state.ts";
import { APPROVE, idOf, KUBE_CLUSTERS } from "./names.ts";

// What can be told of a cluster's stages from its status and its pods, by someone who cannot read its record.

export interface StagePod {
  name: string;
  job: string;
  stage: string;
  /** A pod that is `abandoned` ended before its stage could start. */
  state: "waiting" | "abandoned" | "running" | "ended";
}

/** A plan has ended, failed, or waits for a person. */
const AT_REST = ["Ready", "Failed", "AwaitingApproval", "Paused"];

function stateOf(pod: Pod): StagePod["state"] {
  const isOver = hasEnded(pod) || stageIn(pod).terminated !== undefined;
  if (hasStarted(pod)) return isOver ? "ended" : "running";
  return isOver ? "abandoned" : "waiting";
}

/** The pods of a KubeCluster's stages, oldest first. Those from before it was made are another cluster's, unless it has adopted one. */
export function stagePodsOf(ref: Ref, object: KubeObject, pods: Pod[]): StagePod[] {
  const { job: present } = statusOf(object);
  return pods
    .map((pod) => {
      const { labels, creationTimestamp: created = "" } = pod.metadata;
      const job = labels?.[JOB_NAME] ?? "";
      const [, serial = "0", stage = job] = /^-(\d+)-(.+)-\w+$/.exec(job.slice(idOf(ref).length)) ?? [];
      return { name: nameOf(pod), job, stage, state: stateOf(pod), created, serial: Number(serial) };
    })
    .filter(({ job, created }) => job === present || created >= (object.metadata.creationTimestamp ?? ""))
    .sort((a, b) => compareText(a.created, b.created) || a.serial - b.serial);
}

export interface Progress {
  /** The Job of the attempt that is under way, or that failed last. */
  job?: string;
  /** That attempt is under way, though it may have no pod yet. */
  isRunning: boolean;
  hasBegun: boolean;
  /** No stage will start until someone does something. */
  isAtRest: boolean;
}

export function progressOf(object: KubeObject): Progress {
  const { job, phase, plan, steps = [] } = statusOf(object);
  const isCurrent = valueAt(object.status, "observedGeneration") === object.metadata.generation;
  const isApproved = phase === "AwaitingApproval" && valueOf(APPROVE, object) === plan;
  const isStopped = phase ? AT_REST.includes(phase) : storedHealth(KUBE_CLUSTERS, object).state === "error";
  return {
    job,
    isRunning: steps.some(({ state }) => state === "running"),
    hasBegun: phase !== undefined && phase !== "Pending",
    isAtRest: isCurrent && isStopped && !isApproved,
  };
}
