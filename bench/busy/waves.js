import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { installOptions } from "../../dist/cli/commands/sandbox.js";
import { secretOf } from "../../dist/features/clusters/record.js";
import { clusterSpec } from "../../dist/features/clusters/schema.js";
import { asBuilt, desiredOf } from "../../dist/features/clusters/topology.js";
import { newRecord } from "../../dist/features/clusters/workflow.js";
import { pushPermissionsOf } from "../../dist/install/permissions.js";
import { accountWith } from "../../dist/install/rbac.js";
import { kubeconfigFor, kubeconfigOf, startCluster } from "../../dist/sandbox/cluster.js";
import { findPrograms } from "../../dist/sandbox/programs.js";
import { kubeCluster, recipeWith } from "../../test/support/clusters.js";
import { startFaultProxy } from "../../test/support/fault-proxy.js";
import { refOf } from "../../test/support/kube.js";
import { base64, configMap, manifest, secret, workload } from "../../test/support/objects.js";
import { inParallel, range } from "../rig.js";
import { cpuMs } from "./cpu.js";
import { apply, content, createNamespaces, get, untilInSync } from "./objects.js";

// Each of these sets up much work for the controller in the namespace BUSY, and hands `measure` a wave: `begin` makes the
// writes that cause the work, and `end` waits until it is done.

export const BUSY = "busy";
/** Longer than Pratique waits for an answer, so that the wave includes the first retries. */
const FROZEN_MS = 15_000;

export async function fanOut(rig, pratique, size, measure) {
  await createNamespaces(
    rig,
    range(size).map((i) => `team-${i}`),
  );
  const sources = range(16).map((i) => secret(BUSY, `wide-${i}`, { "replicate-to": "team-*" }, content()));
  return measure({
    begin: () => inParallel(sources, (source) => rig.create(source)),
    async end() {
      for (const source of sources) await untilInSync(rig, pratique, source, size);
    },
  });
}

export async function rollOut(rig, pratique, size, measure) {
  const settings = (level) => configMap(BUSY, "settings", {}, { LOG_LEVEL: level });
  const spec = { image: "registry.example/app:1", envFrom: [{ configMapRef: { name: "settings" } }] };
  const names = range(size).map((i) => `app-${i}`);
  async function untilGeneration(generation) {
    for (const name of names) {
      const isReached = async () => (await get(rig, workload(BUSY, name)))?.metadata.generation >= generation;
      await pratique.until(`generation ${generation} of deployment/${name}`, isReached);
    }
  }
  await apply(rig, settings("info"));
  await inParallel(names, (name) => rig.create(manifest("pratique.dev/v1alpha1", "App", BUSY, name, {}, { spec })), 4);
  await untilGeneration(1);
  return measure({ begin: () => apply(rig, settings("debug")), end: () => untilGeneration(2) });
}

/** Runs `use` with a second cluster, which is registered as `edge-1` and reached through a proxy. */
async function withEdge(rig, use) {
  const programs = await findPrograms(["etcd", "kube-apiserver"]);
  const edge = await startCluster("edge-1", { dir: join(rig.dir, "edge-1"), programs, controllerManager: false });
  const proxy = await startFaultProxy(edge.plane);
  try {
    const { suite, settings } = installOptions({});
    const direct = await kubeconfigFor(edge, accountWith("hub", "default", pushPermissionsOf(suite)));
    const kubeconfig = direct.replace(edge.plane.server, proxy.url);
    const metadata = { labels: { "pratique.dev/cluster": "edge-1" } };
    await rig.create(secret(settings.namespace, "edge-1", {}, { kubeconfig }, { metadata }));
    return await use(edge, proxy);
  } finally {
    proxy.close();
    edge.client.close();
    await edge.plane.stop();
  }
}

/** The edge stops answering with all its connections open, and then every source that goes there changes. */
export const freezeEdge = (rig, pratique, size, measure) =>
  withEdge(rig, async (edge, proxy) => {
    const namespaces = range(5).map((i) => `team-${i}`);
    await createNamespaces(rig, namespaces, edge.client);
    const marks = { "replicate-to": "team-*", "replicate-to-clusters": "edge-1" };
    const applyAll = () => inParallel(range(size), (i) => apply(rig, secret(BUSY, `pushed-${i}`, marks, content())));
    for (const source of await applyAll()) await untilInSync(rig, pratique, source, namespaces.length);
    let stalled = 0;
    return measure({
      async begin() {
        proxy.fault = () => {
          stalled++;
          return "stall";
        };
        proxy.silenceWatches();
        await applyAll();
      },
      async end() {
        await sleep(FROZEN_MS);
        if (stalled === 0) throw new Error("no request went to the frozen edge");
      },
    });
  });

/** The record of a cluster that is built, and has this kubeconfig. */
function recordFor({ metadata, spec }, kubeconfig) {
  const record = newRecord(clusterSpec.parse(spec), "bench");
  const built = { built: true, current: asBuilt(desiredOf(record.spec)), secrets: { kubeconfig: base64(kubeconfig) } };
  return secretOf(installOptions({}).settings, metadata, { ...record, ...built });
}

/** KubeClusters that are healthy all stop answering, with their connections open. One API server stands for them all. */
export const freezeClusters = (rig, pratique, size, measure) =>
  withEdge(rig, async (edge, proxy) => {
    const node = await rig.create(manifest("v1", "Node", undefined, "control-1"), edge.client);
    const patch = { status: { conditions: [{ type: "Ready", status: "True" }] } };
    await edge.client.write({ do: "merge", ref: refOf(node), subresource: "status", patch });
    await rig.create(recipeWith(BUSY, []));
    const clusters = range(size).map((i) => kubeCluster(BUSY, `site-${i}`));
    await inParallel(clusters, async (cluster) => {
      const kubeconfig = kubeconfigOf([{ ...edge.plane, server: proxy.url, name: cluster.metadata.name }]);
      await rig.create(recordFor(cluster, kubeconfig));
      await rig.create(cluster);
    });
    for (const cluster of clusters)
      await pratique.until("a health check", async () => (await get(rig, cluster)).status?.nodes?.[0].ready);
    const [cpuBefore, began] = [cpuMs(pratique.pid), performance.now()];
    await sleep(2 * FROZEN_MS);
    const share = (cpuMs(pratique.pid) - cpuBefore) / (performance.now() - began);
    console.log(`checking ${size} healthy clusters takes ${(100 * share).toFixed(1)}% of a core`);
    const areAllDown = async () => (await pratique.metric(/^pratique_cluster_not_ready /)) === size;
    return measure({
      begin: async () => void (proxy.fault = () => "stall"),
      end: () => pratique.until("every cluster to be not ready", areAllDown, 1000),
    });
  });
