import { describe, expect } from "vitest";
import { test as base } from "../e2e/support/fixtures.js";
import { balancer, control, kubeCluster, metal, statusOf } from "../support/clusters.js";
import { grantedNamespace } from "../support/fixtures.js";
import { ok } from "../support/kube.js";
import { etcdMembers, expectReady } from "./expectations.js";
import { applied, credentials, deleted, HOSTS, inside, installRecipe, printed, VERSION } from "./support.js";

const [one, two, three, four, proxy] = HOSTS;
const worker = HOSTS[12];

const test = base.extend({
  home: [
    async ({ kube }, use) => {
      const nodes = [one, two, three, four, worker];
      await Promise.all([...nodes, proxy].map((host) => host.kill()));
      await Promise.all([proxy.start(), ...nodes.map((host) => host.start(VERSION))]);
      await installRecipe(kube);
      const ns = await grantedNamespace(kube);
      await kube.apply(await credentials(ns, "keys", [worker]));
      await use(ns);
      await deleted(kube, clusterOf(ns));
    },
    { scope: "file" },
  ],
});

const clusterOf = (ns, spec) =>
  kubeCluster(ns, "balanced", { recipe: "kubeadm", version: VERSION, credentials: { secretName: "keys" }, ...spec });
const trio = (more) => control(3, { name: "trio", ...more });
const loadBalancers = [balancer("api", ["trio"])];
const LEFT = ["trio-2", "trio-3", "trio-4"];

// Each test goes on from the one before.
describe("three machines of the module behind a load balancer", { timeout: 1_500_000 }, () => {
  test("one is killed with a worker, and one edit replaces it and drops the worker", async ({ kube, home }) => {
    await applied(kube, clusterOf(home, { pools: [trio(), metal(worker.address)], loadBalancers }));
    await Promise.all([one.kill(), worker.kill()]);

    // At once, while their Nodes still count as Ready.
    const cluster = clusterOf(home, { pools: [trio({ remove: ["trio-1"] })], loadBalancers });
    await applied(kube, cluster);
    const { stdout } = await ok(proxy.run("grep", "-o", "[0-9.]*[0-9]:6443", "/etc/haproxy/haproxy.cfg"));
    expect(stdout).toBe([two, three, four].map(({ address }) => `${address}:6443\n`).join(""));
    await inside(kube, cluster, async (edge) => {
      await expectReady(edge, ...LEFT);
      expect((await etcdMembers(edge, "trio-4")).sort()).toEqual(LEFT);
    });
  });

  test("the load balancer is killed and removed, and the endpoint moves to a node", async ({ kube, home }) => {
    await proxy.kill();
    const cluster = clusterOf(home, { pools: [trio({ remove: ["trio-1"] })], loadBalancers: [] });
    expect(LEFT).toContain((await applied(kube, cluster)).endpoint);
    await inside(kube, cluster, async (edge) => {
      expect(await printed(edge, "config", "view")).not.toContain(proxy.address);
      await expectReady(edge, ...LEFT);
    });
    await expect.poll(() => statusOf(kube, cluster)).toMatchObject({ state: "ready" });
  });
});
