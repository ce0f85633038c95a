import { describe, expect } from "vitest";
import { ok } from "../support/kube.js";
import { configMap } from "../support/objects.js";
import { etcdMembers, expectReady, expectTraffic, nodesOf } from "./expectations.js";
import { commandsUnder, follow } from "./runbook.js";
import { callWorkload, HEALTHY, LONG, SITE, STORED, test, untilRolledOut, WORKER } from "./site.js";
import { ended, printed } from "./support.js";

const TOOLS = "/etc/pratique/bin";
const later = configMap("default", "later", {}, { since: "after the snapshot" });

/** The last one that the stage took, and the control nodes that have it. */
async function lastSnapshot(site) {
  const controls = await site.controls();
  const lists = await Promise.all(controls.map((host) => host.run("ls", "/var/lib/pratique/snapshots")));
  const name = lists
    .flatMap(({ stdout }) => stdout.match(/^\d.*(?=\.db$)/gm) ?? [])
    .sort()
    .at(-1);
  return { name, holders: controls.filter((_, i) => lists[i].stdout.includes(`${name}.db`)) };
}

describe("the runbook's restore", LONG, () => {
  test("takes three control nodes back to before one was replaced", async ({ kube, site }) => {
    // After replace.test.js, the snapshot is there already.
    if ((await lastSnapshot(site)).holders.length !== 2) await site.replace(await site.endpoint());
    const { name, holders } = await lastSnapshot(site);
    expect(holders).toHaveLength(2);
    await site.inside(async (edge) => {
      await edge.delete(STORED);
      await edge.apply(later);
    });

    const controls = (await site.controls()).map(({ address }) => address);
    await follow(kube, commandsUnder("Restore etcd"), {
      CLUSTER: SITE.metadata.name,
      NODES: controls.map((address) => `admin@${address}`).join(" "),
      SNAPSHOT: name,
      SOURCE: `admin@${holders[0].address}`,
    });
    const { generation } = (await kube.get(SITE)).metadata;
    const { endpoint } = await ended(kube, SITE, (status) => status.observedGeneration === generation);

    await site.inside(async (edge) => {
      expect((await edge.get(STORED)).data).toEqual(STORED.data);
      expect(await edge.get(later)).toBeUndefined();
      await expectReady(edge, ...controls, WORKER.address);
      for (const node of controls) expect((await etcdMembers(edge, node)).sort()).toEqual(controls.toSorted());
      const marked = (await nodesOf(edge)).filter(
        ({ metadata }) => "node-role.kubernetes.io/control-plane" in metadata.labels,
      );
      expect(marked).toHaveLength(3);
      for (const map of ["kube-proxy", "kubeadm-config"])
        expect(await printed(edge, "get", "-n", "kube-system", "configmap", map, "-o", "jsonpath={.data}")).toContain(
          `${endpoint}:6443`,
        );
      await untilRolledOut(edge);
      const successor = controls.find((one) => !holders.some(({ address }) => address === one));
      await expectTraffic(edge, `restored-${Date.now()}`, WORKER.address, successor);
    });
    await expect.poll(callWorkload).toBe("hello");
    await expect.poll(site.health).toEqual(HEALTHY);
  });

  test("refuses a damaged snapshot, and a control plane that still runs", async ({ site }) => {
    const { name, holders } = await lastSnapshot(site);
    const [host] = holders;
    const cut = `head -c 500000 /var/lib/pratique/snapshots/${name}.db | ${TOOLS}/keep-snapshot cut`;
    expect(await host.run("sh", "-c", cut)).toMatchObject({ code: 1, stderr: expect.stringContaining("is damaged") });
    expect((await ok(host.run("ls", "/var/lib/pratique/snapshots"))).stdout).not.toContain("cut");
    const member = (await ok(host.run(`${TOOLS}/etcd-member`))).stdout.trim();
    expect(await host.run(`${TOOLS}/restore-etcd`, name, member)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("first stop the kubelet"),
    });
  });
});
