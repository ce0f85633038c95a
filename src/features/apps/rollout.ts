import { isRecord, valueAt } from "../../api/json.ts";
import type { Labels, KubeObject } from "../../api/object.ts";
import type { Health } from "../../api/health.ts";
import { count, shellWord } from "../../api/text.ts";

const isFailure = ({ type, status }: Record<string, unknown>): boolean =>
  (type === "ReplicaFailure" && status === "True") || (type === "Progressing" && status === "False");

const countIn = (status: unknown, field: string): number => Number(valueAt(status, field) ?? 0);

const isObserved = ({ metadata, status }: KubeObject): boolean =>
  countIn(status, "observedGeneration") >= (metadata.generation ?? 1);

/** Pods that are shutting down count too, where the cluster reports them. */
export function hasOnlyNewPods(deployment: KubeObject): boolean {
  const field = (name: string): number => countIn(deployment.status, name);
  return isObserved(deployment) && field("replicas") + field("terminatingReplicas") <= field("updatedReplicas");
}

function describePods({ metadata, spec }: KubeObject): string {
  const labels = Object.entries((valueAt(spec, "selector", "matchLabels") ?? {}) as Labels);
  const selector = labels.length > 0 ? ` -l ${shellWord(labels.map((pair) => pair.join("=")).join())}` : "";
  return `kubectl describe pods -n ${metadata.namespace ?? ""}${selector}`;
}

/** How a Deployment stands, by the rules of `kubectl rollout status`, and its pods as `AVAILABLE/WANTED`. */
export function rolloutOf(deployment: KubeObject): { condition: Health; pods: string } {
  const { spec, status } = deployment;
  const field = (name: string): number => countIn(status, name);
  const wanted = Number(valueAt(spec, "replicas") ?? 1);
  const [updated, available] = [field("updatedReplicas"), field("availableReplicas")];
  const says = (state: Health["state"], message: string): ReturnType<typeof rolloutOf> => ({
    condition: { state, message },
    pods: `${available}/${wanted}`,
  });
  if (!isObserved(deployment)) return says("updating", "the rollout is about to start");
  const failure = [valueAt(status, "conditions")].flat().filter(isRecord).filter(isFailure).at(-1);
  if (failure?.type === "ReplicaFailure") return says("failing", String(failure.message));
  const isShort = available < Math.max(wanted, field("replicas"));
  const advice = isShort ? `; to see why, run: ${describePods(deployment)}` : "";
  if (failure) return says("failing", String(failure.message).replace(/\.$/, "") + advice);
  if (updated < wanted) {
    const next = valueAt(spec, "paused") === true ? "; the Deployment is paused" : advice;
    return says("updating", `${updated} of ${count(wanted, "pod")} updated${next}`);
  }
  if (field("replicas") > updated)
    return says("updating", `${count(field("replicas") - updated, "old pod")} still running${advice}`);
  const message = `${available} of ${count(wanted, "pod")} available`;
  return available < wanted ? says("not ready", message + advice) : says("ready", message);
}
