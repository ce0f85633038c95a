import { expect, test } from "vitest";
import { healthOf, livenessOf } from "../../../dist/features/clusters/health.js";
import { asBuilt, desiredOf } from "../../../dist/features/clusters/topology.js";
import { control, specOf, workers } from "../../support/clusters.js";

const BUILT = asBuilt(desiredOf(specOf({ pools: [control(2), workers(1)] }), undefined));
const ALL = { "control-1": "True", "control-2": "True", "work-1": "True" };
const answered = (nodes) => ({
  is: "answered",
  nodes: Object.entries(nodes).flatMap(([name, ready]) => (ready ? { name, ready } : [])),
});

test.each([
  ["all are ready", ALL, undefined, []],
  ["a kubelet is silent", { ...ALL, "control-2": "Unknown" }, "control-2 is not ready", ["control-2"]],
  ["a kubelet lacks its pod network", { ...ALL, "control-2": "False" }, "control-2 is not ready", []],
  ["Nodes were deleted", { "control-1": "True" }, "control-2, work-1 are not ready", ["control-2"]],
  ["a Node that the recipe did not make is not ready", { ...ALL, extra: "False" }, "extra is not ready", []],
  ["the control plane has no Nodes", { "work-1": "True" }, undefined, []],
  ["the Nodes have other names", { "ip-1": "True", "ip-2": "True" }, undefined, []],
  ["there is no Node", {}, "its API server lists no Node", []],
])("where %s", (_, nodes, message, down) => {
  expect(healthOf(BUILT, answered(nodes))).toEqual(message ? [{ state: "not ready", message }] : []);
  expect(livenessOf({ current: BUILT }, answered(nodes))).toMatchObject({ down });
});

test("a node that was down stays so while the API server does not answer, and none is known to be up", () => {
  const record = { current: BUILT, facts: { up: ["control-1"], down: ["control-2"] } };
  expect(livenessOf(record, { is: "failed" })).toEqual({ down: ["control-2"], unreachable: "control-1" });
  expect(livenessOf(record, undefined)).toEqual({});
});
