import { expect, test } from "vitest";
import { failed, succeeded } from "../../../dist/features/clusters/progress.js";
import { problemsOfChange } from "../../../dist/features/clusters/change-safety.js";
import { lossesOf } from "../../../dist/features/clusters/losses.js";
import { problemsIn } from "../../../dist/features/clusters/safety.js";
import { clusterSpec, parseSpec } from "../../../dist/features/clusters/schema.js";
import { asBuilt, desiredOf } from "../../../dist/features/clusters/topology.js";
import { lineOf } from "../../../dist/framework/finding.js";
import { balancer, control, metal, specOf, workers } from "../../support/clusters.js";

const API = balancer("api", ["control"]);
const GPU = { key: "gpu", effect: "NoSchedule" };
const withPools = (...pools) => ({ pools: [control(1), ...pools] });

test.each([
  [{ onDelete: undefined }, 'spec.onDelete: is required; write "Destroy" or "Keep"'],
  [{ version: "latest" }, 'spec.version: "latest" will not do; write a version such as "v1.34.3"'],
  [{ pool: [] }, 'spec.pool: unknown field; did you mean "pools"?'],
  [{ version: 1.34 }, "spec.version: must be a string; put it in quotes"],
  [{ network: "10.0.0.0/33" }, 'spec.network: "10.0.0.0/33" is not a CIDR'],
  [{ pools: [workers(1)] }, "spec.pools: there is no control node"],
  [{ pools: [control(0)] }, "spec.pools: there is no control node"],
  [withPools(control(1)), 'spec.pools[1].name: "control" is there twice'],
  [withPools(workers(1, { hosts: ["a"] })), 'spec.pools[1]: give either "count"'],
  [withPools(workers(500)), "they have 501 nodes; the limit is 500"],
  [withPools(workers(100, { params: { text: "x".repeat(1000) } })), "it is over 80 KiB"],
  [withPools(workers(1, { remove: ["control-1"] })), 'spec.pools[1].remove[0]: "control-1" is not of this pool'],
  [withPools(metal("a"), { ...metal("A."), name: "more" }), 'spec.pools[2].hosts[0]: "A." is already in pool "metal"'],
  [withPools(metal("2001:db8::1", "2001:DB8:0::1")), "is already in pool"],
  [withPools(workers(1, { labels: { "a b": "c" } })), 'spec.pools[1].labels[a b]: "a b" is not a key'],
  [withPools(workers(1, { labels: { a: "{{ 6*7 }}" } })), '"{{ 6*7 }}" is not a value'],
  [withPools(workers(1, { labels: { a: 1 } })), "must be a string; put it in quotes"],
  [
    withPools(workers(1, { taints: [{ key: "a", effect: "noschedule" }] })),
    'write "NoSchedule", "PreferNoSchedule" or',
  ],
  [withPools(workers(1, { taints: [GPU, { ...GPU, value: "b" }] })), '"gpu:NoSchedule" is there twice'],
  [withPools(workers(400, { labels: { ["a".repeat(60)]: "b".repeat(60), c: "d".repeat(60) } })), "it is over 80 KiB"],
  [{ maintenance: { renewBefore: "30 days" } }, 'spec.maintenance.renewBefore: "30 days" will not do'],
  [{ maintenance: { renewBefore: "1m" } }, 'write an hour or more, such as "30d"'],
  [withPools(metal("root@a")), "is not an IP address or a DNS name"],
  [withPools(metal("-oProxyCommand")), "is not an IP address or a DNS name"],
  [withPools(metal("192.0.2.05")), "is not an IP address or a DNS name"],
  [withPools(metal("control-7")), 'is a name for a machine of pool "control"'],
  [{ loadBalancers: [balancer("web", ["wrok"])] }, 'roles[0].pools[0]: "wrok" is not a pool; write "control"'],
  [{ loadBalancers: [API, { ...API, name: "more" }] }, 'load balancer "api" has the role "api" too'],
  [{ ...withPools(workers(1)), loadBalancers: [balancer("api", ["work"])] }, "has workers, which serve no API"],
  [{ ...withPools(workers(0)), loadBalancers: [balancer("web", ["work"])] }, "these pools have no node to send to"],
])("a spec that cannot be built is refused (%#)", (spec, line) => {
  const { value, errors } = parseSpec(clusterSpec, specOf(spec));
  expect((errors ?? problemsIn(value)).map(lineOf)).toEqual([expect.stringContaining(line)]);
});

const BEFORE = specOf({ pools: [control(2), metal("a")], loadBalancers: [API] });
const BUILT = asBuilt(desiredOf(BEFORE, undefined));

test.each([
  [{ version: "v1.34.10" }, undefined],
  [{ version: "v1.35.0" }, undefined],
  [{ pools: [control(2), { ...metal("a"), name: "renamed" }] }, undefined],
  [{ version: "v1.34.2" }, "is a downgrade"],
  [{ version: "v1.33.9" }, "is a downgrade"],
  [{ version: "v1.36.0" }, "skips a minor version"],
  [{ network: "10.0.0.0/8" }, "spec.network: it cannot change"],
  [{ pools: [{ name: "control", role: "control", hosts: ["a"] }] }, '"a" is a node of pool "metal"'],
  [{ loadBalancers: [{ ...API, roles: [{ ...API.roles[0], port: 443 }] }] }, "the nodes reach the API on 6443"],
])("a change is judged against what there is (%#)", (change, line) => {
  const problems = [...problemsOfChange({ ...BEFORE, ...change }, BUILT, BEFORE)];
  expect(problems.map(lineOf)).toEqual(line ? [expect.stringContaining(line)] : []);
});

const upgrading = (version) => ({ stage: "kubernetes", nodes: [], target: desiredOf({ ...BEFORE, version }, BUILT) });
const HALF = failed(BUILT, upgrading("v1.35.1"));

test.each([
  ["failed", HALF, ["v1.35.1", "v1.35.2"]],
  [
    "failed and touched no node",
    failed(BUILT, upgrading("v1.35.1"), { version: "v1.34.3" }),
    ["v1.34.3", "v1.35.0", "v1.35.1", "v1.35.2"],
  ],
  ["failed, as did a later one", failed(HALF, upgrading("v1.35.2")), ["v1.35.2"]],
  [
    "failed, and a later one touched no node",
    failed(HALF, upgrading("v1.35.2"), { version: "v1.35.1" }),
    ["v1.35.1", "v1.35.2"],
  ],
  ["succeeded at last", succeeded(HALF, upgrading("v1.35.1")), ["v1.35.1", "v1.35.2", "v1.36.0"]],
])("the versions that may follow an upgrade that %s", (_, current, allowed) => {
  const isAllowed = (version) => [...problemsOfChange({ ...BEFORE, version }, current, BEFORE)].length === 0;
  expect(["v1.34.3", "v1.35.0", "v1.35.1", "v1.35.2", "v1.36.0"].filter(isAllowed)).toEqual(allowed);
});

test("what is destructive is named", () => {
  expect(lossesOf(desiredOf(specOf(), BUILT), BUILT).map(lineOf)).toEqual([
    "spec.pools: this drains and deletes control-2",
    "spec.pools: this drains and resets a",
    "spec.loadBalancers: this destroys api",
    "spec: this moves the API endpoint from load balancer api to control-1; kubeconfigs will change",
  ]);
});

const FOUR = specOf(withPools(workers(4)));
const GAP = asBuilt(desiredOf(specOf(withPools(workers(3, { remove: ["work-2"] }))), asBuilt(desiredOf(FOUR))));

test.each([
  [2, ["work-3"], [], true],
  [2, ["work-33"], [], false],
  [3, ["work-33"], [], false],
  [3, ["work-03"], [], false],
  [3, ["work-0"], [], false],
  [3, ["work-5"], [], false],
  [2, ["work-2"], [], false],
  [3, ["work-2"], [], true],
  [2, ["work-2", "work-1"], [], true],
  [2, ["work-2"], ["work-2"], true],
  [2, ["work-33"], ["work-33"], true],
])(
  "with work-1, 3 and 4, a count of %i that removes %j after %j is allowed: %s",
  (count, remove, earlier, isAllowed) => {
    const [spec, before] = [workers(count, { remove }), workers(3, { remove: earlier })].map((pool) =>
      specOf(withPools(pool)),
    );
    const codes = [...problemsOfChange(spec, { ...GAP, onceRemoved: ["work-2"] }, before)].map(({ code }) => code);
    expect(codes).toEqual(isAllowed ? [] : ["bad-reference"]);
  },
);

const WEB = { name: "web", count: 1, roles: [{ name: "http", port: 80, pools: ["control", "metal"] }] };
const SERVING = { ...BEFORE, loadBalancers: [API, WEB] };
const withRole = (role) => ({ loadBalancers: [API, { ...WEB, roles: [{ ...WEB.roles[0], ...role }] }] });
const withMetal = (more) => ({ pools: [control(2), { ...metal("a"), ...more }] });

test.each([
  [{ version: "v1.34.4" }, "spec.version: this upgrades every node to v1.34.4"],
  [{ params: { region: "south" } }, "spec.params: this lets the recipe restart or replace any machine"],
  [withMetal({ params: { kernel: "new" } }), "spec.pools: this lets the recipe restart a"],
  [withMetal({ taints: [{ ...GPU, effect: "NoExecute" }] }), "spec.pools: this evicts pods from a"],
  [withRole({ port: 8080 }), "this cuts connections through web"],
  [withRole({ pools: ["metal"] }), "this cuts connections through web"],
  [withRole({ name: "renamed" }), undefined],
  [withMetal({ taints: [GPU], labels: { a: "b" } }), undefined],
  [{ pools: [control(3), metal("a", "b"), workers(1, { taints: [{ ...GPU, effect: "NoExecute" }] })] }, undefined],
])("what restarts or interrupts something is named too (%#)", (change, line) => {
  const current = asBuilt(desiredOf(SERVING, undefined));
  const losses = lossesOf(desiredOf({ ...SERVING, ...change }, current), current);
  expect(losses.map(lineOf)).toEqual(line ? [expect.stringContaining(line)] : []);
});
