import { describe, expect } from "vitest";
import { BUSYBOX } from "../e2e/support/fixtures.js";
import { ok } from "../support/kube.js";
import { manifest } from "../support/objects.js";
import { etcdMembers, expectReady, expectTraffic } from "./expectations.js";
import { callWorkload, HEALTHY, LONG, PROXY, STORED, test, untilRolledOut, WORKER } from "./site.js";

/** A pod on that node that no eviction can remove. */
function guardedPod(nodeName) {
  const labels = { app: "guarded" };
  const containers = [{ name: "app", image: BUSYBOX, command: ["sleep", "3600"] }];
  const budget = { minAvailable: 1, selector: { matchLabels: labels } };
  return [
    manifest("v1", "Pod", "default", "guarded", {}, { metadata: { labels }, spec: { nodeName, containers } }),
    manifest("policy/v1", "PodDisruptionBudget", "default", "guarded", {}, { spec: budget }),
  ];
}

describe("one of three control nodes", LONG, () => {
  test("that is the endpoint is killed, and replaced in one edit", async ({ site }) => {
    const dead = await site.endpoint();
    const [pod, budget] = guardedPod(dead.address);
    await site.inside(async (edge) => {
      await edge.apply([pod, budget]);
      await ok(edge.kubectl(["wait", "--for=condition=Ready", "pod/guarded", "--timeout=2m"]));
    });
    await dead.kill();
    const killedAt = Date.now();
    await expect.poll(site.health).toMatchObject({ ready: "False" });

    const successor = await site.replace(dead);

    const controls = (await site.controls()).map(({ address }) => address);
    const status = await site.status();
    expect(controls).toContain(status.endpoint);
    expect(Date.parse(status.lastSnapshotAt)).toBeGreaterThan(killedAt);
    const { stdout } = await ok(PROXY.run("grep", "-oP", "server \\S+ \\K[\\d.]+", "/etc/haproxy/haproxy.cfg"));
    expect(stdout.trim().split("\n").sort()).toEqual(controls.toSorted());
    await site.inside(async (edge) => {
      await expectReady(edge, ...controls, WORKER.address);
      expect((await etcdMembers(edge, successor.address)).sort()).toEqual(controls.toSorted());
      expect((await edge.get(STORED)).data).toEqual(STORED.data);
      expect(await edge.get(pod)).toBeUndefined();
      await untilRolledOut(edge);
      await expectTraffic(edge, `replaced-${killedAt}`, WORKER.address, successor.address);
    });
    expect(await callWorkload()).toBe("hello");
    await expect.poll(site.health).toEqual(HEALTHY);
  });
});
