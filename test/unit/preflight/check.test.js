import { expect, test } from "vitest";
import { Lookup } from "../../../dist/features/preflight/lookup.js";
import { missingBackends } from "../../../dist/features/preflight/rules/backends.js";
import { app } from "../../support/apps.js";
import { listOf, PRATIQUE, run } from "../../support/kube.js";
import { configMap, manifest, namespace, secret, service } from "../../support/objects.js";
import { LABEL, MAIN, reading, web } from "../../support/preflight.js";

async function check(files, ...flags) {
  const input = typeof files === "string" ? files : listOf(files);
  const args = [PRATIQUE, "check", "-f", "-", "--format=json", ...flags];
  const { code, stdout } = await run(process.execPath, args, { env: {}, input });
  const { items } = JSON.parse(stdout);
  expect(code).toBe(items.some(({ severity }) => severity === "error") ? 1 : 0);
  return items.map(({ severity, code, name, field }) => `${severity} ${code} ${name} ${field}`);
}

const broken = (ns) => web(ns, { container: { image: "Shop", ...reading("absent", "key") } });
const findings = (invalid, missing) => [
  `${invalid} bad-image web ${MAIN}.image`,
  `${missing} missing-object web ${MAIN}.env[0]`,
];

test("the flag gives the level, and without it each Namespace among the files does", async () => {
  const files = [broken("a"), broken("b"), namespace("b", {}, { [LABEL]: "enforce" })];
  expect(await check(files)).toEqual(findings("error", "warning"));
  expect(await check(files, "--preflight=strict")).toEqual([
    ...findings("error", "error"),
    ...findings("error", "error"),
  ]);
  expect(await check([broken("a")], "--preflight", "warn")).toEqual(findings("warning", "warning"));
  expect(await check([namespace("b", {}, { [LABEL]: "true" })])).toEqual([
    `error invalid-value b metadata.labels[${LABEL}]`,
  ]);
});

test("what operators, replication and Apps make of the files counts as applied, and what is cluster-wide is not judged", async () => {
  const custom = (apiVersion, kind, name, spec) => manifest(apiVersion, kind, "shop", name, {}, { spec });
  const uses = (...pairs) => pairs.flatMap(([name, key]) => reading(name, key, "secretKeyRef").env);
  const env = uses(["tls", "tls.crt"], ["sealed", "a"], ["fetched", "any"], ["shared", "password"], ["sealed", "b"]);
  const files = [
    web("shop", {
      container: { env },
      pod: { serviceAccountName: "api", priorityClassName: "high", imagePullSecrets: [{ name: "fetched" }] },
    }),
    custom("cert-manager.io/v1", "Certificate", "web", { secretName: "tls" }),
    custom("bitnami.com/v1alpha1", "SealedSecret", "sealed", { encryptedData: { a: "x" } }),
    custom("external-secrets.io/v1", "ExternalSecret", "fetched", { dataFrom: [{ extract: { key: "x" } }] }),
    namespace("platform", { "allow-replicate-to": "shop" }),
    secret("platform", "shared", { "replicate-to": "shop" }),
    app("shop", "api"),
  ];
  expect(await check(files, "--preflight=strict")).toEqual([`error missing-key web ${MAIN}.env[4]`]);
});

test("a Service selects nothing, unless an operator's kind among the files may make its pods", async () => {
  const front = service("shop", "front", {}, { selector: { app: "prometheus" }, ports: [{ port: 80 }] });
  expect(await check([front], "--preflight=warn")).toEqual(["warning selects-nothing front spec.selector"]);
  expect(
    await check([front, manifest("monitoring.coreos.com/v1", "Prometheus", "shop", "main")], "--preflight=warn"),
  ).toEqual([]);
});

test("fields with nothing after them are absent, and one of the wrong type is never an error of preflight's", async () => {
  const deployment = (container) => `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: }
spec:
  replicas:
  template:
    spec:
      nodeSelector:
      containers: [{name: web, image: web, ${container}}]
---
${JSON.stringify(configMap("default", "settings", {}, { empty: null }))}
`;
  const env = "env: [{name: A, value: 1}, {name: B, valueFrom: {configMapKeyRef: {name: settings, key: empty}}}]";
  expect(await check(deployment(`ports: , resources: {requests: {cpu: 1}}, ${env}`), "--preflight=strict")).toEqual([]);
  expect(await check(deployment("env: {A: b}"), "--preflight=strict")).toEqual(["warning unchecked web null"]);
});

test("an App's pod is checked by the App's fields, and so is what a patch brings or drops", async () => {
  const add = (path, value) => ({ op: "add", path: `/spec/template/spec/${path}`, value });
  const patch = [
    add("containers/0/envFrom", [{ secretRef: { name: "absent" } }]),
    add("initContainers", [{ name: "migrate", image: "a" }]),
  ];
  const shop = app("shop", "shop", {
    image: "Shop",
    sidecars: [{ name: "logs", image: "a" }],
    patches: [{ kind: "Deployment", patch }],
  });
  const brought = "spec.patches[0].patch[0]";
  expect((await check([shop])).sort()).toEqual([
    "warning bad-image shop spec.image",
    "warning bad-patch shop spec.patches[0].patch[1]",
    `warning unchecked shop ${brought}`,
  ]);
  expect(await check([shop], "--preflight=strict")).toContain(`error missing-object shop ${brought}`);
});

test("a ReplicaSet's template stands for its pods", async () => {
  const front = (targetPort) =>
    service("shop", targetPort, {}, { selector: { app: "web" }, ports: [{ port: 80, targetPort }] });
  const files = [{ ...web("shop"), kind: "ReplicaSet" }, front("http"), front("htpp")];
  expect(await check(files, "--preflight=warn")).toEqual(["warning wrong-target-port htpp spec.ports[0].targetPort"]);
});

test("a backend in another namespace that cannot be read counts as unchecked", async () => {
  const reader = { mayRead: async () => true, get: async () => ({ is: "unknown", why: "timed out" }) };
  const lookup = new Lookup(reader, "shop", false);
  expect(await missingBackends(lookup, [{ name: "api", namespace: "other", path: [] }])).toEqual([]);
  expect([...lookup.failures]).toEqual([["read services", "timed out"]]);
});
