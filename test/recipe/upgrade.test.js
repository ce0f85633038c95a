import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { describe, expect } from "vitest";
import { saying } from "../support/clusters.js";
import { ok } from "../support/kube.js";
import { expectReady, nodesOf } from "./expectations.js";
import { callWorkload, HEALTHY, LONG, SITE, testAt, WORKER } from "./site.js";
import { OLD_VERSION, printed, REPOSITORY, SNAPSHOT_VOLUME, VERSION } from "./support.js";

const test = testAt(OLD_VERSION);

/** Calls the workload four times a second until the action ends, and gives every answer or error. */
async function answersDuring(action) {
  const calls = [];
  let hasEnded = false;
  const calling = (async () => {
    for (; !hasEnded; await setTimeout(250))
      calls.push(callWorkload().catch((error) => `${new Date().toISOString()} ${error.cause ?? error}`));
  })();
  await action().finally(() => (hasEnded = true));
  await calling;
  return Promise.all(calls);
}

const podsOf = async (edge, ...args) => JSON.parse(await printed(edge, "get", "pods", "--output=json", ...args)).items;

describe("an upgrade by one minor version", LONG, () => {
  test("that fails before any node runs it can be called off", async ({ site }) => {
    const controls = await site.controls();
    // kubeadm is there, and the images are not.
    for (const host of [...controls, WORKER])
      await ok(host.run("ln", "-sf", `/opt/kubernetes/${VERSION}/kubeadm`, "/usr/bin"));
    const status = await site.change({ version: VERSION }, "Failed");
    expect(status).toMatchObject({ stage: "kubernetes", message: saying("[ERROR ") });
    expect(status.nodes.map(({ version }) => version)).toEqual(Array(4).fill(OLD_VERSION));
    expect(await site.change({ version: OLD_VERSION })).toMatchObject({ version: OLD_VERSION });
  });

  test("reaches every part, and the workload answers throughout", async ({ site }) => {
    for (const host of [...(await site.controls()), WORKER]) await host.install(VERSION);
    const uidsOf = async (edge) => (await podsOf(edge, "--selector=app=web")).map(({ metadata }) => metadata.uid);
    const before = await site.inside(uidsOf);

    const answers = await answersDuring(() => site.change({ version: VERSION }));
    console.log(`the workload was called ${answers.length} times`);
    expect(answers.filter((answer) => answer !== "hello")).toEqual([]);
    expect(answers.length).toBeGreaterThan(100);

    await site.inside(async (edge) => {
      await expectReady(edge, ...(await site.nodeNames()));
      for (const { spec, status } of await nodesOf(edge))
        expect([status.nodeInfo.kubeletVersion, spec.unschedulable]).toEqual([VERSION, undefined]);
      const images = async () =>
        new Set((await podsOf(edge, "--namespace=kube-system")).map(({ spec }) => spec.containers[0].image));
      const parts = ["apiserver", "controller-manager", "scheduler", "proxy"].map((one) => `kube-${one}:${VERSION}`);
      await expect.poll(images).toEqual(new Set([...parts, "etcd:3.5.16"].map((one) => `${REPOSITORY}/${one}`)));
      expect(await podsOf(edge, "--namespace=kube-system", "--selector=example.com/patched")).toHaveLength(3);
      // Every node was drained.
      expect((await uidsOf(edge)).filter((uid) => before.includes(uid))).toEqual([]);
    });
    await expect.poll(site.health).toEqual(HEALTHY);
  });

  test("has left a snapshot of before on each control node, for root alone, and in the volume", async ({
    kube,
    site,
  }) => {
    expect(Date.parse((await site.status()).lastSnapshotAt)).toBeLessThan(Date.now());
    const name = (await readdir(join(SNAPSHOT_VOLUME, (await kube.marks(SITE)).record))).sort().at(-1);
    expect(name).toMatch(`Z-${OLD_VERSION}.db`);
    for (const host of await site.controls()) {
      const path = `/var/lib/pratique/snapshots/${name}`;
      expect((await ok(host.run("stat", "--format=%U %a", path))).stdout).toBe("root 600\n");
      const { stdout } = await ok(
        host.run("/etc/pratique/bin/run-etcd-tool", "etcdutl", "snapshot", "status", path, "-w=json"),
      );
      expect(JSON.parse(stdout).totalKey).toBeGreaterThan(100);
    }
  });
});
