import { describe, expect } from "vitest";
import { ok } from "../support/kube.js";
import { manifest } from "../support/objects.js";
import { LONG, test, WORKER, WORKER_MARKS } from "./site.js";

const nodeOf = (site, { address }) => site.inside((edge) => edge.get(manifest("v1", "Node", undefined, address)));

async function marksOf(site, host) {
  const { metadata, spec } = await nodeOf(site, host);
  const labels = Object.entries(metadata.labels).filter(([key]) => key.startsWith("example.com/"));
  return { labels: Object.fromEntries(labels), taints: spec.taints ?? [] };
}

describe("a pool's labels and taints", LONG, () => {
  test("are on a new Node, whose kubelet registers with the taints", async ({ site }) => {
    expect(await marksOf(site, WORKER)).toEqual(WORKER_MARKS);
    const { stdout } = await ok(WORKER.run("cat", "/var/lib/kubelet/kubeadm-flags.env"));
    expect(stdout).toContain("--register-with-taints=example.com/dedicated=web:NoSchedule");
  });

  test("change in place, and those of others stay", async ({ site }) => {
    const { pools } = await site.spec();
    const [control] = await site.controls();
    const kubectl = (...args) => site.inside((edge) => ok(edge.kubectl(args)));
    await kubectl("taint", "node", WORKER.address, "example.com/foreign:PreferNoSchedule");
    await kubectl("label", "node", WORKER.address, "example.com/foreign=yes");
    const foreign = { key: "example.com/foreign", effect: "PreferNoSchedule" };
    const kubeadms = { key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" };
    const slow = { key: "example.com/slow", effect: "PreferNoSchedule" };

    await site.change({
      pools: pools.map((pool) => ({ ...pool, labels: { "example.com/row": "2" }, taints: [slow] })),
    });
    expect(await marksOf(site, WORKER)).toEqual({
      labels: { "example.com/row": "2", "example.com/foreign": "yes" },
      taints: [foreign, slow],
    });
    expect((await marksOf(site, control)).taints).toEqual([kubeadms, slow]);

    await site.change({ pools });
    expect(await marksOf(site, control)).toEqual({ labels: {}, taints: [kubeadms] });
    await kubectl("taint", "node", WORKER.address, "example.com/foreign-");
    await kubectl("label", "node", WORKER.address, "example.com/foreign-");
    expect(await marksOf(site, WORKER)).toEqual(WORKER_MARKS);
  });
});
