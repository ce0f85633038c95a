import { expect, test } from "vitest";
import { checkRecipe } from "../../../dist/features/clusters/recipe.js";
import { networkWarnings, unsupportedIn } from "../../../dist/features/clusters/supports.js";
import { asBuilt, desiredOf } from "../../../dist/features/clusters/topology.js";
import { lineOf } from "../../../dist/framework/finding.js";
import { control, metal, specOf, workers } from "../../support/clusters.js";

const SUPPORTS = { minVersion: "v1.31", maxVersion: "v1.34", serviceNetwork: "10.96.0.0/12", nodeCIDRMaskSize: 24 };
const expectLine = (findings, line) =>
  expect(findings.map(lineOf)).toEqual(line ? [expect.stringContaining(line)] : []);

test.each([
  [{ version: "v1.31.0" }, undefined],
  [{ version: "v1.34.99+k3s1" }, undefined],
  [{ version: "v1.30.14" }, 'spec.version: recipe "test" cannot build "v1.30.14"; write v1.31 or later'],
  [{ version: "v1.4.0" }, "write v1.31 or later"],
  [{ version: "v1.35.0" }, "write v1.34 or earlier"],
  [{ network: "10.112.0.0/16" }, undefined],
  [{ network: "10.111.0.0/16" }, "overlaps the Services' 10.96.0.0/12"],
  [{ network: "10.0.0.0/8" }, "overlaps the Services' 10.96.0.0/12"],
  [{ network: "12.0.0.0/7" }, "is too large; write a /8 or a smaller range"],
  [{ network: "fd00::/16" }, "is not of the IP family"],
  [{ network: "10.244.0.0/25" }, "has room for 0 nodes with a /24 each, and this takes 1; write a /24"],
  [{ network: "10.244.0.0/22", pools: [control(4)] }, undefined],
  [
    { network: "10.244.0.0/22", pools: [control(5)] },
    "has room for 4 nodes with a /24 each, and this takes 5; write a /21",
  ],
  [
    { pools: [control(1), metal("a.example", "10.244.3.1")] },
    'spec.pools[1].hosts[1]: "10.244.3.1" is inside the pods',
  ],
])("a new cluster is held to what its recipe supports (%#)", (spec, line) => {
  expectLine(unsupportedIn(specOf(spec), SUPPORTS, undefined), line);
});

const OLD = specOf({
  version: "v1.30.3",
  network: "10.96.0.0/22",
  pools: [control(1), workers(2), metal("10.96.0.9")],
});
const withWorkers = (...args) => ({ pools: [control(1), workers(...args), metal("10.96.0.9")] });

test.each([
  [{}, undefined],
  [withWorkers(1), undefined],
  [{ version: "v1.31.1" }, undefined],
  [{ version: "v1.30.4" }, "cannot build"],
  [withWorkers(3), 'spec.pools: "10.96.0.0/22" has room for 4 nodes with a /24 each, and this takes 5'],
  [withWorkers(2, { remove: ["work-1"] }), "remove nodes first, and add others in a later edit"],
])("a running cluster is held only to what an edit changes (%#)", (change, line) => {
  expectLine(unsupportedIn({ ...OLD, ...change }, SUPPORTS, asBuilt(desiredOf(OLD, undefined))), line);
});

test("a recipe that says nothing of its network is refused nothing, and kubeadm's defaults only warn", () => {
  const spec = specOf({ network: "10.96.0.0/16" });
  expect(unsupportedIn(spec, undefined, undefined)).toEqual([]);
  expect(networkWarnings(spec, undefined, undefined)).toMatchObject([{ is: "warning", code: "unsupported" }]);
  expect(networkWarnings(spec, { serviceNetwork: "172.20.0.0/16" }, undefined)).toEqual([]);
  expect(networkWarnings(specOf({ network: "fd00::/48" }), undefined, undefined)).toEqual([]);
});

test.each([
  [{ optionalStages: ["snapshot"], stages: { snapshot: { timeout: "5m" } } }, undefined],
  [{ stages: { snapshot: { timeout: "5m" } } }, "spec.stages.snapshot: it never runs; list it in spec.optionalStages"],
  [{ optionalStages: ["snapshots"] }, 'write "snapshot", "renew" or "label-nodes"'],
  [{ supports: { minVersion: "1.31" } }, 'write a version such as "v1.34"'],
  [{ supports: { minVersion: "v1.34.2", maxVersion: "v1.34" } }, undefined],
  [{ supports: { minVersion: "v1.34", maxVersion: "v1.33" } }, "it is later than maxVersion"],
  [{ supports: { serviceNetwork: "10.96.0.0" } }, "write a CIDR"],
])("a recipe's optional stages and limits are checked (%#)", (spec, line) => {
  expectLine(checkRecipe({ spec: { defaults: { image: "stages:1" }, ...spec } }), line);
});
