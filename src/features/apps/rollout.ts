import type { V1DeploymentCondition } from "@kubernetes/client-node";
import type { Health } from "../../api/health.ts";
import { count, shellWord } from "../../api/text.ts";
import { workloadSpec, type Deployment, type Json } from "../../api/types.ts";

const isFailure = ({ type, status }: Json<V1DeploymentCondition>): boolean =>
  (type === "ReplicaFailure" && status === "True") || (type === "Progressing" && status === "False");

const isObserved = ({ metadata, status }: Deployment): boolean =>
  (status?.observedGeneration ?? 0) >= (metadata.generation ?? 1);

/** Pods that are shutting down count too, where the cluster reports them. */
export function hasOnlyNewPods(deployment: Deployment): boolean {
  const { replicas = 0, terminatingReplicas = 0, updatedReplicas = 0 } = deployment.status ?? {};
  return isObserved(deployment) && replicas + terminatingReplicas <= updatedReplicas;
}

function describePods(deployment: Deployment): string {
  const labels = Object.entries(workloadSpec(deployment).selector?.matchLabels ?? {});
  const selector = labels.length > 0 ? ` -l ${shellWord(labels.map((pair) => pair.join("=")).join())}` : "";
  return `kubectl describe pods -n ${deployment.metadata.namespace ?? ""}${selector}`;
}

/** How a Deployment stands, by the rules of `kubectl rollout status`, and its pods as `AVAILABLE/WANTED`. */
export function rolloutOf(deployment: Deployment): { condition: Health; pods: string } {
  const { spec, status } = deployment;
  const { replicas = 0, updatedReplicas: updated = 0, availableReplicas: available = 0 } = status ?? {};
  const wanted = spec?.replicas ?? 1;
  const says = (state: Health["state"], message: string): ReturnType<typeof rolloutOf> => ({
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
  if (replicas > updated) return says("updating", `${count(replicas - updated, "old pod")} still running${advice}`);
  const message = `${available} of ${count(wanted, "pod")} available`;
  return available < wanted ? says("not ready", message + advice) : says("ready", message);
}
