import { setTimeout as sleep } from "node:timers/promises";
import { base64, manifest } from "../../test/support/objects.js";

const JOBS = "pratique-system-jobs";

export const RECIPE = manifest(
  "pratique.dev/v1alpha1",
  "ClusterRecipe",
  undefined,
  "soak",
  {},
  { spec: { defaults: { image: "registry.example/stages:1", backoff: "1s" }, optionalStages: ["label-nodes"] } },
);

/**
 * The sandbox runs no containers, so this lets each stage of a cluster workflow succeed, until the signal aborts. The
 * input of each is added to `stages`.
 */
export async function playStages(kube, stages, signal) {
  async function finish(pod) {
    const job = pod.metadata.labels["job-name"];
    const { data } = await kube.get(manifest("v1", "Secret", JOBS, job));
    stages.push(JSON.parse(atob(data["input.json"])));
    const resultSecret = manifest("v1", "Secret", JOBS, `${job}-output`);
    await kube.merge(resultSecret, { data: { began: base64("now"), output: base64('{"outcome": "succeeded"}') } });
    const [{ name, image }] = pod.spec.containers;
    const status = {
      phase: "Succeeded",
      containerStatuses: [{ name, image, state: { terminated: { exitCode: 0, startedAt: new Date().toISOString() } } }],
    };
    await kube.merge({ apiVersion: "v1", kind: "Pod", ...pod }, { status }, { subresource: "status" });
  }
  while (!signal.aborted) {
    const request = { path: `/api/v1/namespaces/${JOBS}/pods`, query: { fieldSelector: "status.phase=Pending" } };
    // What fails while the API server is down is still pending on the next round.
    const { items } = await kube.client.transport.json(request).catch(() => ({ items: [] }));
    await Promise.allSettled(items.map(finish));
    await sleep(300);
  }
}
