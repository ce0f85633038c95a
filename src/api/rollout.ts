import type { V1DeploymentCondition } from "@kubernetes/client-node";
import type { Health } from "./health.ts";
import { valueAt } from "./json.ts";
import type { KubeObject } from "./object.ts";
import { DAEMON_SETS, DEPLOYMENTS } from "./resources.ts";
import { count, shellWord } from "./text.ts";
import { isOf, workloadSpec, type Deployment, type Json } from "./types.ts";

const isFailure = ({ type, status }: Json<V1DeploymentCondition>): boolean =>
  (type === "ReplicaFailure" && status === "True") || (type === "Progressing" && status === "False");

export const counted = ({ status }: KubeObject, field: string): number => Number(valueAt(status, field) ?? 0);

export const isObserved = (workload: KubeObject): boolean =>
  counted(workload, "observedGeneration") >= (workload.metadata.generation ?? 1);

function describePods(workload: KubeObject): string {
  const labels = Object.entries(workloadSpec(workload).selector?.matchLabels ?? {});
  const selector = labels.length > 0 ? ` -l ${shellWord(labels.map((pair) => pair.join("=")).join())}` : "";
  return `kubectl describe pods -n ${workload.metadata.namespace ?? ""}${selector}`;
}

export interface Rollout {
  condition: Health;
  pods: string;
}

/** By the rules of `kubectl rollout status`. */
function ofDeployment(deployment: Deployment): Rollout {
  const { spec, status } = deployment;
  const { replicas = 0, updatedReplicas: updated = 0, availableReplicas: available = 0 } = status ?? {};
  const wanted = spec?.replicas ?? 1;
  const says = (state: Health["state"], message: string): Rollout => ({
    condition: { state, message },
    pods: `${available}/${wanted}`,
  });
  if (!isObserved(deployment)) return says("updating", "the rollout is about to start");
  const failure = status?.conditions?.findLast(isFailure);
  if (failure?.type === "ReplicaFailure") return says("failing", String(failure.message));
  const isShort = available < Math.max(wanted, replicas);
  const advice = isShort ? `; to see why, run: ${describePods(deployment)}` : "";
  if (failure) return says("failing", String(failure.message).replace(/\.$/, "") + advice);
  if (updated < wanted) {
    const next = spec?.paused ? "; the Deployment is paused" : advice;
    return says("updating", `${updated} of ${count(wanted, "pod")} updated${next}`);
  }
  if (replicas > updated) {
    // Old pods that are not available are removed at once, so those that are short are new.
    const short = Math.min(replicas - available, updated);
    const cause = short > 0 ? `${count(short, "new pod")} not available, and ` : "";
    return says("updating", `${cause}${count(replicas - updated, "old pod")} still running${advice}`);
  }
  const message = `${available} of ${count(wanted, "pod")} available`;
  return available < wanted ? says("not ready", message + advice) : says("ready", message);
}

/** Where `kubectl rollout restart` writes. */
export const RESTARTED_AT = ["spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"];

export const isPaused = ({ spec }: KubeObject): boolean => valueAt(spec, "paused") === true;

/** That of a StatefulSet or a DaemonSet. */
export const strategyOf = ({ spec }: KubeObject): unknown => valueAt(spec, "updateStrategy", "type");

export function podsOf(resource: string, workload: KubeObject): Record<"wanted" | "updated" | "available", number> {
  const isDaemonSet = resource === DAEMON_SETS;
  return {
    wanted: isDaemonSet ? counted(workload, "desiredNumberScheduled") : (workloadSpec(workload).replicas ?? 1),
    updated: counted(workload, isDaemonSet ? "updatedNumberScheduled" : "updatedReplicas"),
    available: counted(workload, isDaemonSet ? "numberAvailable" : "availableReplicas"),
  };
}

/** How many pods have yet to get the present template. Those below a StatefulSet's partition are not meant to. */
export function outdatedPods(resource: string, workload: KubeObject): number {
  const { wanted, updated } = podsOf(resource, workload);
  const partition = Number(valueAt(workload.spec, "updateStrategy", "rollingUpdate", "partition") ?? 0);
  return Math.max(wanted - partition - updated, 0);
}

/** Whether pods of an earlier template may still be there. */
export const hasOldPods = (resource: string, workload: KubeObject): boolean =>
  !isObserved(workload) ||
  counted(workload, resource === DAEMON_SETS ? "currentNumberScheduled" : "replicas") >
    podsOf(resource, workload).updated;

/** A Deployment is by its own conditions, if it has a pod at all and no rollout has stalled. The others need all their pods. */
export function isAvailable(resource: string, workload: KubeObject): boolean {
  const { wanted, available } = podsOf(resource, workload);
  if (!isOf(DEPLOYMENTS, { resource }, workload))
    return counted(workload, "observedGeneration") > 0 && available >= wanted;
  const conditions = workload.status?.conditions ?? [];
  const isSaid = conditions.some(({ type, status }) => type === "Available" && status === "True");
  return isSaid && available >= Math.min(wanted, 1) && !conditions.some(isFailure);
}

/** How a workload of any of the three kinds stands, and its pods as `AVAILABLE/WANTED`. */
export function rolloutOf(resource: string, workload: KubeObject): Rollout {
  if (isOf(DEPLOYMENTS, { resource }, workload)) return ofDeployment(workload);
  const [{ wanted, updated, available }, outdated] = [podsOf(resource, workload), outdatedPods(resource, workload)];
  const says = (state: Health["state"], message: string): Rollout => ({
    condition: { state, message },
    pods: `${available}/${wanted}`,
  });
  if (!isObserved(workload)) return says("updating", "the rollout is about to start");
  const isManual = strategyOf(workload) === "OnDelete" && outdated > 0;
  const advice =
    available < wanted
      ? `; to see why, run: ${describePods(workload)}`
      : isManual
        ? "; the strategy is OnDelete, so delete the others"
        : "";
  if (outdated > 0) return says("updating", `${updated} of ${count(wanted, "pod")} updated${advice}`);
  return says(available < wanted ? "not ready" : "ready", `${available} of ${count(wanted, "pod")} available${advice}`);
}

/** Why a workload has not finished its rollout, or is not available. */
export function unfinished(resource: string, workload: KubeObject): string | undefined {
  const { state, message } = rolloutOf(resource, workload).condition;
  return state === "ready" || (state === "not ready" && isAvailable(resource, workload)) ? undefined : message;
}
