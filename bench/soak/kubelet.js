import { setTimeout as sleep } from "node:timers/promises";
import { allOf } from "../../test/support/apps.js";
import { configMap, secret } from "../../test/support/objects.js";
import { textsOf } from "../../test/support/replications.js";

/** Fields of a pod that leave it to `playPods`, and not to the sandbox's stand-in node. */
export const PLAYED = { schedulerName: "played" };

export const isBad = (text) => text.includes("bad");

async function variablesOf(kube, { metadata: { namespace }, spec }) {
  const variables = {};
  for (const { name, value, valueFrom: { secretKeyRef, configMapKeyRef } = {} } of spec.containers[0].env ?? []) {
    const ref = secretKeyRef ?? configMapKeyRef;
    const texts = ref && (await textsOf(kube, (secretKeyRef ? secret : configMap)(namespace, ref.name)));
    variables[name] = value ?? texts?.[ref.key];
    if (variables[name] === undefined) throw new Error(`the pod waits for ${name}`);
  }
  return variables;
}

/**
 * Plays the kubelet until the signal aborts. A pod reads its variables once, as it starts. If one of them or its image
 * is bad, it is never ready or, in a Job, it fails. Each start is added to `starts`.
 */
export async function playPods(kube, starts, signal) {
  async function start(pod) {
    const [{ name, image }] = pod.spec.containers;
    const variables = await variablesOf(kube, pod);
    const isWell = ![image, ...Object.values(variables)].some(isBad);
    const isJob = pod.spec.restartPolicy !== "Always";
    const ended = {
      phase: isWell ? "Succeeded" : "Failed",
      containerStatuses: [{ name, image, state: { terminated: { exitCode: isWell ? 0 : 1 } } }],
    };
    const running = {
      phase: "Running",
      conditions: [{ type: "Ready", status: isWell ? "True" : "False", lastTransitionTime: new Date().toISOString() }],
    };
    starts.push({ namespace: pod.metadata.namespace, image, variables, isJob, isWell });
    const status = { ...(isJob ? ended : running), message: JSON.stringify(variables) };
    await kube.merge({ apiVersion: "v1", kind: "Pod", ...pod }, { status }, { subresource: "status" });
  }
  const fieldSelector = `status.phase=Pending,spec.schedulerName=${PLAYED.schedulerName}`;
  while (!signal.aborted) {
    // What fails while the API server is down is still pending on the next round.
    const { items } = await kube.client.transport
      .json({ path: "/api/v1/pods", query: { fieldSelector } })
      .catch(() => ({ items: [] }));
    await Promise.allSettled(items.filter(({ metadata }) => !metadata.deletionTimestamp).map(start));
    await sleep(300);
  }
}

/** The variables that each of a workload's pods started with, or `null` for one that has not started. */
export const variablesIn = async (kube, { metadata, spec }) =>
  (await allOf(kube, "pods", metadata.namespace))
    .filter((pod) => pod.metadata.labels.app === spec.selector.matchLabels.app)
    .map(({ status }) => JSON.parse(status.message ?? "null"));
