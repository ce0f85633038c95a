import { expect, test } from "vitest";
import { lineOf } from "../../../dist/framework/finding.js";
import { app } from "../../support/apps.js";
import { errorsIn, rendered } from "./rendering.js";

const to = (targetPort, more) => ({ ports: [{ name: "web", port: 8081, targetPort }], ...more });
const MISSES = "service/web targets a port 80, which the App's containers do not have; target 8000";

test.for([
  ["its own ports", { ports: ["http=80:8000"] }, undefined],
  ["a declared port", { ports: [80], service: to(80) }, undefined],
  ["a port that has moved", { ports: [8000], service: to(80) }, `spec.service.ports[0]: ${MISSES}`],
  ["a name that is gone", { ports: ["http=80"], service: to("htp") }, 'did you mean "http"?'],
  ["a sidecar's port", { ports: [8000], sidecars: [{ name: "s", image: "s", ports: [80] }], service: to(80) }],
  ["a port that the arguments name", { ports: [8000], args: ["--listen=:80"], service: to(80) }, undefined],
  ["other pods", { ports: [8000], service: to(80, { selector: { app: "other" } }) }, undefined],
  ["another host", { ports: [8000], service: to(80, { type: "ExternalName", externalName: "a.example" }) }, undefined],
  ["a second Service", { ports: [8000], extraServices: [to(80, { name: "b" })] }, "spec.extraServices[0].ports[0]"],
])("a Service that targets %s", async ([, spec, expected]) => {
  const { errors, warnings } = await rendered(app("shop", "web", spec));
  expect([...errors, ...warnings].map(lineOf)).toEqual(expected ? [expect.stringContaining(expected)] : []);
});

test.for([
  ["Service", "/spec/ports", { port: 81 }],
  ["Service", "/spec/ports", [null]],
  ["Service", "/spec/ports", "x"],
  ["Deployment", "/spec/template/spec/initContainers", { name: "a", image: "a" }],
  ["Deployment", "/spec/template/spec/containers/0/ports", [null]],
  ["Deployment", "/spec/template/spec/containers/0/ports", "x"],
])("a %s whose %s is patched to %j is left to the dry run", async ([kind, path, value]) => {
  const patches = [{ kind, patch: [{ op: "add", path, value }] }];
  const object = app("shop", "web", { ports: [8000], service: to(80), patches });
  expect([(await rendered(object)).warnings, await errorsIn(object)]).toEqual([[], []]);
});
