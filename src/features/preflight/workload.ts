import type { V1DeploymentSpec, V1JobSpec, V1StatefulSetSpec } from "@kubernetes/client-node";
import { isJobFinished } from "../../api/job.ts";
import { valueAt } from "../../api/json.ts";
import { controllerOf, isTerminating, nameOrStandIn, type KubeObject, type Labels } from "../../api/object.ts";
import { podTemplateOf, TEMPLATED, templatePathOf, type PodSpec } from "../../api/pod-template.ts";
import { CRON_JOBS, DAEMON_SETS, DEPLOYMENTS, JOBS, shortName } from "../../api/resources.ts";
import { counted } from "../../api/rollout.ts";
import { isOf, type Json } from "../../api/types.ts";
import type { Path } from "../../framework/finding.ts";
import type { Lookup } from "./lookup.ts";

type Spec = Partial<Json<V1DeploymentSpec & V1StatefulSetSpec & V1JobSpec>>;

/** An object that makes pods, in the terms that its five kinds share. */
export interface Workload {
  resource: string;
  object: KubeObject;
  /** `deployment/web`. */
  title: string;
  /** Of a CronJob, that of its Jobs. */
  spec: Spec;
  labels: Labels;
  pod: PodSpec;
  templatePath: Path;
  podPath: Path;
}

export function workloadOf(resource: string, object: KubeObject): Workload {
  const { metadata, spec: written } = podTemplateOf(resource, object);
  const pod: PodSpec = written ?? {};
  const templatePath = templatePathOf(resource);
  const spec: Spec = valueAt(object, ...templatePath.slice(0, -1)) ?? {};
  // A claim template takes the place of a volume of its name.
  const claimed = new Set(spec.volumeClaimTemplates?.map((claim) => claim.metadata?.name));
  const volumes = pod.volumes?.map((volume) => (claimed.has(volume.name) ? { name: volume.name } : volume));
  return {
    resource,
    object,
    title: shortName({ resource, name: nameOrStandIn(object) }),
    spec,
    labels: metadata?.labels ?? {},
    pod: claimed.size > 0 ? { ...pod, volumes } : pod,
    templatePath,
    podPath: [...templatePath, "spec"],
  };
}

/** Whether it may make another pod. */
export function isActive({ resource, object }: Workload): boolean {
  const isFinished = isOf(JOBS, { resource }, object) && isJobFinished(object);
  return !isFinished && !isTerminating(object);
}

/** Rules ask for the same lists once for each object that they check, so what follows from one is kept with it. */
const derived = new WeakMap<KubeObject[], Workload[]>();

/** The namespace's workloads, a list for each kind, and nothing for a kind that could not be read. */
export const workloadListsIn = (lookup: Lookup): Promise<(Workload[] | undefined)[]> =>
  Promise.all(
    TEMPLATED.map(async (resource) => {
      const objects = await lookup.list(resource);
      if (!objects) return undefined;
      const workloads = derived.get(objects) ?? objects.map((object) => workloadOf(resource, object));
      derived.set(objects, workloads);
      return workloads;
    }),
  );

/** One run of a CronJob, which stands for all of them. */
export const isRun = ({ object }: Workload): boolean => controllerOf(object)?.kind === "CronJob";

/** How many pods it wants at once, and the field that says so. */
export function wantedPods(workload: Workload): { count: number; path: Path } {
  const { resource, object, spec, templatePath } = workload;
  if (resource === DAEMON_SETS) {
    const count = counted(object, "observedGeneration") > 0 ? counted(object, "desiredNumberScheduled") : 1;
    return { count, path: templatePath };
  }
  if (resource !== JOBS && resource !== CRON_JOBS) return { count: spec.replicas ?? 1, path: ["spec", "replicas"] };
  const isSuspended = spec.suspend === true || valueAt(object, "spec", "suspend") === true;
  const left = isSuspended ? 0 : (spec.completions ?? Infinity) - counted(object, "succeeded");
  return { count: Math.min(spec.parallelism ?? 1, left), path: [...templatePath.slice(0, -1), "parallelism"] };
}

/** How many pods it has, by its status. */
export function presentPods(workload: Workload): number {
  if (workload.resource === CRON_JOBS)
    return valueAt(workload.object, "status", "active") === undefined ? 0 : wantedPods(workload).count;
  return counted(
    workload.object,
    { [DAEMON_SETS]: "currentNumberScheduled", [JOBS]: "active" }[workload.resource] ?? "replicas",
  );
}

/** How many pods a rollout may have above and below the replicas, as the Deployment controller rounds them. */
export function rollingUpdateOf({ resource, spec: { strategy, replicas = 1 } }: Workload): {
  surge: number;
  unavailable: number;
} {
  if (resource !== DEPLOYMENTS || strategy?.type === "Recreate" || replicas === 0)
    return { surge: 0, unavailable: replicas };
  const { maxSurge = "25%", maxUnavailable = "25%" } = strategy?.rollingUpdate ?? {};
  const pods = (value: number | string): number =>
    typeof value === "string" ? (parseInt(value) * replicas) / 100 : value;
  return { surge: Math.min(Math.ceil(pods(maxSurge)), replicas), unavailable: Math.floor(pods(maxUnavailable)) };
}

/** Whether a rollout can stop no old pod until a new one is available beside it. */
export function mustSurge(workload: Workload): boolean {
  const { surge, unavailable } = rollingUpdateOf(workload);
  return surge > 0 && unavailable === 0;
}
