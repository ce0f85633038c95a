import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect as connectTls } from "node:tls";
import { afterAll, beforeAll, describe } from "vitest";
import { kubeconfigOf, startCluster } from "../../dist/sandbox/cluster.js";
import { findPrograms } from "../../dist/sandbox/programs.js";
import { control, kubeCluster, recipeWith, saying, until, workers } from "../support/clusters.js";
import { startFaultProxy } from "../support/fault-proxy.js";
import { test } from "../support/fixtures.js";
import { ok, refOf } from "../support/kube.js";
import { manifest } from "../support/objects.js";
import { nextRun, pass, SUCCESS } from "../support/played-kubelet.js";

/** A real API server that stands for the cluster that a recipe has built. Nothing else tends its Nodes. */
let site;
beforeAll(async () => {
  const programs = await findPrograms(["etcd", "kube-apiserver"]);
  site = await startCluster("site", {
    dir: await mkdtemp(join(tmpdir(), "pratique-test-")),
    programs,
    controllerManager: false,
  });
});
afterAll(async () => {
  site.client.close();
  await site.plane.stop();
  await rm(site.dir, { recursive: true, force: true });
});

const nodeNamed = (name) => manifest("v1", "Node", undefined, name);

async function showNode(name, status) {
  const [object, patch] = [nodeNamed(name), { status: { conditions: [{ type: "Ready", status }] } }];
  await site.client.write({ do: "apply", ref: refOf(object), object });
  await site.client.write({ do: "merge", ref: refOf(object), subresource: "status", patch });
}

const kubeconfigFor = (more) => kubeconfigOf([{ ...site.plane, name: "site", ...more }]);

async function builtWith(kube, ns, kubeconfig, spec, stages = ["kubernetes"]) {
  await kube.create(recipeWith(ns, stages));
  const cluster = await kube.create(kubeCluster(ns, "edge", spec));
  await pass(kube, cluster, ["kubernetes"], { kubernetes: { secrets: { kubeconfig } } });
  return cluster;
}

async function proxied(onTestFinished, fault) {
  const proxy = await startFaultProxy(site.plane);
  onTestFinished(() => proxy.close());
  return Object.assign(proxy, { fault });
}

async function servedExpiry() {
  const { hostname: host, port } = new URL(site.plane.server);
  const socket = connectTls({ host, port, ca: site.plane.ca });
  await once(socket, "secureConnect");
  const { validTo } = new X509Certificate(socket.getPeerCertificate().raw);
  socket.destroy();
  return new Date(validTo).toISOString().replace(".000", "");
}

describe.concurrent("the health of a cluster", () => {
  test("a dead control node shows, holds an upgrade, and is replaced; then the API server stops", async ({
    kube,
    ns,
    expect,
  }) => {
    for (const name of ["control-1", "control-3", "work-1"]) await showNode(name, "True");
    await showNode("control-2", "Unknown");
    const specWith = (more, version) => ({ pools: [control(3, more), workers(1)], ...(version && { version }) });
    const cluster = await builtWith(kube, ns, kubeconfigFor(), specWith(), ["kubernetes", "drain"]);
    const first = await until(kube, cluster, { phase: "Ready" });
    expect(first).toMatchObject({
      ...{ state: "not ready", message: "control-2 is not ready; 4 nodes at v1.34.3" },
      conditions: expect.arrayContaining([expect.objectContaining({ type: "Ready", status: "False" })]),
      nodes: [true, false, true, true].map((ready) => ({ ready })),
      certificatesExpireAt: await servedExpiry(),
    });
    expect((await kube.pratique(["status", "-n", ns])).stdout).toMatch(/node\/control-2 +not ready/);

    await kube.merge(cluster, { spec: { ...specWith({}, "v1.35.0"), paused: true } });
    await until(kube, cluster, { state: "paused", message: saying("control-2 is not ready") });
    await kube.merge(cluster, { spec: { paused: null } });
    const held = await until(kube, cluster, { stage: "kubernetes", state: "error" });
    expect([held.job, held.message]).toEqual([undefined, saying("could cost etcd its quorum while control-2 is down")]);

    await kube.merge(cluster, { spec: specWith({ remove: ["control-2"] }, "v1.34.3") });
    const drain = await nextRun(kube, cluster);
    expect(drain.input).toMatchObject({ stage: "drain", nodes: ["control-2"] });
    await site.client.write({ do: "delete", ref: refOf(nodeNamed("control-2")) });
    await drain.end(SUCCESS);
    const joining = await nextRun(kube, cluster);
    await showNode("control-4", "True");
    await joining.end(SUCCESS);
    await pass(kube, cluster, ["kubernetes"]);
    await ok(kube.kubectl(["wait", "--for=condition=Ready", "--timeout=45s", "-n", ns, "kubecluster/edge"]));

    await site.plane.stop();
    await until(kube, cluster, { phase: "Ready", state: "not ready", message: saying("its API server is not ready") });
    await kube.delete(cluster);
  });

  test("a cluster that never answers holds up no stage, and checks can be switched off", async ({
    kube,
    ns,
    expect,
    onTestFinished,
  }) => {
    const proxy = await proxied(onTestFinished, () => "stall");
    const cluster = await builtWith(kube, ns, kubeconfigFor({ server: proxy.url }), {}, ["kubernetes", "addons"]);
    await pass(kube, cluster, ["addons"]);
    await until(kube, cluster, { state: "not ready", message: saying("no answer within 10 s") });
    expect(new Set(proxy.requests.map(({ method, path }) => `${method} ${path}`))).toEqual(new Set(["GET /readyz"]));
    await kube.merge(cluster, { spec: { maintenance: { skipHealthCheck: true } } });
    await until(kube, cluster, { state: "ready", message: "1 node at v1.34.3" });
  });

  test.for([
    [500, "not ready", "its API server is not ready: HTTP 500 Internal Server Error; 1 node at v1.34.3"],
    [403, "ready", "1 node at v1.34.3; its health is not checked: the kubeconfig may not get /readyz and list Nodes"],
  ])(
    "the answer %i is shown without the server's words",
    async ([code, state, message], { kube, ns, onTestFinished }) => {
      const proxy = await proxied(onTestFinished, () => code);
      const cluster = await builtWith(kube, ns, kubeconfigFor({ server: proxy.url }));
      await until(kube, cluster, { phase: "Ready", state, message });
      await kube.delete(cluster);
    },
  );

  test("a kubeconfig's command is not run", async ({ kube, ns, expect }) => {
    const marker = join(site.dir, "ran");
    const config = JSON.parse(kubeconfigFor());
    config.users[0].user = {
      exec: { apiVersion: "client.authentication.k8s.io/v1", command: "touch", args: [marker] },
    };
    const cluster = await builtWith(kube, ns, JSON.stringify(config));
    await until(kube, cluster, {
      state: "ready",
      message: saying('its health is not checked: the kubeconfig uses "exec"'),
    });
    expect(existsSync(marker)).toBe(false);
  });
});
