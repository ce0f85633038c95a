import { isMarked } from "./annotation.ts";
import {
  controllerOf,
  hasEnded,
  nameOf,
  refTo,
  type KubeObject,
  type PartialObjectMetadata,
  type Ref,
} from "./object.ts";
import { DEPLOYMENTS, PODS, resourceOf } from "./resources.ts";
import { requirementsOf } from "./selector.ts";
import { compareText } from "./text.ts";
import { workloadSpec, type Pod } from "./types.ts";
import { found, getEach, type FieldsOf, type Found, type Unknown, type View } from "./view.ts";

/** Each takes a request. Of more, a sample is read, in which each side of a rollout has its share. */
const MAX_READ = 100;

/** Leaves out the pods of other controllers that have the same labels. It goes by names, so it proves nothing. */
export function isPodOf(workload: Ref, pod: PartialObjectMetadata): boolean {
  const owner = controllerOf(pod);
  if (!owner) return false;
  if (workload.resource !== DEPLOYMENTS) return resourceOf(owner) === workload.resource && owner.name === workload.name;
  const hash = pod.metadata.labels?.["pod-template-hash"] ?? "";
  return owner.kind === "ReplicaSet" && owner.name === `${workload.name}-${hash}`;
}

interface ListOptions {
  /** By default, a cache answers if the template has a key of Pratique's. */
  live?: boolean;
}

/** The oldest, the newest, and those with the lowest UIDs, which are random and yet much the same on the next pass. */
function sampleOf(pods: PartialObjectMetadata[]): PartialObjectMetadata[] {
  const others = pods.slice(1, -1).sort((a, b) => compareText(a.metadata.uid ?? "", b.metadata.uid ?? ""));
  const skipped = new Set(others.slice(MAX_READ - 2));
  return pods.filter((pod) => !skipped.has(pod));
}

/** The metadata of the pods of a stored workload or Job, oldest first. A change to the workload's status tells of new ones. */
export async function listPods(
  view: View,
  workload: KubeObject,
  options: ListOptions = {},
): Promise<Found<PartialObjectMetadata[]> | Unknown> {
  const { selector = {}, template } = workloadSpec(workload);
  const { live = !isMarked({ metadata: template?.metadata ?? {} }) } = options;
  const ref = refTo(resourceOf(workload), workload);
  const pods = await view.list({ resource: PODS, namespace: ref.namespace, labels: requirementsOf(selector), live });
  if (pods.is === "unknown") return pods;
  const ageOf = (pod: PartialObjectMetadata): string => `${pod.metadata.creationTimestamp ?? ""} ${nameOf(pod)}`;
  return found(pods.value.filter((pod) => isPodOf(ref, pod)).sort((a, b) => compareText(ageOf(a), ageOf(b))));
}

/** Those pods, with the fields that the caller looks at. */
export async function readPods(
  view: View,
  workload: KubeObject,
  fieldsOf: FieldsOf<typeof PODS>,
  options?: ListOptions,
): Promise<Found<Pod[]> | Unknown> {
  const pods = await listPods(view, workload, options);
  if (pods.is === "unknown") return pods;
  return getEach(view, { resource: PODS }, sampleOf(pods.value), fieldsOf);
}

export const isReady = (pod: Pod): boolean =>
  !hasEnded(pod) &&
  (pod.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false);
