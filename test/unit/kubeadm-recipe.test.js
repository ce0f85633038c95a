import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { stageOutput } from "../../dist/features/clusters/contract.js";
import { makeAuthority } from "../../dist/install/certificates.js";
import { failedOutput } from "../../recipes/kubeadm/stage/contract.ts";
import { firstExpiry, isExpired } from "../../recipes/kubeadm/stage/expiry.ts";
import {
  asData,
  inventoryOf,
  knownHosts,
  leavingAddresses,
  namesToResolve,
} from "../../recipes/kubeadm/stage/inventory.ts";
import { machinesIn, moduleVariables, needsModule, reportOf } from "../../recipes/kubeadm/stage/machines.ts";
import { deadAmong, reportOn, workFor } from "../../recipes/kubeadm/stage/membership.ts";
import { ansibleMessage, shortReason, tofuMessage } from "../../recipes/kubeadm/stage/messages.ts";
import { nodeManifests, registrationOf, retainted } from "../../recipes/kubeadm/stage/node-marks.ts";
import { checkJoin, checkRemoval, checkRestart, membersIn } from "../../recipes/kubeadm/stage/quorum.ts";
import { dnsSettings, rangesOf } from "../../recipes/kubeadm/stage/site.ts";
import { shellWords } from "../../recipes/kubeadm/stage/ssh.ts";
import { checkAddresses, checkSupported } from "../../recipes/kubeadm/stage/supported.ts";

const TEXT = "{{ 6*7 }}$(id)";
const KEY = "ssh-ed25519 AAAAC3Nz";

const made = (name, role, more) => ({ name, pool: name.split("-")[0], role, ...more });
const brought = (host, more) => ({ name: host, pool: "metal", role: "worker", host, ...more });
const machine = (last) => ({ address: `192.0.2.${last}`, host_key: KEY });
const api = (...targets) => ({ name: "lb", count: 1, roles: [{ name: "api", port: 443, targetPort: 6443, targets }] });

const MACHINES = {
  nodes: { "control-1": machine(1), "control-2": machine(2) },
  load_balancers: { lb: { address: "api.example", machines: [machine(9)] } },
};

const topology = (more) => ({
  ...{ version: "v1.34.3", network: "10.244.0.0/16", nodes: [made("control-1", "control")], loadBalancers: [] },
  ...{ endpoint: { node: "control-1" }, ...more },
});

const inputOf = (target, more) => ({
  ...{ cluster: { namespace: "team", name: "edge", id: "edge-12" }, stage: "kubernetes", nodes: [] },
  ...{ target: topology(target), outputs: { infrastructure: MACHINES }, ...more },
});

const groupsOf = ({ all }) =>
  Object.fromEntries(Object.entries(all.children).map(([name, { hosts }]) => [name, Object.keys(hosts)]));

function failureOf(action) {
  try {
    action();
  } catch (error) {
    return stageOutput.parse(failedOutput(error));
  }
}

describe("the module", () => {
  test("is asked for the machines that nobody brought, with their params as they were typed", () => {
    const nodes = [made("control-1", "control", { params: { size: TEXT } }), brought("a.example")];
    expect(moduleVariables(inputOf({ nodes, loadBalancers: [api("control-1")] }), "/keys", KEY)).toEqual({
      cluster: { namespace: "team", name: "edge", id: "edge-12", params: {} },
      nodes: { "control-1": { pool: "control", role: "control", params: { size: TEXT } } },
      hosts: { "a.example": "a.example" },
      load_balancers: {
        lb: { count: 1, params: {}, roles: [{ name: "api", port: 443, target_port: 6443, targets: ["control-1"] }] },
      },
      ssh_public_key: KEY,
      credentials: "/keys",
    });
  });

  test("is not needed for hosts, unless it has run before", () => {
    const hosts = { nodes: [brought("a.example")] };
    expect(needsModule(inputOf(hosts, { outputs: {} }))).toBe(false);
    expect(needsModule(inputOf(hosts, { outputs: {}, current: topology() }))).toBe(true);
    expect(needsModule(inputOf(hosts))).toBe(true);
  });

  test("gives addresses and keys, and nothing else is kept", () => {
    const target = topology({ nodes: [made("control-1", "control"), brought("a.example")] });
    const given = { ...machine(1), host_key: `${KEY} root@one\n* ${KEY}`, password: "hunter2" };
    const report = reportOf(target, machinesIn({ nodes: { value: { "control-1": given } } }, target));
    expect(stageOutput.parse({ outcome: "succeeded", ...report })).toEqual({
      outcome: "succeeded",
      nodes: [
        { name: "control-1", address: "192.0.2.1" },
        { name: "a.example", address: "a.example" },
      ],
      loadBalancers: [],
      outputs: { nodes: { "control-1": machine(1) }, load_balancers: {} },
    });
  });

  test.for([
    [undefined, "address"],
    [{ ...machine(1), address: "-oProxyCommand=id" }, "address"],
    [{ address: "192.0.2.1" }, "host_key"],
    [{ ...machine(1), host_key: "SHA256:abc" }, "host_key"],
  ])("that gives %j is told which output is wrong", ([given, field]) => {
    expect(failureOf(() => machinesIn({ nodes: { value: { "control-1": given } } }, topology()))).toMatchObject({
      permanent: true,
      message: expect.stringContaining(`nodes["control-1"].${field} must be`),
    });
  });
});

describe("the inventory", () => {
  test("marks every string as data", () => {
    expect(JSON.parse(asData({ list: [TEXT, 1], map: { on: true, text: TEXT } }))).toEqual({
      list: [{ __ansible_unsafe: TEXT }, 1],
      map: { on: true, text: { __ansible_unsafe: TEXT } },
    });
  });

  test("has none of a user's map keys, which cannot be marked", () => {
    const nodes = [made("control-1", "control", { params: { annotations: { [TEXT]: "" } }, labels: { [TEXT]: "" } })];
    expect(asData(inventoryOf(inputOf({ nodes }), {}, {}))).not.toContain(TEXT);
  });

  test("sets leaving nodes apart, and knows both endpoints during a move", () => {
    const [old, next] = [made("control-1", "control"), made("control-2", "control")];
    const current = topology({ nodes: [old, next].map((node) => ({ ...node, state: "joined" })) });
    const target = { nodes: [next, { ...old, leaving: true }], endpoint: { node: "control-2" } };
    const inventory = inventoryOf(inputOf(target, { current }), {}, {});
    expect(groupsOf(inventory)).toMatchObject({ control: ["node/control-2"], leaving: ["node/control-1"] });
    expect(inventory.all.vars).toMatchObject({
      endpoint: "192.0.2.2:6443",
      earlier_endpoint_hosts: ["192.0.2.1"],
    });
  });

  test.for([
    ["joined", "v1.34.33", true],
    ["joined", "v1.34.3", false],
    ["exists", "v1.34.33", false],
  ])("with a node that is %s at v1.34.3 and the target %s, says that it is an upgrade: %s", ([state, version, is]) => {
    const current = topology({ nodes: [made("control-1", "control", { state })] });
    expect(inventoryOf(inputOf({ version }, { stage: "configure", current }), {}, {}).all.vars.is_upgrade).toBe(is);
  });

  test("leaves out a load balancer that is leaving and does not answer", () => {
    const balancing = (more) => inputOf({ loadBalancers: [{ ...api("control-1"), ...more }] }, { stage: "configure" });
    expect(leavingAddresses(balancing())).toEqual([]);
    const input = balancing({ leaving: true });
    expect(leavingAddresses(input)).toEqual(["192.0.2.9"]);
    expect(groupsOf(inventoryOf(input, {}, {})).balancer).toEqual(["balancer/lb/1"]);
    expect(groupsOf(inventoryOf(input, {}, {}, { silent: ["192.0.2.9"] })).balancer).toEqual([]);
  });

  test("gives a load balancer its targets' addresses, and the cluster its port", () => {
    const nodes = [brought("a.example", { role: "control" })];
    const input = inputOf({ nodes, loadBalancers: [api("a.example")], endpoint: { loadBalancer: "lb" } });
    expect(namesToResolve(input)).toEqual(["a.example"]);
    const { vars, children } = inventoryOf(input, { "a.example": "192.0.2.7" }, {}).all;
    expect(vars.endpoint).toBe("api.example:443");
    expect(children.balancer.hosts).toEqual({
      "balancer/lb/1": {
        ansible_host: "192.0.2.9",
        listeners: [{ name: "api", port: 443, targetPort: 6443, servers: ["192.0.2.7"] }],
      },
    });
    expect(knownHosts(input, `a.example ${KEY}`).split("\n")).toEqual(
      ["192.0.2.1", "192.0.2.2", "192.0.2.9", "a.example"].map((host) => `${host} ${KEY}`),
    );
  });

  test("needs an address for a host that stays, and none for one that leaves", () => {
    const withHost = (more) => inputOf({ nodes: [made("control-1", "control"), brought("gone.example", more)] });
    expect(() => inventoryOf(withHost(), {}, {})).toThrow("gone.example has no IPv4 address");
    const draining = { ...withHost({ leaving: true }), nodes: ["gone.example"] };
    expect(inventoryOf(draining, {}, {}).all.vars.chosen_nodes).toEqual([{ name: "gone.example", ip: "" }]);
  });

  test("finds the hosts to reset in what there was", () => {
    const current = topology({ nodes: [brought("192.0.2.5"), brought("192.0.2.6")] });
    const input = inputOf({ nodes: [], endpoint: {} }, { stage: "reset", current, nodes: ["192.0.2.6"] });
    expect(groupsOf(inventoryOf(input, {}, {})).chosen).toEqual(["node/192.0.2.6"]);
  });
});

const siteWith = (settings) => [null, { kind: "KubeletConfiguration" }, { kind: "ClusterConfiguration", ...settings }];
const maskOf = (value, name = "node-cidr-mask-size") => ({ controllerManager: { extraArgs: [{ name, value }] } });

describe("what the recipe cannot build", () => {
  const three = ["control-1", "control-2", "control-3"].map((name) => made(name, "control"));
  const joined = (nodes) => nodes.map((node) => ({ ...node, state: "joined" }));
  const check = (target, site = {}, more = {}) =>
    failureOf(() => checkSupported(inputOf(target, more), rangesOf(siteWith(site))));

  test.for([
    [{ version: "v1.30.14" }, {}, "needs v1.31.0 or later"],
    [{ network: "fd00::/48" }, {}, "the network fd00::/48 is IPv6"],
    [{ nodes: [brought("2001:db8::1")] }, {}, "the host 2001:db8::1 is IPv6"],
    [{ nodes: [brought("a.example", { params: { labels: { a: 1 } } })] }, {}, "params.labels of pool metal must be"],
    [{ nodes: [brought("a.example", { taints: [{ key: "a --v=9", effect: "NoSchedule" }] })] }, {}, "invalid key"],
    [{ loadBalancers: [{ roles: [{ name: "api", targetPort: 443 }] }] }, {}, "targetPort 443; set it to 6443"],
    [{ network: "10.111.0.0/16" }, {}, "overlaps the Services' 10.96.0.0/12"],
    [{ network: "10.0.0.0/8" }, {}, "overlaps the Services' 10.96.0.0/12"],
    [{}, { networking: { serviceSubnet: "10.244.128.0/20" } }, "overlaps the Services' 10.244.128.0/20"],
    [{ network: "10.244.0.0/25" }, {}, "has room for 0 nodes"],
    [{ network: "10.244.0.0/23", nodes: three }, {}, "has room for 2 nodes of a /24 each, and this needs 3"],
    [{ nodes: three }, maskOf("17", "node-cidr-mask-size-ipv4"), "has room for 2 nodes of a /17"],
    [{ network: "10.128.0.0/9" }, maskOf("26"), "too large for kubeadm; use a /10 or smaller"],
    [{ nodes: [brought("10.244.3.4")] }, {}, "which is in the pods' network"],
    [{ nodes: [brought("10.100.3.4")] }, {}, "which is in the Services' network"],
  ])("%j at a site with %j is refused for good", ([target, site, message]) => {
    expect(check(target, site)).toMatchObject({ permanent: true, message: expect.stringContaining(message) });
  });

  test.for([
    [{ version: "v1.31.0" }, {}],
    [{ network: "10.112.0.0/16" }, {}],
    [{ network: "10.96.0.0/16" }, { networking: { serviceSubnet: "172.20.0.0/16" } }],
    [{ network: "10.244.0.0/23", nodes: three }, maskOf("25")],
    [{ network: "192.168.0.0/16", nodes: [brought("192.169.0.1"), brought("a.example")] }, {}],
  ])("%j at a site with %j is accepted", ([target, site]) => {
    expect(check(target, site)).toBeUndefined();
  });

  test("a cluster that was built with such a network can still be changed", () => {
    const [old, next] = ["10.100.0.1", "10.100.0.2"].map((host) => brought(host, { role: "control" }));
    const current = topology({ nodes: joined([old]) });
    expect(
      check({ network: "10.97.0.0/16", nodes: [next, { ...old, leaving: true }] }, {}, { current }),
    ).toBeUndefined();
  });

  test("a node that leaves holds its range until it is drained", () => {
    const target = { network: "10.244.0.0/23", nodes: [{ ...three[0], leaving: true }, three[1], three[2]] };
    const after = (state) => ({ current: topology({ nodes: [{ ...three[0], state }, ...joined([three[1]])] }) });
    expect(check(target, {}, after("joined")).message).toContain("this needs 3");
    expect(check(target, {}, after("drained"))).toBeUndefined();
  });

  test("a machine's address is refused once it is known, unless it is on its way out", () => {
    const machines = [{ name: "control-1", ip: "10.244.0.9" }];
    const current = topology({ nodes: [{ ...three[0], state: "exists" }] });
    const checked = (nodes) => failureOf(() => checkAddresses(inputOf({ nodes }, { current }), rangesOf([]), machines));
    expect(checked(three).message).toContain("control-1 has the address 10.244.0.9");
    expect(checked([three[1]])).toBeUndefined();
  });
});

test.for([
  ["mirror.example/k8s", "mirror", {}, { imageRepository: "mirror.example/k8s/coredns" }],
  ["mirror.example/k8s", "mirror", { dns: { imageRepository: "other.example" } }, {}],
  ["mirror.example/k8s", "flat", {}, {}],
  ["mirror.example/k8s", undefined, {}, {}],
  ["", "mirror", {}, {}],
])("with the repository %j, the layout %s and the site's %j, CoreDNS gets %j", ([repository, layout, site, dns]) => {
  expect(dnsSettings(siteWith(site), repository, layout)).toEqual(dns);
});

test("a command's words pass through the remote shell unchanged", () => {
  const words = [TEXT, "it's", "", "a b", '"\\', "two\nlines", "*"];
  const printed = execFileSync("sh", ["-c", shellWords(["printf", "%s|", ...words])], { encoding: "utf8" });
  expect(printed).toBe(`${words.join("|")}|`);
});

describe("a pool's labels and taints", () => {
  const NOTE = "kubeadm.pratique.dev/taints";
  const CONTROL = "node-role.kubernetes.io/control-plane";
  /** From text such as "a=1 b". */
  const taints = (text) =>
    (text.match(/\S+/g) ?? []).map((one) => ({
      key: one.split("=")[0],
      value: one.split("=")[1],
      effect: "NoSchedule",
    }));
  const note = (text) =>
    taints(text)
      .map(({ key, effect }) => `${key}:${effect}`)
      .join();
  const nodeWith = (present, noted) => ({
    metadata: { name: "one", resourceVersion: "7", annotations: noted === undefined ? {} : { [NOTE]: note(noted) } },
    spec: { podCIDR: "10.244.1.0/24", taints: taints(present) },
  });

  test("go with those of params, and win", () => {
    const params = { labels: { a: "old", b: "old" }, annotations: { note: TEXT } };
    expect(nodeManifests([brought("a.example", { params, labels: { a: "new" } })])[0].metadata).toEqual({
      name: "a.example",
      labels: { a: "new", b: "old" },
      annotations: { note: TEXT },
    });
  });

  test.for([
    ["one is added", "other", "", "a=1", "other a=1", "a"],
    ["one is removed", "a=1 other", "a", "", "other", ""],
    ["a value changes", "a=1 other", "a", "a=2", "other a=2", "a"],
    ["one that was removed by hand comes back", "other", "a", "a=1", "other a=1", "a"],
    ["those that it registered with become the recipe's", "a=1 other", undefined, "a=1", "a=1 other", "a"],
    ["kubeadm's does not", CONTROL, undefined, CONTROL, CONTROL, ""],
    ["nor does another's that is the same", "other", "", "other a", "other a", "a"],
  ])("%s", ([, present, noted, wanted, after, notedAfter]) => {
    const changed = retainted(nodeWith(present, noted), taints(wanted));
    expect(changed).toEqual(nodeWith(after, notedAfter));
    expect(retainted(changed, taints(wanted))).toBeUndefined();
  });

  test("a new node registers with them, and a control node still gets kubeadm's own", () => {
    const ip = { name: "node-ip", value: "192.0.2.1" };
    const registration = (role, text) => registrationOf(made("one", role, { taints: taints(text) }), ip.value);
    expect(registration("worker", "a=1")).toEqual({ name: "one", kubeletExtraArgs: [ip], taints: taints("a=1") });
    expect(registration("control", "")).toEqual({ name: "one", kubeletExtraArgs: [ip] });
    expect(registration("control", "a=1 b")).toEqual({
      name: "one",
      kubeletExtraArgs: [ip, { name: "register-with-taints", value: "a=1:NoSchedule,b:NoSchedule" }],
    });
  });
});

describe("etcd's quorum", () => {
  /** A capital is a member that is up, a small letter one that is down, and "l" a learner. */
  const members = (text) =>
    [...text].map((one) => ({ name: one.toUpperCase(), ip: one, votes: one !== "l", healthy: one < "a" }));
  const allows = (check, text, node) => failureOf(() => check(members(text), node)) === undefined;

  test.for([
    ["A", true, false],
    ["AB", true, true],
    ["ABC", true, true],
    ["ABCl", true, true],
    ["aBC", true, true],
    ["ABc", false, false],
    ["ABCd", false, true],
    ["ABCDe", true, true],
    ["ABCde", false, false],
    ["BCd", true, true],
  ])("of %s lets A restart: %s, and leave: %s", ([text, restart, leave]) => {
    expect([checkRestart, checkRemoval].map((check) => allows(check, text, { name: "A" }))).toEqual([restart, leave]);
  });

  test("takes a new member only when none is down, but for what the new one has left behind", () => {
    expect(failureOf(() => checkJoin(members("ABc"), [{ name: "D" }])).message).toContain("while C is down");
    expect(allows(checkJoin, "ABc", [{ name: "D", ip: "c" }])).toBe(true);
  });

  test("is read from etcdctl", () => {
    const urls = (last) => ({
      peerURLs: [`https://192.0.2.${last}:2380`],
      clientURLs: [`https://192.0.2.${last}:2379`],
    });
    const list = [
      { name: "up", ...urls(1) },
      { name: "down", ...urls(2) },
      { peerURLs: urls(3).peerURLs, isLearner: true },
    ];
    const health = [1, 2].map((last) => ({ endpoint: urls(last).clientURLs[0], health: last === 1 }));
    expect(membersIn(JSON.stringify({ members: list }), JSON.stringify(health))).toEqual([
      { name: "up", ip: "192.0.2.1", votes: true, healthy: true },
      { name: "down", ip: "192.0.2.2", votes: true, healthy: false },
      { name: "", ip: "192.0.2.3", votes: false, healthy: false },
    ]);
  });
});

describe("the stage kubernetes", () => {
  const [OLD, NEW] = ["v1.33.10", "v1.34.3"];
  const nodes = [made("work-1", "worker"), made("control-1", "control"), made("control-2", "control")];
  const runs = (...versions) => ({ images: versions.map((version) => `registry.example:5000/part:${version}`) });
  const FRESH = { joined: false, begun: false, images: [] };

  /** A cluster at one version, but for these facts and kubelets by name. `null` is for one that is missing. */
  function found(version, { facts = {}, kubelets = {}, stored = version, unlabelled } = {}) {
    const some = (changes, valueOf) =>
      new Map(nodes.flatMap((node) => (changes[node.name] === null ? [] : [[node.name, valueOf(node)]])));
    const machine = ({ name, role }) => ({
      ...{ joined: true, begun: true, etcdImage: "etcd:3.5", upgrade: [] },
      ...(role === "control" ? runs(version, version) : runs()),
      ...facts[name],
    });
    const object = ({ name }) => ({
      metadata: { labels: name === unlabelled ? {} : { "node-role.kubernetes.io/control-plane": "" } },
      status: { nodeInfo: { kubeletVersion: kubelets[name] ?? version } },
    });
    return {
      facts: some(facts, machine),
      cluster: { nodes: some(kubelets, object), version: stored },
      primary: "control-1",
    };
  }

  test.for([
    ["all is done", found(NEW), {}],
    ["all is old", found(OLD), { outdated: ["control-1", "control-2", "work-1"] }],
    ["a kubelet is old", found(NEW, { kubelets: { "work-1": OLD } }), { outdated: ["work-1"] }],
    ["a part is old", found(NEW, { facts: { "control-2": runs(NEW, OLD) } }), { outdated: ["control-2"] }],
    ["a part has the site's own tag", found(NEW, { facts: { "control-2": runs("patched") } }), {}],
    ["the stored version is old", found(NEW, { stored: OLD }), { outdated: ["control-1"] }],
    ["a join was cut short", found(NEW, { facts: { "work-1": { joined: false } } }), { joining: ["work-1"] }],
    ["a Node was deleted", found(NEW, { kubelets: { "control-2": null } }), { joining: ["control-2"] }],
    ["the primary's was", found(NEW, { kubelets: { "control-1": null } }), {}],
    ["a control node registered anew", found(NEW, { unlabelled: "control-2" }), { unmarked: ["control-2"] }],
  ])("finds its work when %s", ([, seen, expected]) => {
    const work = Object.entries(workFor(nodes, NEW, seen)).filter(([, some]) => some.length > 0);
    expect(Object.fromEntries(work.map(([what, some]) => [what, some.map(({ name }) => name)]))).toEqual(expected);
  });

  const current = topology({ nodes: nodes.map((node) => ({ ...node, state: "joined" })) });
  const report = ({ facts, cluster }, more = { current }) =>
    stageOutput.parse({ outcome: "failed", ...reportOn(inputOf({ nodes }, more), facts, cluster) });

  test.for([
    ["nothing has changed", OLD, found(OLD, { facts: { "control-1": { upgrade: [NEW, "etcd:3.5"] } } })],
    [
      "only etcd is new",
      NEW,
      found(OLD, { facts: { "control-1": { upgrade: [NEW, "etcd:3.5"], etcdImage: "etcd:3.6" } } }),
    ],
    ["one part is new", NEW, found(OLD, { facts: { "control-2": runs(NEW, OLD) } })],
    ["one kubelet is new", NEW, found(OLD, { kubelets: { "work-1": NEW } })],
    ["the others have an earlier patch", OLD, found("v1.33.9", { kubelets: { "work-1": OLD } })],
    ["a worker does not answer", OLD, found(OLD, { facts: { "work-1": null } })],
    ["a control node does not", undefined, found(OLD, { facts: { "control-2": null } })],
    ["a tag says nothing", undefined, found(OLD, { facts: { "control-2": runs("patched") } })],
    ["no API server answers", undefined, { ...found(OLD), cluster: undefined }],
  ])("when %s, reports the version %s", ([, version, seen]) => {
    expect(report(seen).version).toBe(version);
  });

  test.for([
    ["has joined", {}, OLD, true],
    ["is untouched", FRESH, null, false],
    ["is half joined", { joined: false }, null, undefined],
    ["was wiped, and still has its Node", FRESH, OLD, undefined],
    ["has lost its Node", {}, null, undefined],
    ["does not answer", null, OLD, undefined],
  ])("reports a node that %s", ([, facts, kubelet, joined]) => {
    const seen = found(OLD, { facts: { "work-1": facts }, kubelets: { "work-1": kubelet } });
    expect(report(seen).nodes[0]).toEqual({ name: "work-1", joined, version: kubelet ?? undefined });
  });

  test.for([
    [true, false, "Unknown", true],
    [undefined, false, "Unknown", false],
    [true, true, "Unknown", false],
    [true, false, "True", false],
  ])("of a silent node with leaving %s, etcd's health %s and Ready %s, removes the member: %s", (row) => {
    const [leaving, healthy, status, is] = row;
    const cluster = { nodes: new Map([["one", { status: { conditions: [{ type: "Ready", status }] } }]]) };
    expect(deadAmong([made("one", "control", { leaving })], [{ name: "one", healthy }], cluster)).toHaveLength(
      Number(is),
    );
  });

  test("with no API server, says that a node has not joined only if there never was a cluster", () => {
    const { facts } = found(OLD, { facts: Object.fromEntries(nodes.map(({ name }) => [name, FRESH])) });
    expect(report({ facts }, {}).nodes.map(({ joined }) => joined)).toEqual([false, false, false]);
    expect(report({ facts }).nodes.map(({ joined }) => joined)).toEqual([undefined, undefined, undefined]);
  });
});

describe("certificates", async () => {
  const until = async (year) =>
    (await makeAuthority("test", { notBefore: new Date("2020"), notAfter: new Date(`${year}`) })).cert;
  const [early, middle, late] = await Promise.all([2030, 2031, 2032].map(until));
  const facts = (certificates, kubeletCertificate = "") => ({ certificates, kubeletCertificate });
  const kubeconfig = (pem) => `user:\n  client-certificate-data: ${btoa(pem)}\n`;

  test("expire with the first on any control node, or with the kubeconfig, and a kubelet renews its own", () => {
    const controls = [facts([late], early), facts([late, middle])];
    expect(firstExpiry(controls, kubeconfig(late))).toBe("2031-01-01T00:00:00.000Z");
    expect(firstExpiry(controls, kubeconfig(early))).toBe("2030-01-01T00:00:00.000Z");
    expect(firstExpiry([...controls, undefined], kubeconfig(late))).toBeUndefined();
  });

  test("that have expired, the kubelet's too, have brought their node down", () => {
    const nodes = [facts([late]), facts([late, early]), facts([late], early)];
    expect(nodes.map((one) => isExpired(one, Date.parse("2030-06")))).toEqual([false, true, true]);
  });
});

describe("a failure's message", () => {
  test("is Ansible's first that was not ignored", () => {
    const output = [
      "TASK [Ask the API server] ****",
      'fatal: [node/control-1]: UNREACHABLE! => {"msg": "timed out"}',
      "...ignoring",
      "TASK [Run kubeadm join] ****",
      "ok: [node/work-1]",
      'fatal: [node/work-2]: FAILED! => {"msg": "non-zero return code", "stderr": "[ERROR Port-10250]:\\n in use"}',
    ];
    expect(ansibleMessage(output.join("\n"))).toBe("node/work-2: Run kubeadm join: [ERROR Port-10250]: in use");
  });

  test("is the check that kubeadm names, without its advice", () => {
    const stderr = "W0101 old\n\t[ERROR ImagePull]: no such host\n[preflight] If you know what you are doing, you can";
    expect(shortReason(stderr)).toBe("[ERROR ImagePull]: no such host");
  });

  test("starts at OpenTofu's error", () => {
    expect(tofuMessage("Warning: old\n\nError: Invalid index\n\n  on main.tf")).toBe("Error: Invalid index on main.tf");
  });
});
