import { gunzipSync } from "node:zlib";
import { describe, expect } from "vitest";
import { test as base } from "../e2e/support/fixtures.js";
import { balancer, control, kubeCluster, metal, saying, workers } from "../support/clusters.js";
import { grantedNamespace } from "../support/fixtures.js";
import { ok } from "../support/kube.js";
import { at, configMap, manifest, secret } from "../support/objects.js";
import { etcdMembers, expectReady, expectTraffic } from "./expectations.js";
import {
  applied,
  credentials,
  deleted,
  HOSTS,
  inside,
  installRecipe,
  OLD_VERSION,
  printed,
  REPOSITORY,
  STATE_NAMESPACE,
  VERSION,
} from "./support.js";

const [first, brought, added, second, proxy] = HOSTS;

/** Something to Jinja, to a shell and to OpenTofu. */
const TEXT = "{{ 6*7 }}$(id) ${6*7} '\"\\n";
const params = { annotations: { "example.com/note": TEXT } };
const ownHost = { ...metal(brought.address), params };

const test = base.extend({
  home: [
    async ({ kube }, use) => {
      await Promise.all([first, brought, added, second, proxy].map((host) => host.kill()));
      await Promise.all([proxy.start(), ...[first, brought, added, second].map((host) => host.start(VERSION))]);
      await installRecipe(kube);
      const ns = await grantedNamespace(kube);
      await kube.apply(await credentials(ns, "keys", [brought]));
      await use(ns);
    },
    { scope: "file" },
  ],
});

const clusterOf = (ns, name, spec) =>
  kubeCluster(ns, name, { recipe: "kubeadm", version: VERSION, credentials: { secretName: "keys" }, ...spec });
const edgeOf = (ns, spec) => clusterOf(ns, "edge", { register: true, ...spec });
const sourceOf = (ns, password) =>
  secret(ns, "from-hub", { "replicate-to": ns, "replicate-to-clusters": "edge" }, { password });
const stored = configMap("default", "stored", {}, { since: "the first control node" });

async function expectReplicated(kube, edge, source) {
  await kube.apply(source);
  await expect.poll(() => edge.get(at(source, source.metadata.namespace))).toMatchObject({ data: source.data });
}

/** Every address of the API that the cluster tells its nodes, and that a worker's kubelet has. */
async function endpointsIn(edge) {
  const texts = await Promise.all([
    printed(edge, "get", "-n", "kube-system", "configmap", "kube-proxy", "kubeadm-config", "-o", "jsonpath={..data}"),
    printed(edge, "get", "-n", "kube-public", "configmap", "cluster-info", "-o", "jsonpath={.data}"),
    ok(brought.run("grep", "server:", "/etc/kubernetes/kubelet.conf")).then(({ stdout }) => stdout),
    printed(edge, "config", "view"),
  ]);
  return [...texts.join().matchAll(/(?:server: https:\/\/|controlPlaneEndpoint: )([\d.]+:\d+)/g)].map(([, one]) => one);
}

async function machinesInState(kube, id) {
  const { data } = await kube.get(secret(STATE_NAMESPACE, `tfstate-default-${id}-state`));
  const { resources } = JSON.parse(gunzipSync(Buffer.from(data.tfstate, "base64")));
  const instances = resources.flatMap((resource) => resource.instances);
  return Object.fromEntries(instances.map(({ index_key, attributes }) => [index_key, attributes.input.value]));
}

const idOf = async (kube, cluster) => (await kube.marks(cluster)).record;

async function expectUnused(host) {
  const folders = ["/etc/kubernetes", "/etc/pratique", "/etc/cni", "/var/lib/etcd", "/var/lib/pratique"];
  expect((await host.run("find", ...folders, "-type", "f")).stdout).toBe("");
  const running = async () => (await host.run("pgrep", "--list-name", "^(kube|etcd|haproxy|httpd)")).stdout;
  await expect.poll(running).toBe("");
}

// Each test goes on from the one before.
describe("the life of a cluster", { timeout: 1_500_000 }, () => {
  test("it comes up, and its nodes are Ready through the kubeconfig Secret", async ({ kube, home }) => {
    const cluster = edgeOf(home, { pools: [control(1, { params }), ownHost] });
    await applied(kube, cluster);
    await inside(kube, cluster, async (edge) => {
      await expectReady(edge, "control-1", brought.address);
      expect((await edge.get(configMap("kube-public", "greeting"))).data).toEqual({ network: "10.244.0.0/16" });
      await edge.apply(stored);
    });
  });

  test("CoreDNS keeps its folder in a mirror, and networkd is told to leave routes alone", async ({ kube, home }) => {
    const { data } = await inside(kube, edgeOf(home), (edge) => edge.get(configMap("kube-system", "kubeadm-config")));
    expect(data.ClusterConfiguration).toContain(`imageRepository: ${REPOSITORY}/coredns\n`);
    const { stdout } = await ok(brought.run("systemd-analyze", "cat-config", "systemd/networkd.conf"));
    expect(stdout).toContain("[Network]\nManageForeignRoutes=no");
  });

  test("params stay text in OpenTofu and in Ansible", async ({ kube, home }) => {
    const cluster = edgeOf(home);
    expect((await machinesInState(kube, await idOf(kube, cluster)))["control-1"].params).toEqual(params);
    const node = await inside(kube, cluster, (edge) => edge.get(manifest("v1", "Node", undefined, brought.address)));
    expect(node.metadata.annotations["example.com/note"]).toBe(TEXT);
  });

  test("it is registered, and a Secret from the hub arrives in it", async ({ kube, home }) => {
    await inside(kube, edgeOf(home), async (edge) => {
      await ok(edge.kubectl(["create", "namespace", home]));
      await expectReplicated(kube, edge, sourceOf(home, "first"));
    });
  });

  test("another cluster neither takes nor resets one of its machines", async ({ kube, home }) => {
    await kube.apply(await credentials(home, "rival", [first]));
    const pools = [{ ...metal(first.address), role: "control" }];
    const rival = clusterOf(home, "rival", { credentials: { secretName: "rival" }, pools });
    const { message } = await applied(kube, rival, "Failed");
    expect(message).toContain(`it belongs to the cluster ${await idOf(kube, edgeOf(home))}`);
    await deleted(kube, rival);
    await inside(kube, edgeOf(home), (edge) => expectReady(edge, "control-1", brought.address));
  });

  test("a worker is added, and pods on different nodes reach each other", async ({ kube, home }) => {
    const cluster = edgeOf(home, { pools: [control(1, { params }), ownHost, workers(1)] });
    await applied(kube, cluster);
    await inside(kube, cluster, async (edge) => {
      await expectReady(edge, "control-1", brought.address, "work-1");
      await expectTraffic(edge, "added", brought.address, "work-1");
    });
  });

  test("routes to other nodes' pods come back by themselves", async () => {
    const routes = async () => (await ok(brought.run("ip", "route", "show", "proto", "211"))).stdout;
    const before = await routes();
    expect(before).toContain(added.address);
    await ok(brought.run("ip", "route", "flush", "proto", "211"));
    await expect.poll(routes).toBe(before);
  });

  test("the control node is replaced, and what was stored is still there", async ({ kube, home }) => {
    const cluster = edgeOf(home, { pools: [control(1, { remove: ["control-1"] }), ownHost, workers(1)] });
    expect(await applied(kube, cluster)).toMatchObject({ endpoint: "control-2" });
    await expectUnused(first);
    await inside(kube, cluster, async (edge) => {
      await expectReady(edge, "control-2", brought.address, "work-1");
      expect((await edge.get(stored)).data).toEqual(stored.data);
      expect(await etcdMembers(edge, "control-2")).toEqual(["control-2"]);
      expect(await endpointsIn(edge)).toEqual(Array(5).fill(`${second.address}:6443`));
      await expectTraffic(edge, "replaced", "work-1", "control-2");
      await expectReplicated(kube, edge, sourceOf(home, "second"));
    });
  });

  const loadBalancers = [
    { ...balancer("api"), roles: [{ name: "api", port: 8443, targetPort: 6443, pools: ["control"] }] },
  ];

  test("the endpoint moves to a load balancer", async ({ kube, home }) => {
    const cluster = edgeOf(home, { pools: [control(1), ownHost, workers(1)], loadBalancers });
    await applied(kube, cluster);
    await inside(kube, cluster, async (edge) => {
      await expectReady(edge, "control-2", brought.address, "work-1");
      expect(await endpointsIn(edge)).toEqual(Array(5).fill(`${proxy.address}:8443`));
      await expectReplicated(kube, edge, sourceOf(home, "third"));
    });
  });

  test("a control node joins through the load balancer, while a worker leaves", async ({ kube, home }) => {
    const cluster = edgeOf(home, { pools: [control(2), ownHost], loadBalancers });
    await applied(kube, cluster);
    await expectUnused(added);
    const { stdout } = await ok(proxy.run("grep", "-o", "[0-9.]*:6443", "/etc/haproxy/haproxy.cfg"));
    expect(stdout).toBe(`${second.address}:6443\n${first.address}:6443\n`);
    await inside(kube, cluster, async (edge) => {
      await expectReady(edge, "control-2", "control-3", brought.address);
      expect((await etcdMembers(edge, "control-3")).sort()).toEqual(["control-2", "control-3"]);
    });
  });

  test("deleting it resets the hosts and empties the OpenTofu state", async ({ kube, home }) => {
    const cluster = edgeOf(home);
    const id = await idOf(kube, cluster);
    expect(Object.keys(await machinesInState(kube, id))).toEqual(["api", "control-2", "control-3"]);
    await deleted(kube, cluster);
    expect(await machinesInState(kube, id)).toEqual({});
    for (const host of [first, brought, added, second, proxy]) await expectUnused(host);
    expect((await ok(brought.run("iptables-save"))).stdout).not.toMatch(/KUBE-|pratique/);
    expect((await ok(brought.run("ip", "route"))).stdout).not.toContain("10.244.");
    expect(await kube.get(secret(home, "edge-kubeconfig"))).toBeUndefined();
  });
});

describe("what is refused", () => {
  test("a host with another key than the credentials know is not touched", async ({ kube, home }) => {
    await kube.apply(await credentials(home, "mistaken", [{ ...brought, host_key: first.host_key }]));
    const pools = [{ ...ownHost, role: "control" }];
    const cluster = clusterOf(home, "mistaken", { credentials: { secretName: "mistaken" }, pools });
    const status = await applied(kube, cluster, "Failed");
    expect(status).toMatchObject({ stage: "configure", message: saying("Host key verification failed") });
    await deleted(kube, cluster);
    await expectUnused(brought);
  });

  test("when the module fails before it makes anything, its error is shown", async ({ kube, home }) => {
    const cluster = clusterOf(home, "unstocked", { pools: [control(1, { name: "other" })] });
    const status = await applied(kube, cluster, "Failed");
    expect(status).toMatchObject({ stage: "infrastructure", message: saying("Error: Invalid index") });
    expect(status.nodes ?? []).toEqual([]);
    await deleted(kube, cluster);
  });

  test("a machine of the module whose address is among the pods' is not touched", async ({ kube, home }) => {
    const cluster = clusterOf(home, "overlapping", { network: "10.200.0.0/16" });
    const status = await applied(kube, cluster, "Failed");
    const message = saying(`control-1 has the address ${first.address}, which is in the pods' network`);
    expect(status).toMatchObject({ stage: "configure", message });
    await expectUnused(first);
    await deleted(kube, cluster);
  });

  test("a node that cannot join is reported so, and the one that did as joined", async ({ kube, home }) => {
    const cluster = clusterOf(home, "partial", { pools: [control(1), ownHost] });
    await ok(brought.run("ln", "-sf", `/opt/kubernetes/${OLD_VERSION}/kubeadm`, "/usr/bin/kubeadm"));
    const status = await applied(kube, cluster, "Failed");
    expect(status).toMatchObject({ stage: "kubernetes", message: saying(`has kubeadm ${OLD_VERSION}`) });
    expect(status.nodes).toMatchObject([
      { name: "control-1", state: "joined" },
      { name: brought.address, state: "exists" },
    ]);
    await deleted(kube, cluster);
    await brought.kill();
  });
});
