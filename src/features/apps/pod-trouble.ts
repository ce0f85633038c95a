import type { V1ContainerStatus } from "@kubernetes/client-node";
import { isTerminating, nameOf, type KubeObject } from "../../api/object.ts";
import { EVENTS, type PODS } from "../../api/resources.ts";
import { counted } from "../../api/rollout.ts";
import { clip, quote } from "../../api/text.ts";
import { workloadSpec, type Json, type Pod } from "../../api/types.ts";
import type { FieldsOf, View } from "../../api/view.ts";
import { readPods } from "../../api/workload-pods.ts";

const MAX_DETAIL = 250;

/** These pass by themselves. */
const STARTING = ["ContainerCreating", "PodInitializing"];

const detailed = (what: string, detail: string | undefined): string =>
  detail ? `${what}: ${clip(detail, MAX_DETAIL)}` : what;

/** The kubelet goes round several states as it tries again, and the words stay the same throughout. */
function troubleIn({ name, image, ready, state, lastState }: Json<V1ContainerStatus>): string | undefined {
  const [container, { reason, message } = {}] = [`container ${quote(name)}`, state?.waiting];
  if (reason === "ErrImagePull" || reason === "ImagePullBackOff")
    return `${container} cannot pull ${quote(image)} (ImagePullBackOff)`;
  if (ready || state?.terminated?.exitCode === 0) return undefined;
  const ended = state?.terminated ?? lastState?.terminated;
  const how = ended && (ended.reason === "OOMKilled" ? "OOMKilled" : `exit code ${ended.exitCode}`);
  if (reason === "CrashLoopBackOff" || lastState?.terminated)
    return `${container} keeps crashing (CrashLoopBackOff${how ? `, ${how}` : ""})`;
  if (how) return `${container} has failed (${how})`;
  return reason && !STARTING.includes(reason) ? detailed(`${container} cannot start (${reason})`, message) : undefined;
}

/** Why a pod is not ready, unless it is, or is merely starting. */
export function troubleWith(pod: Pod): string | undefined {
  const { conditions = [], initContainerStatuses = [], containerStatuses = [], phase, reason } = pod.status ?? {};
  if (isTerminating(pod) || phase === "Succeeded") return undefined;
  const scheduling = conditions.find(({ type, status }) => type === "PodScheduled" && status === "False");
  if (scheduling) return detailed(`it is not scheduled (${scheduling.reason ?? "Unschedulable"})`, scheduling.message);
  if (phase === "Failed" && reason) return detailed(`it has failed (${reason})`, pod.status?.message);
  return [...initContainerStatuses, ...containerStatuses].map(troubleIn).find(Boolean);
}

/** A pod's status changes all the time, and its trouble seldom. */
const troubleOnly: FieldsOf<typeof PODS> = (pod) => ({
  apiVersion: pod.apiVersion,
  kind: pod.kind,
  metadata: { name: nameOf(pod) },
  status: { message: troubleWith(pod) },
});

/** Whether the controller of a StatefulSet, a DaemonSet or a Job should have made a pod by now, and has not. */
export function lacksPods(workload: KubeObject): boolean {
  if (workload.kind === "Job")
    return counted(workload, "active") + counted(workload, "failed") + counted(workload, "succeeded") === 0;
  if (workload.kind === "DaemonSet")
    return counted(workload, "currentNumberScheduled") < counted(workload, "desiredNumberScheduled");
  const made = counted(workload, "replicas");
  return (
    workload.kind === "StatefulSet" &&
    made === counted(workload, "readyReplicas") &&
    made < (workloadSpec(workload).replicas ?? 1)
  );
}

/** Only a Deployment has a condition for pods that are refused. The other kinds' controllers give an Event. */
async function refusalOfPods(
  view: View,
  { metadata: { namespace, uid = "" } }: KubeObject,
): Promise<string | undefined> {
  const query = { resource: EVENTS, namespace, fields: `involvedObject.uid=${uid},reason=FailedCreate` };
  const events = await view.list(query);
  // An Event's name ends in its time.
  const newest = events.is === "found" ? events.value.map(nameOf).sort().at(-1) : undefined;
  const read = newest === undefined ? undefined : await view.get({ resource: EVENTS, namespace, name: newest });
  return read?.is === "found" && typeof read.value.message === "string"
    ? clip(read.value.message, 2 * MAX_DETAIL)
    : undefined;
}

/** What is wrong with the newest of a workload's or a Job's pods that has trouble, or keeps them from being made. */
export async function troubleInPods(view: View, workload: KubeObject): Promise<string | undefined> {
  const pods = await readPods(view, workload, troubleOnly);
  const newest = pods.is === "found" ? pods.value.findLast(({ status }) => status?.message) : undefined;
  if (newest) return `pod/${nameOf(newest)}: ${newest.status?.message ?? ""}`;
  return lacksPods(workload) ? refusalOfPods(view, workload) : undefined;
}
