import fc from "fast-check";
import { expect, test } from "vitest";
import { stepsFor, stepsTo, stepsToDestroy } from "../../../dist/features/clusters/planner.js";
import { failed, settled, succeeded } from "../../../dist/features/clusters/progress.js";
import { problemsOfChange } from "../../../dist/features/clusters/change-safety.js";
import { asBuilt, desiredOf, isBuilt, named, namesOf, topologyOf } from "../../../dist/features/clusters/topology.js";
import { balancer, control, metal, specOf, workers } from "../../support/clusters.js";
import { anyPool, anySpec } from "./any-spec.js";

const built = (spec) => asBuilt(desiredOf(specOf(spec), undefined));
const plan = (from, to, facts) => stepsFor(specOf(to), built(from), facts);
const brief = (steps) => steps.map(({ stage, nodes }) => [stage, ...nodes].join(" "));
const build = (...nodes) =>
  ["infrastructure", "configure", "kubernetes", "addons"].map((it) => [it, ...nodes].join(" "));
const MOVE = ["move-endpoint", "kubernetes", "cluster-info"];
const RETARGET = ["infrastructure", "configure"];
const prepare = (...nodes) => build(...nodes).slice(0, 2);
const join = (...nodes) => build(...nodes).slice(2);
const API = { loadBalancers: [balancer("api", ["control"])] };
const controlHosts = (...hosts) => ({ pools: [{ ...metal(...hosts), role: "control" }] });

test.each([
  ["no change has no steps", {}, {}, []],
  ["2 to 3 nodes only builds", { pools: [control(2)] }, { pools: [control(3)] }, build("control-3")],
  ["2 to 1 drains and then builds", { pools: [control(2)] }, { pools: [control(1)] }, ["drain control-2", ...build()]],
  [
    "a renamed control pool adds, moves the endpoint, and drains one node at a time",
    { pools: [control(2)] },
    { pools: [control(1, { name: "new" })] },
    [...build("new-1"), ...MOVE, "drain control-1", "drain control-2", ...build()],
  ],
  [
    "hosts {a, b} to {a, c} adds c and drains b",
    { pools: [control(1), metal("a", "b")] },
    { pools: [control(1), metal("A", "c")] },
    [...build("c"), "drain b", "reset b", "cleanup b", ...build()],
  ],
  [
    "a scale-down that picks the endpoint's node moves the endpoint first",
    { pools: [control(2)] },
    { pools: [control(1, { remove: ["control-1"] })] },
    [...MOVE, "drain control-1", ...build()],
  ],
  [
    "behind a load balancer, control nodes are replaced with no move",
    { pools: [control(1)], loadBalancers: [balancer("api", ["control"])] },
    { pools: [control(1, { remove: ["control-1"] })], loadBalancers: [balancer("api", ["control"])] },
    [...build("control-2"), ...RETARGET, "drain control-1", ...build()],
  ],
  [
    "new params replace a pool's machines, and the workers are drained together",
    { pools: [control(1), workers(2)] },
    { pools: [control(1), workers(2, { params: { size: "large" } })] },
    [...build("work-3", "work-4"), "drain work-1 work-2", ...build()],
  ],
  ["an upgrade only builds", {}, { version: "v1.35.0" }, build()],
  [
    "a load balancer gets a new node once that has joined",
    { pools: [control(1)], ...API },
    { pools: [control(2)], ...API },
    [...build("control-2"), ...RETARGET],
  ],
  [
    "one of three control nodes leaves once its successor is made, and before that joins",
    { pools: [control(3)] },
    { pools: [control(3, { remove: ["control-2"] })] },
    [...prepare("control-4"), "drain control-2", ...join("control-4"), ...build()],
  ],
  [
    "if it is the endpoint, that moves first",
    controlHosts("a", "b", "c"),
    controlHosts("d", "b", "c"),
    [...prepare("d"), ...MOVE, "drain a", ...join("d"), "reset a", "cleanup a", ...build()],
  ],
  [
    "one of two control nodes leaves last, since the cluster would not answer if it were dead",
    { pools: [control(2)] },
    { pools: [control(2, { remove: ["control-2"] })] },
    [...build("control-3"), "drain control-2", ...build()],
  ],
  [
    "of three control nodes that all leave, only the one in remove goes first",
    { pools: [control(3)], ...API },
    { pools: [control(1, { remove: ["control-2"], params: { size: "large" } })], ...API },
    [
      ...prepare("control-4"),
      "drain control-2",
      ...join("control-4"),
      ...RETARGET,
      "drain control-1",
      "drain control-3",
      ...build(),
    ],
  ],
  [
    "a successor joins before an upgrade restarts any member",
    { pools: [control(3)] },
    { pools: [control(3, { remove: ["control-2"] })], version: "v1.35.0" },
    [...prepare("control-4"), "drain control-2", ...join("control-4"), ...build()],
  ],
])("%s", (_, from, to, steps) => expect(brief(plan(from, to))).toEqual(steps));

const ALL = { stages: ["snapshot", "renew", "label-nodes"] };
const labelled = { pools: [control(1), workers(2, { labels: { rack: "a" } })] };

test.each([
  ["an upgrade begins with a snapshot", {}, { version: "v1.35.0" }, ALL, ["snapshot control-1", ...build()]],
  ["unless that is skipped", {}, { version: "v1.35.0", maintenance: { skipSnapshot: true } }, ALL, build()],
  [
    "a control node leaves after a snapshot, which is best taken from one that stays",
    { pools: [control(2)], ...API },
    { pools: [control(1, { remove: ["control-1"] })], ...API },
    ALL,
    ["snapshot control-2 control-1", ...RETARGET, "drain control-1", ...build()],
  ],
  ["a worker leaves with none", { pools: [control(1), workers(1)] }, {}, ALL, ["drain work-1", ...build()]],
  ["new labels are one step", { pools: [control(1), workers(2)] }, labelled, ALL, ["label-nodes work-1 work-2"]],
  ["or a build, for a recipe without that stage", { pools: [control(1), workers(2)] }, labelled, {}, build()],
  ["empty labels and taints are none", {}, { pools: [control(1, { labels: {}, taints: [] })] }, ALL, []],
  [
    "a control node that is seen to be ready leaves after its successor has joined",
    { pools: [control(3)] },
    { pools: [control(3, { remove: ["control-2"] })] },
    { up: ["control-1", "control-2", "control-3"] },
    [...build("control-4"), "drain control-2", ...build()],
  ],
  [
    "no more leave first than could be dead",
    { pools: [control(5)] },
    { pools: [control(2, { remove: ["control-2", "control-3"] }), workers(1)] },
    {},
    [...prepare("work-1"), "drain control-2", "drain control-3", ...join("work-1"), "drain control-5", ...build()],
  ],
  [
    "a control node that is down is drained before the others",
    { pools: [control(3)] },
    { pools: [control(1)] },
    { down: ["control-3"] },
    ["drain control-3", "drain control-2", ...build()],
  ],
])("%s", (_, from, to, facts, steps) => expect(brief(plan(from, to, facts))).toEqual(steps));

test("a removed load balancer is destroyed last", () => {
  const steps = plan({ pools: [control(1), workers(1)], loadBalancers: [balancer("web", ["work"])] }, {});
  expect(steps.at(-1)).toMatchObject({ description: "destroy load balancer web", target: { loadBalancers: [] } });
  for (const { target } of steps.slice(0, -1)) expect(namesOf(target.loadBalancers)).toEqual(["web"]);
});

test("new nodes join at the old version, and the upgrade follows the last drain", () => {
  const steps = plan({ pools: [control(1), metal("a")] }, { version: "v1.35.0", pools: [control(1), metal("b")] });
  const versions = steps.filter(({ stage }) => stage === "kubernetes").map(({ target }) => target.version);
  expect(versions).toEqual(["v1.34.3", "v1.35.0"]);
});

test("nodes are not replaced at the old version once an upgrade has begun", () => {
  const upgrade = plan({}, { version: "v1.35.0" }).find(({ stage }) => stage === "kubernetes");
  const half = failed(built({}), upgrade);
  const steps = stepsTo(desiredOf(specOf({ version: "v1.35.1", pools: [control(1, { name: "new" })] }), half), half);
  expect([...new Set(steps.map(({ target }) => target.version))]).toEqual(["v1.35.0", "v1.35.1"]);
});

test("destroy resets hosts first, and covers machines that only may exist", () => {
  const [first] = stepsTo(desiredOf(specOf({ pools: [control(1), metal("a")] }), undefined), undefined);
  expect(brief(stepsToDestroy(failed(undefined, first)))).toEqual(["reset a", "cleanup a", "destroy control-1 a"]);
});

const joinedIn = (state) => namesOf(state.nodes.filter((node) => node.state === "joined"));

/** What must hold of every step, given the state before and after it. */
function expectSafe(before, step, after, desired) {
  const joined = joinedIn(after);
  expect(isBuilt(after), "there is a control node").toBe(true);
  for (const { roles } of [...after.loadBalancers, ...step.target.loadBalancers])
    for (const { targets } of roles) expect(targets, "a load balancer has a target").not.toEqual([]);
  const { node, loadBalancer } = after.endpoint;
  const serving = node ? [node] : named(named(after.loadBalancers, loadBalancer).roles, "api").targets;
  expect(
    serving.some((name) => joined.includes(name)),
    "the endpoint leads to a joined node",
  ).toBe(true);

  if (step.stage === "drain") {
    const inUse = [
      before.endpoint.node,
      ...before.loadBalancers.flatMap(({ roles }) => roles.flatMap((it) => it.targets)),
    ];
    expect(
      step.nodes.filter((name) => inUse.includes(name)),
      "nothing rests on a drained node",
    ).toEqual([]);
    expect(before.moving, "the endpoint is not half moved").toBeUndefined();
    if (named(before.nodes, step.nodes[0]).role === "worker")
      expect(joined, "new nodes join before workers leave").toEqual(expect.arrayContaining(namesOf(desired.nodes)));
    expect(step.nodes.filter((name) => name.match(/^(c\d-\d+|[a-e])$/)).length).toBeLessThan(2);
  }
  const members = before.nodes.filter(({ state }) => state.endsWith("joined"));
  const isRemoved = ({ name }) => (named(after.nodes, name)?.state ?? "drained") === "drained";
  if (step.stage !== "drain") expect(members.filter(isRemoved), "no member goes undrained").toEqual([]);
}

/** Runs the plan to `spec`, checking each step. With `failAt`, that step fails and is the last. */
function follow(from, spec, failAt) {
  expect([...problemsOfChange(spec, from, spec)]).toEqual([]);
  const desired = desiredOf(spec, from);
  const steps = stepsTo(desired, from);
  let state = from;
  for (const [i, step] of steps.entries()) {
    const fails = i === failAt % steps.length;
    const after = (fails ? failed : succeeded)(state, step);
    expectSafe(state, step, after, desired);
    state = after;
    if (fails) return state;
  }
  expect(steps.at(-1)?.target ?? desired, "the last step reaches the desired state").toEqual(desired);
  expect(topologyOf(state)).toEqual(desired);
  expect(joinedIn(state)).toEqual(namesOf(desired.nodes));
  state = settled(state);
  expect(stepsTo(desiredOf(spec, state), state), "nothing is left to do").toEqual([]);
  return state;
}

test("between any two topologies, every step is safe and the last reaches the desired state", () => {
  fc.assert(
    fc.property(anySpec, anySpec, (from, to) => void follow(built(from), to)),
    { seed: 7, numRuns: 200 },
  );
});

test("the same holds when plans fail at any step and the spec is edited in between", () => {
  const detours = fc.array(fc.tuple(anySpec, fc.nat(30)), { minLength: 1, maxLength: 3 });
  fc.assert(
    fc.property(anySpec, detours, anySpec, (from, failures, to) => {
      follow(
        failures.reduce((state, [spec, failAt]) => follow(state, spec, failAt), built(from)),
        to,
      );
    }),
    { seed: 7, numRuns: 200 },
  );
});

/** Edits a cluster that is at rest, and at each step in turn, fails and goes back to `spec`. */
function expectRevertible(rest, spec, edit) {
  let state = rest;
  for (const step of stepsTo(desiredOf(edit, rest), rest)) {
    const stopped = failed(state, step);
    const healthy = joinedIn(rest).filter((name) => joinedIn(stopped).includes(name));
    const drains = stepsTo(desiredOf(spec, stopped), stopped).filter(({ stage }) => stage === "drain");
    const lost = drains.flatMap(({ nodes }) => nodes).filter((name) => healthy.includes(name));
    expect(lost, `drained after a failure to ${step.description}`).toEqual([]);
    state = succeeded(state, step);
  }
}

test("taking back a failed scale-up drops the new node, also in a pool whose numbers have a gap", () => {
  const [spec, edit] = [2, 3].map((count) => specOf({ pools: [control(1), workers(count)] }));
  expectRevertible(built({ pools: [control(1), workers(2, { remove: ["work-1"] })] }), spec, edit);
});

test("a smaller pool loses the nodes that are in doubt before those that have joined", () => {
  const rest = built({ pools: [control(3)] });
  const states = ["exists", "may have joined", "joined"];
  const current = { ...rest, nodes: rest.nodes.map((node, i) => ({ ...node, state: states[i] })) };
  const staying = (count) => namesOf(desiredOf(specOf({ pools: [control(count)] }), current).nodes);
  expect([staying(1), staying(2)]).toEqual([["control-3"], ["control-2", "control-3"]]);
});

test("taking back an edit that failed at any step drains no healthy node of those there were", () => {
  // Random pairs seldom share a pool, so these also edit one pool alone.
  const anyResizing = fc
    .tuple(anyPool("w1"), anyPool("w1"), anyPool("w1"))
    .map((pools) => pools.map((pool) => specOf({ pools: [control(1), pool] })));
  const anyHistory = fc.oneof(fc.tuple(anySpec, anySpec, anySpec), anyResizing);
  fc.assert(
    fc.property(anyHistory, ([first, spec, edit]) =>
      expectRevertible(asBuilt(desiredOf(spec, built(first))), spec, edit),
    ),
    { seed: 7, numRuns: 200 },
  );
});
