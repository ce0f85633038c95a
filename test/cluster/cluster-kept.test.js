import { describe, expect } from "vitest";
import { recordOf } from "../support/cluster-tenants.js";
import { balancer, eventually, kubeCluster, recipeWith, saying, until, untilGone } from "../support/clusters.js";
import { may, test, userWith } from "../support/fixtures.js";
import { base64, namespace, secret } from "../support/objects.js";
import { nextRun, pass } from "../support/played-kubelet.js";

const KEPT = "clusters.pratique.dev/kept";
const SPEC = { onDelete: "Keep", loadBalancers: [balancer("api", ["control"])] };
const OUTPUTS = {
  infrastructure: {
    nodes: [{ name: "control-1", address: "192.0.2.1" }],
    loadBalancers: [{ name: "api", address: "192.0.2.9" }],
    secrets: { kubeconfig: "for no eyes" },
  },
};

const itemIn = (ns, message) => ({
  name: "kubecluster/edge",
  namespace: ns,
  state: "kept",
  message: saying(message),
  children: [
    { name: "loadbalancer/api", state: "kept", message: "exists, 192.0.2.9", children: [] },
    { name: "node/control-1", state: "kept", message: "control, joined, 192.0.2.1", children: [] },
  ],
});

const noteIn = async (kube, ns) => (await kube.get(secret(ns, "edge-kubeconfig"))).metadata.annotations?.[KEPT];

async function kept(kube, ns) {
  await kube.create(recipeWith(ns, ["infrastructure"]));
  const cluster = await kube.create(kubeCluster(ns, "edge", SPEC));
  await pass(kube, cluster, ["infrastructure"], OUTPUTS);
  await until(kube, cluster, { state: "ready" });
  const record = await recordOf(kube, cluster);
  await kube.delete(cluster);
  await eventually(async () => expect(await noteIn(kube, ns)).toBeDefined());
  return record;
}

async function tenantIn(kube, ns) {
  await userWith(kube, ns, ns, [may("pratique.dev", "kubeclusters", ["get", "list"]), may("", "secrets", ["list"])]);
  return ["--kubeconfig", await kube.kubeconfigAs(ns)];
}

const status = (kube, ns, ...args) => kube.pratique(["status", "-n", ns, "--exit-code", ...args]);

async function itemsOf(...args) {
  const { code, stdout, stderr } = await status(...args, "-o", "json");
  expect([code, stderr]).toEqual([0, ""]);
  return JSON.parse(stdout).items;
}

describe.concurrent("pratique status, of kept clusters", () => {
  test("an administrator and a tenant see the machines until the cluster is taken back", async ({ kube, ns }) => {
    const [tenant] = await Promise.all([tenantIn(kube, ns), kept(kube, ns)]);
    const item = itemIn(ns, "1 machine and 1 load balancer; to take it back, apply a KubeCluster of this name");
    expect(await itemsOf(kube, ns)).toEqual([item]);
    expect(await itemsOf(kube, ns, "kubecluster/edge", ...tenant)).toEqual([item]);
    expect(await status(kube, ns, "kubecluster/edge")).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/kubecluster\/edge +kept +deleted.*\n.*\n.*node\/control-1 +kept +control, joined/),
    });

    await until(kube, await kube.create(kubeCluster(ns, "edge", SPEC)), { state: "ready" });
    expect(await itemsOf(kube, ns, "kubecluster/edge")).toMatchObject([{ state: "ready" }]);
    expect(await noteIn(kube, ns)).toBeUndefined();
  });

  test("that of an earlier namespace is shown only to whoever can read its record", async ({ kube, ns }) => {
    const record = await kept(kube, ns);
    await kube.delete(namespace(ns));
    await untilGone(kube, namespace(ns));
    const { stdout } = await kube.pratique(["status", "kubecluster/edge", "-A", "-o", "json"]);
    expect(JSON.parse(stdout).items).toContainEqual(itemIn(ns, `pratique.dev/record=${record.metadata.name}`));
    await kube.create(namespace(ns));
    expect(await status(kube, ns, "kubecluster/edge", ...(await tenantIn(kube, ns)))).toMatchObject({
      code: 2,
      output: `pratique: no kubecluster/edge in namespace ${ns} uses Pratique\n`,
    });
  });

  test("one that the first release kept is listed, a damaged one is a line, and a deleted one is not", async ({
    kube,
    ns,
  }) => {
    const [record, tenant] = await Promise.all([kept(kube, ns), tenantIn(kube, ns)]);
    await kube.merge(record, { metadata: { annotations: { "clusters.pratique.dev/namespace-uid": null } } });
    await eventually(async () => {
      await kube.merge(secret(ns, "edge-kubeconfig"), { metadata: { annotations: { [KEPT]: null } } });
      expect(await itemsOf(kube, ns, "kubecluster/edge", ...tenant)).toMatchObject([{ state: "kept", children: [] }]);
    });
    expect(await itemsOf(kube, ns, "kubecluster/edge")).toEqual([itemIn(ns, "to take it back")]);
    await kube.merge(record, { data: { "record.json": base64('{"format":1,"current":"for no eyes"') } });
    const { code, output } = await status(kube, ns, "kubecluster/edge");
    expect([code, output]).toEqual([0, saying("is damaged; restore it")]);
    expect(output).not.toContain("for no eyes");
    await kube.delete(record);
    await eventually(async () => expect(await noteIn(kube, ns)).toBe("none"));
    expect(await status(kube, ns, "kubecluster/edge", ...tenant)).toMatchObject({ code: 2, stdout: "" });
  });

  test("a finalizer that is removed during the first stage leaves machines that may exist", async ({ kube, ns }) => {
    await kube.create(recipeWith(ns, ["infrastructure"]));
    const cluster = await kube.create(kubeCluster(ns, "edge"));
    await (await nextRun(kube, cluster)).start();
    await kube.delete(cluster);
    await kube.merge(cluster, { metadata: { finalizers: null } });
    expect(await itemsOf(kube, ns, "kubecluster/edge")).toMatchObject([
      { state: "kept", children: [{ name: "node/control-1", message: "control, may exist" }] },
    ]);
  });
});
