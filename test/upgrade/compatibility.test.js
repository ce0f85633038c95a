import { expect, test } from "vitest";
import { breaksIn } from "./interface/compatibility.js";
import { declaredBy } from "./interface/declared.js";
import { fixture } from "./support/released.js";

const RELEASED = { ...fixture("interface"), ...declaredBy(fixture("manifests")), served: fixture("served") };

/** The breaks after an edit to a copy of the released interface. */
function breaksAfter(edit) {
  const all = structuredClone(RELEASED);
  const crd = all.crds["apps.pratique.dev"].versions.v1alpha1;
  const { spec } = crd.accepts.properties;
  const { produces: input, accepts: output } = all.stageContract;
  const [flags, metrics] = [all.commands["pratique serve"].flags, all.served.metrics];
  edit({ all, crd, spec, fields: spec.properties, input, output, flags, metrics });
  return breaksIn(RELEASED, all);
}

const operation = (fields) => fields.patches.items.properties.patch.items.properties.op;

test.for([
  ["pratique plan is gone", ({ all }) => delete all.commands["pratique plan"]],
  ["--host is gone", ({ flags }) => delete flags["--host"]],
  ["--host > variable is gone", ({ flags }) => delete flags["--host"].variable],
  ['default was "8443", and is "443"', ({ flags }) => (flags["--webhook-port"].default = "443")],
  ["refused was 1, and is 2", ({ all }) => (all.exitCodes["check, of what is refused"] = 2)],
  ["/readyz was 200, and is 404", ({ all }) => (all.served.routes["GET http /readyz"] = 404)],
  ['type was "gauge"', ({ metrics }) => (metrics.pratique_controller_leader.type = "counter")],
  ['labels has lost "outcome"', ({ metrics }) => metrics.pratique_replication_targets.labels.pop()],
  ['has lost "LoadBalancer"', ({ all }) => all.annotations["pratique.dev/expose on Deployments"].pop()],
  ['has lost "pratique"', ({ all }) => all.clusterRoles.shift()],
  ["replicas was 2, and is 3", ({ all }) => (all.chart.defaults.replicas = 3)],
  ["tolerations is gone", ({ all }) => delete all.chart.accepts.properties.tolerations],
  ["columns > State is gone", ({ crd }) => delete crd.columns.State],
  ["spec.sidecars[].args is gone", ({ fields }) => delete fields.sidecars.items.properties.args],
  ['spec.image: type was "string"', ({ fields }) => (fields.image.type = "object")],
  ['spec.links.*: type was "string"', ({ fields }) => (fields.links.additionalProperties.type = "integer")],
  ["op: enum was", ({ fields }) => operation(fields).enum.pop()],
  ["spec.expose: enum was not set", ({ fields }) => (fields.expose.enum = ["ClusterIP"])],
  ["maxItems was 10, and is 9", ({ fields }) => (fields.sidecars.maxItems = 9)],
  ["maxLength was not set", ({ fields }) => (fields.image.maxLength = 100)],
  ["minimum was 0, and is 1", ({ fields }) => (fields.scale.properties.min.minimum = 1)],
  ["pattern was not set", ({ fields }) => (fields.image.pattern = ":")],
  ["default was not set", ({ fields }) => (fields.expose.default = "NodePort")],
  [
    "preserve-unknown-fields was true",
    ({ fields }) => delete fields.securityContext["x-kubernetes-preserve-unknown-fields"],
  ],
  ["spec.image is newly required", ({ spec }) => (spec.required = ["image"])],
  ["has the new rule", ({ spec }) => (spec["x-kubernetes-validations"] = [{ rule: "has(self.image)" }])],
  ["message is newly required", ({ output }) => output.required.push("message")],
  ["apiVersion may now be left out", ({ input }) => input.required.shift()],
  ["idempotencyKey is gone", ({ input }) => delete input.properties.idempotencyKey],
])("it is a break that %s", ([line, edit]) => {
  expect(breaksAfter(edit)).toEqual([expect.stringContaining(line)]);
});

test.for([
  ["a new flag", ({ flags }) => (flags["--new"] = { takes: "nothing" })],
  ["a new label", ({ metrics }) => metrics.pratique_replication_targets.labels.push("kind")],
  ["a new column", ({ crd }) => (crd.columns.New = { type: "string", jsonPath: ".status.new" })],
  [
    "a new field with required fields of its own",
    ({ fields }) => (fields.new = { type: "object", required: ["name"] }),
  ],
  ["a new value of an enum", ({ fields }) => operation(fields).enum.push("merge")],
  ["a higher limit", ({ fields }) => (fields.sidecars.maxItems = 11)],
  ["a limit that is lifted", ({ fields }) => delete fields.sidecars.maxItems],
  ["a field that is no longer required", ({ fields }) => fields.sidecars.items.required.pop()],
  ["more that every stage is given", ({ input }) => input.required.push("new")],
])("%s breaks nothing", ([, edit]) => {
  expect(breaksAfter(edit)).toEqual([]);
});
