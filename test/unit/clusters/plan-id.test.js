import { hash } from "node:crypto";
import { expect, test } from "vitest";
import { planIdOf, stepsOf } from "../../../dist/features/clusters/plan-id.js";
import { asBuilt, desiredOf } from "../../../dist/features/clusters/topology.js";
import { canonicalJson } from "../../../dist/api/json.js";
import { balancer, control, metal, specOf, workers } from "../../support/clusters.js";

const params = { text: 'é\ud800"', large: 2n ** 60n };
const BEFORE = specOf({ pools: [control(3), workers(2, { params }), metal("192.0.2.5")] });
const from = asBuilt(desiredOf(BEFORE, undefined));

test.each([
  ["a build", BEFORE, { operation: "build" }],
  ["no steps", BEFORE, { operation: "change", from }],
  ["drains and resets", specOf(), { operation: "change", from }],
  ["a move of the endpoint", specOf({ loadBalancers: [balancer("api", ["control"])] }), { operation: "change", from }],
  ["a destroy", BEFORE, { operation: "destroy", from }],
])("the ID of a plan with %s is the hash of its steps", async (_, spec, plan) => {
  for (const [born, serial] of [
    ["a", 0],
    ["a", 1],
    ["b", 1],
  ]) {
    const [record, workflow] = [
      { born, spec },
      { ...plan, serial },
    ];
    const whole = hash("sha256", canonicalJson([born, serial, stepsOf(record, workflow)]));
    expect(await planIdOf(record, workflow)).toBe(`p${whole.slice(0, 10)}`);
  }
});
