import { once } from "node:events";
import { createReadStream, existsSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { test as base } from "../e2e/support/fixtures.js";
import { kubeCluster, metal } from "../support/clusters.js";
import { grantedNamespace } from "../support/fixtures.js";
import { ok, run } from "../support/kube.js";
import { expectReady, expectTraffic, nodesOf } from "./expectations.js";
import { applied, credentials, deleted, HOSTS, inside, installRecipe, OLD_VERSION, VERSION } from "./support.js";

const { RECIPE_HOSTS } = process.env;
const host = HOSTS[11];
const GATEWAY = host.address.replace(/\d+$/, "1");
const printedOn = async (script) => (await ok(host.run("sh", "-ec", script))).stdout.trim();

/** Makes it a machine with no Kubernetes, no CNI plugins and no folder for keys, whose link systemd-networkd manages. */
const PREPARE = String.raw`
rm -rf /usr/lib/cni /etc/apt/keyrings /etc/apt/sources.list /etc/apt/sources.list.d/*
printf '[Match]\nName=eth0\n[Network]\nAddress=${host.address}/24\nGateway=${GATEWAY}\n' >/etc/systemd/network/eth0.network
# These two settings are the test's need, since the hosts share a kernel, and the recipe overwrites their file.
mkdir /etc/systemd/system/containerd.service.d
cat >/etc/systemd/system/containerd.service.d/test.conf <<END
[Service]
ExecStartPre=/bin/sed -i -e /^restrict_oom/d -e /^disable_apparmor/d -e '/^sandbox_image/a restrict_oom_score_adj = true' -e '/^sandbox_image/a disable_apparmor = true' /etc/containerd/config.toml
END
mkdir /etc/systemd/system/systemd-networkd.service.d
printf '[Service]\nEnvironment=SYSTEMD_LOG_LEVEL=debug\n' >/etc/systemd/system/systemd-networkd.service.d/test.conf
systemctl daemon-reload
ip address flush eth0
systemctl start systemd-networkd
until ip route | grep -q default; do sleep 1; done
`;

/** Adds a route, and prints what networkd makes of it. With no udev it removes none, but it does so to those it tracks. */
const TRY_ROUTE = `
ip route add "$1" via ${GATEWAY}
until journalctl --unit systemd-networkd --output cat | grep -F "dst: $1"; do sleep 1; done
`;
const logOfRoute = async (cidr) => (await ok(host.run("timeout", "60", "sh", "-ec", TRY_ROUTE, "sh", cidr))).stdout;

async function serveRepository() {
  const folder = await mkdtemp(join(RECIPE_HOSTS, "apt-"));
  await ok(
    run(join(import.meta.dirname, "apt-repository"), [folder, `${RECIPE_HOSTS}.built/root`, OLD_VERSION, VERSION]),
  );
  const server = createServer(({ url }, response) => {
    const path = join(folder, new URL(url, "http://any").pathname);
    if (existsSync(path)) createReadStream(path).pipe(response);
    else response.writeHead(404).end();
  });
  await once(server.listen(0, GATEWAY), "listening");
  return server;
}

const test = base.extend({
  home: [
    async ({ kube }, use) => {
      const server = await serveRepository();
      await host.kill();
      await host.start();
      for (const version of [OLD_VERSION, VERSION]) await host.loadImages(version);
      await printedOn(PREPARE);
      await installRecipe(kube, "kubeadm-apt", {
        env: { PACKAGE_REPOSITORY: `http://${GATEWAY}:${server.address().port}/$MINOR` },
      });
      const ns = await grantedNamespace(kube);
      await kube.apply(await credentials(ns, "keys", [host]));
      await use(ns);
      server.close();
    },
    { scope: "file" },
  ],
});

const clusterAt = (ns, version) =>
  kubeCluster(ns, "packaged", {
    ...{ recipe: "kubeadm-apt", version, credentials: { secretName: "keys" } },
    pools: [{ ...metal(host.address), role: "control" }],
  });

const versionsOf = (...packages) => printedOn(`dpkg-query --show --showformat='\${Version} ' ${packages.join(" ")}`);

// Each test goes on from the one before.
describe("a node whose programs come from an apt repository", { timeout: 1_200_000 }, () => {
  test("is built, with the CNI plugins of Kubernetes' package, and networkd then ignores routes", async ({
    kube,
    home,
  }) => {
    expect(await logOfRoute("198.51.100.0/24")).toContain("Received new foreign route");
    const cluster = clusterAt(home, OLD_VERSION);
    await applied(kube, cluster);
    expect(await logOfRoute("203.0.113.0/24")).toContain("Ignoring");
    expect(await printedOn("apt-mark showhold")).toBe("kubeadm\nkubectl\nkubelet");
    await inside(kube, cluster, (edge) => expectTraffic(edge, "built", host.address, host.address));
  });

  test("is upgraded, and containerd with it", async ({ kube, home }) => {
    const cluster = clusterAt(home, VERSION);
    await applied(kube, cluster);
    const release = `${VERSION.slice(1)}-1.1`;
    expect(await versionsOf("containerd", "kubeadm", "kubectl", "kubelet")).toBe(
      `99-1 ${release} ${release} ${release}`,
    );
    await inside(kube, cluster, async (edge) => {
      await expectReady(edge, host.address);
      expect((await nodesOf(edge))[0].status.nodeInfo.kubeletVersion).toBe(VERSION);
      await expectTraffic(edge, "upgraded", host.address, host.address);
    });
  });

  test("loses the packages, the repository and its snapshots with the cluster", async ({ kube, home }) => {
    const left = "find /usr/bin /etc/apt /etc/systemd /var/lib -maxdepth 2 -name 'kube*' -type l -o -name '*pratique*'";
    expect(await printedOn(left)).toContain("/var/lib/pratique");
    await deleted(kube, clusterAt(home, VERSION));
    expect(await printedOn(left)).toBe("");
  });
});
