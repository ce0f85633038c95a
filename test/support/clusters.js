import { expect, vi } from "vitest";
import { OPTIONAL_STAGES } from "../../dist/features/clusters/contract.js";
import { manifest } from "./objects.js";

export const JOBS_NAMESPACE = "pratique-system-jobs";

export const control = (count, more) => ({ name: "control", role: "control", count, ...more });
export const workers = (count, more) => ({ name: "work", role: "worker", count, ...more });
export const metal = (...hosts) => ({ name: "metal", role: "worker", hosts });

/** A load balancer with one role of its own name, unless another is given. */
export const balancer = (name, pools, role = name) => ({ name, count: 1, roles: [{ name: role, port: 6443, pools }] });

export const specOf = (spec) => ({
  recipe: "test",
  version: "v1.34.3",
  network: "10.244.0.0/16",
  onDelete: "Destroy",
  pools: [control(1)],
  ...spec,
});

export const kubeCluster = (ns, name, spec, marks) =>
  manifest("pratique.dev/v1alpha1", "KubeCluster", ns, name, marks, { spec: specOf({ recipe: ns, ...spec }) });

/** The objects of a kind in the namespace for Jobs that were made for a KubeCluster. */
export async function madeFor(kube, kind, { metadata: { namespace, name } }) {
  const items = await kube.client.list({ resource: kind, namespace: JOBS_NAMESPACE });
  return items.filter(
    ({ metadata }) => metadata.annotations?.["clusters.pratique.dev/owner"] === `${namespace}/${name}`,
  );
}

export const statusOf = async (kube, cluster) => (await kube.get(cluster))?.status;

/** The values of Pratique's metrics about clusters, by the rest of their names. */
export const clusterMetrics = (text) =>
  Object.fromEntries([...text.matchAll(/^pratique_cluster_(\S+) (\d+)$/gm)].map(([, name, n]) => [name, Number(n)]));

export const GAUGES_AT_REST = {
  nodes_adding: 0,
  nodes_deleting: 0,
  load_balancers_adding: 0,
  load_balancers_deleting: 0,
  not_ready: 0,
  certificates_expiring: 0,
};

/** Waits until the assertions hold. Unlike `expect.poll`, it works in tests that run side by side. */
export const eventually = (assert) => vi.waitFor(assert, { timeout: 100_000, interval: 200 });

/** Waits until a request is refused for this reason, as it is a moment after a policy or a quota is stored. */
export const untilRefused = (request, why) =>
  vi.waitFor(async () => expect(await request().then(() => "it was allowed", String)).toContain(why), {
    timeout: 45_000,
    interval: 200,
  });

/** Waits for a status with these fields, and gives it. */
export const until = (kube, cluster, fields) =>
  eventually(async () => {
    const status = await statusOf(kube, cluster);
    expect(status, status?.message).toMatchObject(fields);
    return status;
  });

export const untilGone = (kube, object) => eventually(async () => expect(await kube.get(object)).toBeUndefined());

export const saying = (text) => expect.stringContaining(text);

/** A recipe in which only these stages have Jobs. Each may come with settings of its own, as `[stage, settings]`. */
export function recipeWith(name, stages, defaults) {
  const own = stages.map((one) => [one].flat()).map(([stage, settings]) => [stage, { skip: false, ...settings }]);
  const optionalStages = OPTIONAL_STAGES.filter((name) => own.some(([stage]) => stage === name));
  const spec = {
    defaults: { image: "registry.example/stages:1", backoff: "1s", skip: true, ...defaults },
    stages: Object.fromEntries(own),
    ...(optionalStages.length > 0 && { optionalStages }),
  };
  return manifest("pratique.dev/v1alpha1", "ClusterRecipe", undefined, name, {}, { spec });
}
