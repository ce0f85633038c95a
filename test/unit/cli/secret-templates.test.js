import { expect, test } from "vitest";
import { stringify } from "yaml";
import { secretMadeBy } from "../../../dist/cli/secret-makers.js";
import { listOf, PRATIQUE, prefixed, run } from "../../support/kube.js";
import { manifest, namespace } from "../../support/objects.js";

const maker = (apiVersion, kind) => (spec) => manifest(apiVersion, kind, "shop", "own", {}, { spec });
const certificate = maker("cert-manager.io/v1", "Certificate");
const sealed = maker("bitnami.com/v1alpha1", "SealedSecret");
const external = maker("external-secrets.io/v1", "ExternalSecret");

const FETCHED = { data: [{ secretKey: "a" }] };
const PATCHING = { metadata: { annotations: { "sealedsecrets.bitnami.com/patch": "true" } } };

test.for([
  [certificate({ secretName: "tls" }), "tls", ["tls.crt", "tls.key", "ca.crt"]],
  [certificate({ secretName: "tls", keystores: { jks: {} } }), "tls", undefined],
  [sealed({ encryptedData: { a: "" }, template: { metadata: { name: "other" }, data: { b: "" } } }), "own", ["a", "b"]],
  [sealed({ encryptedData: { a: "" }, template: PATCHING }), "own", undefined],
  [sealed(null), "own", undefined],
  [external(FETCHED), "own", ["a"]],
  [external({ ...FETCHED, dataFrom: [{}], target: { name: "db" } }), "db", undefined],
  [external({ ...FETCHED, dataFrom: [{}], target: { template: { data: { b: "" } } } }), "own", ["b"]],
  [external({ ...FETCHED, target: { template: { data: { b: "" }, mergePolicy: "Merge" } } }), "own", ["a", "b"]],
  [external({ ...FETCHED, target: { template: { templateFrom: [{}] } } }), "own", undefined],
])("%j makes the Secret %s, with the keys %j", ([object, name, keys]) => {
  expect(secretMadeBy(object)).toEqual({ namespace: "shop", name, keys });
});

test.for([
  certificate({ secretName: 1 }),
  maker("example.com/v1", "Certificate")({ secretName: "tls" }),
  external({ target: { creationPolicy: "None" } }),
  external({ target: { creationPolicy: "Merge" } }),
  external({ target: { manifest: { kind: "ConfigMap" } } }),
])("%j makes no Secret", (object) => {
  expect(secretMadeBy(object)).toBeUndefined();
});

test.for([
  [
    "spec.secretTemplate",
    (metadata) => certificate({ secretName: "tls", secretTemplate: metadata }),
    "error invalid-value",
  ],
  ["spec.template.metadata", (metadata) => sealed({ template: { metadata } }), "error invalid-value"],
  [
    "spec.target.template.metadata",
    (metadata) => external({ target: { template: { metadata } } }),
    "warning unchecked",
  ],
])("annotations in %s are judged as a Secret's, at their own lines", async ([path, make, ofTemplate]) => {
  const objects = [
    { "replicate-to": "team-*", "on-delete": "1h" },
    { "replicate-too": "team-a" },
    { "replicate-to": "other" },
    { expose: "ClusterIP" },
    { replicate: false, "replicate-to": "team-a" },
    { stamp: "{{ .stamp }}" },
  ].map((marks) => make({ annotations: prefixed(marks) }));
  const input = [namespace("shop", { "allow-replicate-to": "team-*" }), ...objects]
    .map((one) => stringify(one))
    .join("---\n");
  const { stdout } = await run(process.execPath, [PRATIQUE, "check", "-f", "-", "--format=json"], { input, env: {} });
  const said = JSON.parse(stdout).items.map(({ severity, code, field, line }) => {
    const [key] = input.split("\n")[line - 1].trim().split(":");
    expect(field).toBe(`${path}.annotations[${key}]`);
    return `${severity} ${code} ${key}`;
  });
  expect(said).toEqual([
    "error unknown-annotation pratique.dev/replicate-too",
    "error not-granted pratique.dev/replicate-to",
    "error wrong-kind pratique.dev/expose",
    "error invalid-value pratique.dev/replicate",
    `${ofTemplate} pratique.dev/stamp`,
  ]);
});

test("an ExternalSecret's own annotations are its Secret's, unless it has a template", async () => {
  const annotated = (name, marks, spec) => ({
    ...external(spec),
    metadata: { namespace: "shop", name, annotations: prefixed(marks) },
  });
  const input = listOf([
    namespace("shop", { "allow-replicate-to": "team-*" }),
    annotated("right", { "replicate-to": "team-*" }, FETCHED),
    annotated("misspelt", { "replicate-too": "team-*" }, FETCHED),
    annotated("templated", { "replicate-to": "team-*" }, { target: { template: {} } }),
  ]);
  const { stdout } = await run(process.execPath, [PRATIQUE, "check", "-f", "-", "--format=json"], { input, env: {} });
  expect(JSON.parse(stdout).items.map(({ name, code, field }) => `${name} ${code} ${field}`)).toEqual([
    "misspelt unknown-annotation metadata.annotations[pratique.dev/replicate-too]",
    "templated wrong-kind metadata.annotations[pratique.dev/replicate-to]",
  ]);
});
