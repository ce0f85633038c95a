import type { V1ContainerStatus } from "@kubernetes/client-node";
import { isTerminating, nameOf, type KubeObject } from "./object.ts";
import type { PODS } from "./resources.ts";
import { clip, quote } from "./text.ts";
import type { Json, Pod } from "./types.ts";
import type { FieldsOf, View } from "./view.ts";
import { readPods } from "./workload-pods.ts";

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

/** What is wrong with the newest of a workload's or a Job's pods that has trouble, if that can be read. */
export async function troubleInPods(view: View, workload: KubeObject): Promise<string | undefined> {
  const pods = await readPods(view, workload, troubleOnly);
  const troubled = pods.is === "found" ? pods.value.filter(({ status }) => status?.message) : [];
  const newest = troubled.at(-1);
  return newest && `pod/${nameOf(newest)}: ${newest.status?.message ?? ""}`;
}
