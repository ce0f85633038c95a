import { setTimeout as sleep } from "node:timers/promises";
import { base64, manifest } from "../../test/support/objects.js";

const JOBS = "pratique-system-jobs";

export const RECIPE = manifest(
  "pratique.dev/v1alpha1",
  "ClusterRecipe",
  undefined,
  "soak",
  {},
  { spec: { defaults: { image: "registry.example/stages:1", backoff: "1s" } } },
);

/** The sandbox runs no containers, so this lets each stage of a cluster workflow succeed, until the signal aborts. */
export async function playStages(kube, signal) {
  async function finish(pod) {
    const resultSecret = manifest("v1", "Secret", JOBS, `${pod.metadata.labels["job-name"]}-output`);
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
