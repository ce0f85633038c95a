import { describe } from "vitest";
import { makeLeaf } from "../../dist/install/certificates.js";
import {
  balancer,
  control,
  eventually,
  JOBS_NAMESPACE,
  kubeCluster,
  madeFor,
  recipeWith,
  saying,
  until,
  untilGone,
  workers,
} from "../support/clusters.js";
import { may, test, userWith } from "../support/fixtures.js";
import { authority } from "../support/loopback.js";
import { base64, secret } from "../support/objects.js";
import { nextRun, pass, SUCCESS } from "../support/played-kubelet.js";

const DAY = 86_400_000;
const inDays = (days) => new Date(Math.floor(Date.now() / 1000) * 1000 + days * DAY);
const asText = (date) => date.toISOString().replace(".000", "");
const REFUSED = { outcome: "failed", permanent: true, message: "no" };

/** Builds a cluster with no Job, and then gives its recipe these stages. */
async function built(kube, ns, stages, spec) {
  await kube.create(recipeWith(ns, []));
  const cluster = kubeCluster(ns, "edge", spec);
  await kube.apply(cluster);
  await until(kube, cluster, { phase: "Ready" });
  await kube.merge(recipeWith(ns, []), { spec: recipeWith(ns, stages).spec });
  return cluster;
}

/** A kubeconfig that names no server, with a client certificate. */
async function kubeconfigUntil(notAfter) {
  const { cert } = await makeLeaf(authority, [], { notBefore: inDays(-1), notAfter });
  return `users:\n- name: admin\n  user:\n    client-certificate-data: ${base64(cert)}\n`;
}

describe.concurrent("a cluster after the first day", () => {
  test("paused, it lets a stage end and starts no other, not even to destroy it", async ({ kube, ns, expect }) => {
    await kube.create(recipeWith(ns, ["infrastructure", "configure", "destroy"]));
    const cluster = await kube.create(kubeCluster(ns, "edge"));
    const first = await nextRun(kube, cluster);
    await first.start();
    await kube.merge(cluster, { spec: { paused: true } });
    await until(kube, cluster, { phase: "Building", message: saying("pausing once this stage has ended") });
    await first.end(SUCCESS);
    await until(kube, cluster, { phase: "Paused", state: "paused", stage: "configure" });
    await kube.delete(cluster);
    await until(kube, cluster, { phase: "Paused", stage: "destroy" });
    expect(await madeFor(kube, "jobs.batch", cluster)).toHaveLength(1);
    await kube.merge(cluster, { spec: { paused: false } });
    await pass(kube, cluster, ["destroy"]);
    await untilGone(kube, cluster);
  });

  test("labels and taints replace no machine, and only a taint that evicts waits", async ({ kube, ns, expect }) => {
    const specWith = (marks) => ({ approval: "Manual", pools: [control(1), workers(2, marks)] });
    const cluster = await built(kube, ns, ["infrastructure", "label-nodes"], specWith());
    const marks = { labels: { "example.com/rack": "a" }, taints: [{ key: "gpu", effect: "NoSchedule" }] };
    expect((await kube.apply(kubeCluster(ns, "edge", specWith(marks)))).stderr).toBe("");
    const [{ input }] = await pass(kube, cluster, ["label-nodes"]);
    expect(input.nodes).toEqual(["work-1", "work-2"]);
    expect(input.target.nodes.at(-1)).toEqual({ name: "work-2", pool: "work", role: "worker", ...marks });
    await until(kube, cluster, { phase: "Ready" });

    const { stderr } = await kube.apply(
      kubeCluster(ns, "edge", specWith({ taints: [{ key: "gpu", effect: "NoExecute" }] })),
    );
    expect(stderr).toContain("this evicts pods from work-1, work-2 [disrupts]");
    await until(kube, cluster, { phase: "AwaitingApproval" });
  });

  test("a new value of reconcile builds again, with a builder's rights and after approval", async ({
    kube,
    ns,
    expect,
  }) => {
    const cluster = await built(kube, ns, ["kubernetes"], { approval: "Manual" });
    const annotate = (...flags) => kube.kubectl(["annotate", "--overwrite", "-n", ns, "kubecluster/edge", ...flags]);
    const tenant = await userWith(kube, ns, `${ns}-tenant`, [may("pratique.dev", "kubeclusters")]);
    for (const annotation of ["reconcile=1", "abandon-upgrade=v1.35.0"])
      expect((await annotate(`pratique.dev/${annotation}`, tenant)).stderr).toContain("pratique-use-recipes");

    await annotate("pratique.dev/reconcile=mistake");
    await until(kube, cluster, { phase: "AwaitingApproval" });
    await annotate("pratique.dev/reconcile-");
    await until(kube, cluster, { phase: "Ready" });
    const [approval] = /pratique\.dev\/approve=\w+/.exec((await annotate("pratique.dev/reconcile=1")).stderr);
    await annotate(approval);
    await pass(kube, cluster, ["kubernetes"]);
    await until(kube, cluster, { phase: "Ready" });
  });

  test("a snapshot that fails stops an upgrade before any other stage, and it can be taken back", async ({
    kube,
    ns,
    expect,
  }) => {
    const cluster = await built(kube, ns, ["snapshot", "infrastructure"]);
    await kube.merge(cluster, { spec: { version: "v1.35.0" } });
    await (await nextRun(kube, cluster)).end({ ...REFUSED, message: "the disk is full" });
    await until(kube, cluster, {
      phase: "Failed",
      stage: "snapshot",
      progress: "[1/5]",
      message: saying("disk is full"),
    });
    await kube.merge(cluster, { spec: { version: "v1.34.3" } });
    expect(await until(kube, cluster, { phase: "Ready" })).not.toHaveProperty("lastSnapshotAt");
    expect(await madeFor(kube, "jobs.batch", cluster)).toHaveLength(1);

    await kube.merge(cluster, { spec: { version: "v1.35.0" } });
    await pass(kube, cluster, ["snapshot", "infrastructure"]);
    await until(kube, cluster, { phase: "Ready", version: "v1.35.0", lastSnapshotAt: expect.any(String) });
  });

  test("an upgrade that failed goes back only on its writer's word that no node has it", async ({
    kube,
    ns,
    expect,
  }) => {
    const cluster = await built(kube, ns, ["kubernetes"]);
    await kube.apply(kubeCluster(ns, "edge", { version: "v1.34.33" }));
    await (await nextRun(kube, cluster)).end({ ...REFUSED, nodes: [{ name: "control-1", version: "v1.34.3" }] });
    await until(kube, cluster, { phase: "Failed", nodes: [{ version: "v1.34.3" }] });
    expect((await kube.tryApply(cluster)).stderr).toContain("set the annotation pratique.dev/abandon-upgrade=v1.34.33");
    await kube.apply(kubeCluster(ns, "edge", {}, { "abandon-upgrade": "v1.34.33" }));
    const [{ input }] = await pass(kube, cluster, ["kubernetes"]);
    expect(input.target.version).toBe("v1.34.3");
    await until(kube, cluster, { phase: "Ready", version: "v1.34.3" });
  });

  test("certificates are renewed node by node, and without that stage their end is announced", async ({
    kube,
    ns,
    expect,
  }) => {
    const [soon, later] = [inDays(10), inDays(365)];
    await kube.create(recipeWith(ns, ["kubernetes"]));
    const cluster = await kube.create(kubeCluster(ns, "edge", { pools: [control(2), workers(1)] }));
    await pass(kube, cluster, ["kubernetes"], { kubernetes: { secrets: { kubeconfig: await kubeconfigUntil(soon) } } });
    const warning = `a certificate expires at ${asText(soon)}, and its recipe has no stage "renew"`;
    await until(kube, cluster, { state: "ready", certificatesExpireAt: asText(soon), message: saying(warning) });
    await eventually(async () =>
      expect(await kube.events(cluster)).toContainEqual(saying(`CertificateExpiring: ${warning}`)),
    );

    await kube.merge(recipeWith(ns, []), { spec: recipeWith(ns, ["renew"]).spec });
    const kubeconfig = await kubeconfigUntil(inDays(400));
    const renew = { secrets: { kubeconfig }, certificatesExpireAt: asText(later) };
    const runs = await pass(kube, cluster, ["renew", "renew"], { renew });
    expect(runs.map(({ input }) => input.nodes)).toEqual([["control-1"], ["control-2"]]);
    await until(kube, cluster, { phase: "Ready", certificatesExpireAt: asText(later) });
    expect((await kube.get(secret(ns, "edge-kubeconfig"))).data).toEqual({ kubeconfig: base64(kubeconfig) });
  });

  test("a load balancer that could not be made is not asked for once it is out of the spec", async ({
    kube,
    ns,
    expect,
  }) => {
    const cluster = await built(kube, ns, ["infrastructure"]);
    await kube.merge(cluster, { spec: { loadBalancers: [balancer("web", ["control"])] } });
    await (await nextRun(kube, cluster)).end(REFUSED);
    await until(kube, cluster, { phase: "Failed" });
    await kube.merge(cluster, { spec: { loadBalancers: null } });
    const [{ input }] = await pass(kube, cluster, ["infrastructure"]);
    expect(input.target.loadBalancers).toEqual([]);
    await until(kube, cluster, { phase: "Ready", loadBalancers: [] });
  });

  test("what a recipe cannot build is refused, or held if the recipe comes later", async ({ kube, ns, expect }) => {
    const supports = { minVersion: "v1.31", serviceNetwork: "10.96.0.0/12", nodeCIDRMaskSize: 24 };
    const early = await kube.create(kubeCluster(ns, "early", { version: "v1.30.9" }));
    const recipe = recipeWith(ns, []);
    await kube.create({ ...recipe, spec: { ...recipe.spec, supports } });
    await until(kube, early, { phase: "Pending", state: "error", message: saying('cannot build "v1.30.9"') });
    const { stderr } = await kube.tryApply(kubeCluster(ns, "late", { network: "10.100.0.0/24", pools: [control(3)] }));
    expect(stderr).toContain("overlaps the Services' 10.96.0.0/12");
    expect(stderr).toContain("has room for 1 node with a /24 each, and this takes 3; write a /22 or a larger range");
    await kube.merge(early, { spec: { version: "v1.31.0" } });
    await until(kube, early, { phase: "Ready" });
  });

  test("a remove that names no node is refused, and the right name may stay in the spec or come back", async ({
    kube,
    ns,
    expect,
  }) => {
    const withWorkers = (count, ...remove) =>
      kubeCluster(ns, "edge", { pools: [control(1), workers(count, { remove })] });
    const cluster = await built(kube, ns, [], withWorkers(3).spec);
    const names = (...workers) => ({ phase: "Ready", nodes: ["control-1", ...workers].map((name) => ({ name })) });
    const refusal = 'spec.pools[1].remove[0]: "work-22" is not a node; the pool has work-1, work-2, work-3';
    expect((await kube.tryApply(withWorkers(2, "work-22"))).stderr).toContain(refusal);
    await kube.apply(withWorkers(2, "work-2"));
    await until(kube, cluster, names("work-1", "work-3"));
    await kube.apply(withWorkers(1, "work-2"));
    await until(kube, cluster, names("work-1"));
    await kube.apply(withWorkers(1));
    await until(kube, cluster, { observedGeneration: (await kube.get(cluster)).metadata.generation });
    await kube.apply(withWorkers(1, "work-2"));
  });

  test.for([
    ["damaged", "onDelete", { spec: { onDelete: "Keep" } }],
    ["damaged", "record=none", { metadata: { annotations: { "pratique.dev/record": "none" } } }],
    ["lost", "onDelete", { spec: { onDelete: "Keep" } }],
  ])(
    "with a record that is %s, %s lets it go and withdraws its registration",
    async ([how, , patch], { kube, ns, expect }) => {
      await kube.create(recipeWith(ns, ["kubernetes"]));
      const cluster = await kube.create(kubeCluster(ns, ns, { register: true }));
      await pass(kube, cluster, ["kubernetes"], { kubernetes: { secrets: { kubeconfig: "kind: Config" } } });
      await until(kube, cluster, { phase: "Ready" });
      const id = (await kube.marks(cluster)).record;
      expect(await kube.get(secret("pratique-system", id))).toBeDefined();
      const record = secret(JOBS_NAMESPACE, id);
      await (how === "lost" ? kube.delete(record) : kube.merge(record, { data: null }));
      await kube.delete(cluster);
      await until(kube, cluster, { state: "error", message: saying("onDelete to Keep") });
      await kube.merge(cluster, patch);
      await untilGone(kube, cluster);
      expect(await kube.get(secret("pratique-system", id))).toBeUndefined();
      if (how === "damaged") await kube.delete(record);
    },
  );
});
