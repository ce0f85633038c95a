import { readdirSync } from "node:fs";
import { join } from "node:path";
import Ajv from "ajv";
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { ROOT, textOf } from "../../support/docs.js";
import { manifest } from "../../support/objects.js";

const ajv = new Ajv({ allErrors: true, strictKeywords: true });
for (const name of readdirSync(join(ROOT, "schemas"))) ajv.addSchema(JSON.parse(textOf(`schemas/${name}`)), name);

const fileFor = (kind, version = "v1alpha1") => `${kind.toLowerCase()}_${version}.json`;
const objectsIn = (file) => parseAllDocuments(textOf(file)).map((document) => document.toJS());

function problemsIn(object, kind = object.kind) {
  if (ajv.validate(fileFor(kind), object)) return [];
  return ajv.errors.map(({ dataPath, keyword, params: { additionalProperty, missingProperty } }) =>
    [dataPath, keyword, additionalProperty ?? missingProperty].filter(Boolean).join(" "),
  );
}

const ofKind = (kind, spec, metadata) => manifest("pratique.dev/v1alpha1", kind, "shop", "web", {}, { spec, metadata });
const app = (spec, metadata) => ofKind("App", spec, metadata);
const child = (spec) => ({ services: { db: { app: spec } } });

test("each version of each CRD has a schema, named as kubeconform looks for it", () => {
  const names = objectsIn("manifests/crds/crds.yaml").flatMap(({ spec }) =>
    spec.versions.map(({ name }) => fileFor(spec.names.kind, name)),
  );
  expect(readdirSync(join(ROOT, "schemas")).sort()).toEqual(names.sort());
});

test("the examples and the recipes are valid", () => {
  const objects = ["examples", "examples/apps", "recipes/example", "recipes/kubeadm"]
    .flatMap((folder) => readdirSync(join(ROOT, folder)).map((name) => join(folder, name)))
    .filter((file) => file.endsWith(".yaml"))
    .flatMap(objectsIn)
    .filter((object) => object?.apiVersion?.startsWith("pratique.dev/"));
  expect(objects.map(({ kind }) => kind)).toEqual(expect.arrayContaining(["App", "KubeCluster", "ClusterRecipe"]));
  expect(objects.flatMap((object) => problemsIn(object))).toEqual([]);
});

test.for([
  ["ports as numbers and as text", app({ routes: [{ port: 80 }, { port: "http" }] })],
  ["any field of a Kubernetes shape", app({ readinessProbe: { grpc: { port: 80 } } })],
  ["a field that an open shape does not list", app({ env: [{ name: "A", valueFrom: { fieldRef: {} } }] })],
  ["an export", { ...app({}, { uid: "1", creationTimestamp: null }), status: { state: "ready" } }],
])("%s: accepted", ([, object]) => expect(problemsIn(object)).toEqual([]));

test.for([
  [".spec additionalProperties imgae", app({ imgae: "web" })],
  [".spec.env[0] additionalProperties vaule", app({ env: [{ name: "A", vaule: "1" }] })],
  [".spec.routes[0].port type", app({ routes: [{ port: true }] })],
  [".spec.services['db'].app additionalProperties imgae", app(child({ imgae: "db" }))],
  [".spec.services['db'].app.services['db'].app.image type", app(child(child({ image: 1 })))],
  [".metadata additionalProperties anotations", app({}, { anotations: {} })],
  [".metadata.annotations['a'] type", app({}, { annotations: { a: true } })],
  ["additionalProperties sepc", { ...app({}), sepc: {} }],
  ["required apiVersion", { ...app({}), apiVersion: undefined }],
  ["required kind", { ...app({}), kind: undefined }],
  [".apiVersion enum", { ...app({}), apiVersion: "pratique.dev/v1" }],
])("an App is refused with %j", ([problem, object]) => expect(problemsIn(object, "App")).toEqual([problem]));

test.for(["Replication", "KubeCluster", "ClusterRecipe"])("a misspelt field of a %s is refused", (kind) =>
  expect(problemsIn(ofKind(kind, { nmae: "a" }))).toContain(".spec additionalProperties nmae"),
);

test("an AppProfile's defaults are checked as an App's spec", () =>
  expect(problemsIn(ofKind("AppProfile", { defaults: { nodeSelector: {}, evn: [] } }))).toEqual([
    ".spec.defaults additionalProperties evn",
  ]));
