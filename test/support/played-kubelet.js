import { expect } from "vitest";
import { eventually, JOBS_NAMESPACE, statusOf } from "./clusters.js";
import { base64, manifest } from "./objects.js";

const secretNamed = (name) => manifest("v1", "Secret", JOBS_NAMESPACE, name);

/** The sandbox runs no containers. This waits for a cluster's next pod, and gives the means to say what became of it. */
export async function nextRun(kube, cluster) {
  const { job, pod } = await eventually(async () => {
    const { job = "none", message } = await statusOf(kube, cluster);
    const query = { labelSelector: `job-name=${job}`, fieldSelector: "status.phase=Pending" };
    const { items } = await kube.client.transport.json({ path: `/api/v1/namespaces/${JOBS_NAMESPACE}/pods`, query });
    expect(items, message).toHaveLength(1);
    return { job, pod: { apiVersion: "v1", kind: "Pod", ...items[0] } };
  });
  const { data } = await kube.get(secretNamed(job));
  const { "input.json": input, ...files } = Object.fromEntries(
    Object.entries(data).map(([key, value]) => [key, Buffer.from(value, "base64").toString()]),
  );
  const resultSecret = secretNamed(`${job}-output`);
  function show(phase, state, more) {
    const containerStatuses = [{ name: "stage", image: pod.spec.containers[0].image, state }];
    return kube.merge(pod, { status: { phase, containerStatuses, ...more } }, { subresource: "status" });
  }
  const carry = (more) => kube.merge(resultSecret, { data: { began: base64("now"), ...more } });
  return {
    ...{ job, pod, resultSecret, files, input: JSON.parse(input) },
    start: () => carry().then(() => show("Running", { running: {} })),
    wait: (reason) => carry().then(() => show("Pending", { waiting: { reason } })),
    /** Ends it with this output, if any. */
    async end(output, { exitCode = output?.outcome === "failed" ? 1 : 0, log, reason } = {}) {
      await carry(output && { output: base64(typeof output === "string" ? output : JSON.stringify(output)) });
      const terminated = { exitCode, message: log, startedAt: new Date().toISOString() };
      await show(exitCode === 0 ? "Succeeded" : "Failed", { terminated }, { reason });
    },
  };
}

export const SUCCESS = { outcome: "succeeded" };

/** Lets the next runs succeed, and expects them to be of these stages. */
export async function pass(kube, cluster, stages, outputs = {}) {
  const runs = [];
  for (const stage of stages) {
    const run = await nextRun(kube, cluster);
    expect(run.input.stage).toBe(stage);
    await run.end({ ...SUCCESS, ...outputs[stage] });
    runs.push(run);
  }
  return runs;
}
