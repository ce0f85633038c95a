import { describe, expect } from "vitest";
import { test as base } from "../e2e/support/fixtures.js";
import { kubeCluster, metal, saying } from "../support/clusters.js";
import { ok } from "../support/kube.js";
import { expectReady, expectTraffic, nodesOf } from "./expectations.js";
import { commandsUnder, follow } from "./runbook.js";
import {
  applied,
  credentials,
  deleted,
  ended,
  HOSTS,
  inside,
  installRecipe,
  OLD_VERSION,
  printed,
  VERSION,
} from "./support.js";

const [control, worker] = [HOSTS[11], HOSTS[13]];
const RECIPE = "kubeadm-changing";

const clusterAt = (version, params) =>
  kubeCluster("default", "earlier", {
    ...{ recipe: RECIPE, version, credentials: { secretName: "earlier-keys" } },
    pools: [
      { ...metal(control.address), name: "control", role: "control" },
      { ...metal(worker.address), params: params ?? { labels: { "example.com/kept": "yes" } } },
    ],
  });

/** The recipe of the first release builds it, and today's takes over. */
const test = base.extend({
  built: [
    async ({ kube }, use) => {
      await Promise.all([control, worker].map((host) => host.kill().then(() => host.start(OLD_VERSION))));
      await installRecipe(kube, RECIPE, { image: process.env.RECIPE_RELEASED_IMAGE });
      await kube.apply(await credentials("default", "earlier-keys", [control, worker]));
      const cluster = clusterAt(OLD_VERSION, { labels: { "example.com/kept": "yes", "example.com/dropped": "yes" } });
      await applied(kube, cluster);
      await installRecipe(kube, RECIPE);
      await use(cluster);
      await deleted(kube, cluster);
    },
    { scope: "file" },
  ],
});

const BREAK_KUBEADM = String.raw`
rm /usr/bin/kubeadm
printf '#!/bin/sh\n[ $1 != upgrade ] || { echo broken on purpose >&2; exit 1; }\nexec /opt/kubernetes/${VERSION}/kubeadm "$@"\n' >/usr/bin/kubeadm
chmod +x /usr/bin/kubeadm
`;

const serverVersion = async (edge) => JSON.parse(await printed(edge, "get", "--raw=/version")).gitVersion;

// Each test goes on from the one before.
describe("a cluster that the released recipe built", { timeout: 1_500_000 }, () => {
  test("says which nodes an upgrade that failed halfway has reached, and cannot simply go back", async ({
    kube,
    built,
  }) => {
    await Promise.all([control, worker].map((host) => host.install(VERSION)));
    await ok(worker.run("sh", "-ec", BREAK_KUBEADM));
    expect(await applied(kube, clusterAt(VERSION), "Failed")).toMatchObject({
      message: saying("broken on purpose"),
      nodes: [{ version: VERSION }, { version: OLD_VERSION }],
    });
    expect(await inside(kube, built, serverVersion)).toBe(VERSION);
    expect(await kube.tryApply(clusterAt(OLD_VERSION))).toMatchObject({ code: 1, stderr: saying("spec.version") });
  });

  test("is taken back by the runbook", async ({ kube, built }) => {
    const [pause, copy, stop, restore, start, deleteNodes, resume] = commandsUnder("Restore etcd");
    const [putBack, abandon] = commandsUnder("Take an upgrade back");
    const { stdout } = await ok(control.run("ls", "/var/lib/pratique/snapshots"));
    const login = `admin@${control.address}`;
    const values = {
      CLUSTER: built.metadata.name,
      NODES: login,
      SOURCE: login,
      SNAPSHOT: /^.*(?=\.db$)/m.exec(stdout)[0],
    };
    await follow(kube, [pause, copy, stop], values);
    await Promise.all([control, worker].map((host) => host.install(OLD_VERSION)));
    await follow(kube, [putBack, restore, start, deleteNodes, abandon, resume], values);
    const { generation } = (await kube.get(built)).metadata;
    const status = await ended(kube, built, (one) => one.observedGeneration === generation);

    expect(status.version).toBe(OLD_VERSION);
    expect(Date.parse(status.certificatesExpireAt)).toBeGreaterThan(Date.now());
    await inside(kube, built, async (edge) => {
      expect(await serverVersion(edge)).toBe(OLD_VERSION);
      await expectReady(edge, control.address, worker.address);
      const nodes = await nodesOf(edge);
      expect(nodes.map(({ status }) => status.nodeInfo.kubeletVersion)).toEqual([OLD_VERSION, OLD_VERSION]);
      // The released recipe set both.
      expect(Object.keys(nodes[1].metadata.labels).filter((key) => key.startsWith("example.com/"))).toEqual([
        "example.com/kept",
      ]);
      await expectTraffic(edge, "back", worker.address, control.address);
    });
  });
});
