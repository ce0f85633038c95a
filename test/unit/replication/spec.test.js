import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { DEFAULTS } from "../../../dist/api/settings.js";
import { specOfReplication } from "../../../dist/features/replication/replications/spec.js";
import { overridden } from "../../../dist/features/replication/shape/overrides.js";
import { shapeOf } from "../../../dist/features/replication/shape/shape.js";
import { specOfSource } from "../../../dist/features/replication/spec.js";
import { lineOf } from "../../../dist/framework/finding.js";
import { base64, configMap, secret } from "../../support/objects.js";
import { KEY_PAIR, TLS } from "../../support/replications.js";

const SETTINGS = { ...DEFAULTS, replicateKinds: ["configmaps", "secrets", "services", "redis.example.com"] };
const TO = { namespaces: ["team-*"] };

const read = (spec, namespace = "platform") =>
  specOfReplication(
    SETTINGS,
    { resource: "replications.pratique.dev", namespace, name: "r" },
    { metadata: {}, spec: { source: { kind: "Secret", name: "s" }, to: TO, ...spec } },
  );
const patching = (...patch) => ({ overrides: [{ patch }] });
const staged = (fields) => ({ rollout: { by: "env", order: ["dev", "prod"], ...fields } });
const add = (path, value) => ({ op: "add", path, value });

test.for([
  [{ source: { kind: "Secret" } }, "spec.source.name: is required"],
  [{ key: ["a"] }, 'spec.key: unknown field; did you mean "keys"?'],
  [{ keys: "a" }, "spec.keys: must be a list"],
  [{ keys: [] }, "spec.keys: is empty"],
  [{ keys: ["*", ""] }, 'spec.keys[1]: is empty; in YAML, what starts with "!" needs quotes'],
  [{ to: { namespaces: ["team-*", ""] } }, "spec.to.namespaces[1]: is empty"],
  [{ metadata: [" "] }, "spec.metadata[0]: is empty"],
  [
    { overrides: [{ clusters: ["edge-*", ""], patch: [add("/data/a", "")] }] },
    "spec.overrides[0].clusters[1]: is empty",
  ],
  [{ allowDetach: "false" }, "must be true or false"],
  [staged({ by: "env=dev" }), 'spec.rollout.by: "env=dev" is not a label\'s key'],
  [staged({ order: [] }), "spec.rollout.order: names no stage"],
  [staged({ order: ["dev, prod"] }), "write one value in each item"],
  [staged({ order: ["dev", "dev "] }), 'spec.rollout.order[1]: "dev" is there twice'],
  [staged({ order: ["*", "dev"] }), "spec.rollout.order[0]"],
  [staged({ manual: ["prd"] }), 'did you mean "prod"?'],
  [staged({ wait: "60" }), "spec.rollout.wait"],
  [staged({ timeout: "0s" }), "would fail every stage"],
  [staged({ onFailure: "Rollback" }), "spec.rollout.onFailure"],
  [{ ...staged({}), source: { kind: "Secret", name: "s", namespace: "other" }, to: undefined }, "spec.rollout"],
  [{ to: null }, "spec.to: is required"],
  [{ to: { namespaces: [] } }, "spec.to.namespaces: names no namespaces"],
  [{ to: { namespaces: ["team-.*"] } }, 'write "team-*"'],
  [{ to: { namespaceSelector: { matchExpressions: [{ key: "a", operator: "In" }] } } }, "takes some values"],
  [{ to: { clusterSelector: { matchLabels: { "a b": "c" } } } }, "is not a label's key"],
  [{ source: { kind: "Secret", name: "platform/s" } }, "a namespace goes in spec.source.namespace"],
  [{ source: { kind: "Secret", name: "s", namespace: "other" } }, "spec.to: a request"],
  [
    { source: { kind: "Secret", name: "s", namespace: "other" }, to: null, allowDetach: false },
    "spec.allowDetach: a request",
  ],
  [
    { source: { kind: "Secret", name: "s", namespace: "pratique-system" }, to: null },
    "out of Pratique's own namespaces",
  ],
  [{ source: { kind: "Deployment", name: "s" } }, "deployments.apps are not in --replicate-kinds"],
  [{ source: { kind: "Redis", name: "s" } }, "with no apiVersion"],
  [{ source: { kind: "StorageClass", name: "s" } }, "annotate a cluster-scoped object itself"],
  [{ source: { kind: "Service", name: "s" }, keys: ["a"] }, "services have no data keys"],
  [{ source: { kind: "Service", name: "s" }, as: { kind: "Secret" } }, "only a ConfigMap and a Secret can become"],
  [{ source: { kind: "Service", name: "s" }, as: { name: "1.a" } }, "is not a Service's name"],
  [{ as: { kind: "ConfigMap" } }, "each key must be named in full"],
  [{ as: { kind: "ConfigMap" }, keys: ["!tls.key"] }, "each key must be named in full"],
  [{ as: { kind: "ConfigMap", type: "Opaque" }, keys: ["a"] }, "only a Secret has a type"],
  [{ as: { type: "kubernetes.io/service-account-token" } }, "cannot be a service account token"],
  [{ onDelete: "soon" }, "spec.onDelete: "],
  [{ adopt: "yes" }, "spec.adopt: "],
  [patching(add("data/a", "")), "write a JSON Pointer"],
  [patching(add("/stringData", { a: "b" })), "patch each key as /stringData/KEY"],
  [patching(add("/stringData/port", 5432)), "patch[0].value: must be a string"],
  [patching(add("/metadata/labels/on", true)), "patch[0].value: must be a string"],
  [{ source: { apiVersion: "apps/v1", kind: "Secret", name: "s" } }, "spec.source.apiVersion: is not that of secrets"],
  [patching(add("/dta/a", "")), "the path must start with"],
  [patching(add("/metadata/name", "other")), "only labels and annotations"],
  [patching(add("/metadata/ownerReferences", [])), "only labels and annotations"],
  [patching({ op: "copy", from: "/kind", path: "/data/a" }), "kind cannot be patched"],
  [patching({ op: "add", path: "/data/a" }), "patch[0].value: is required for add"],
  [patching(add("/data/__proto__/a", "")), "write a JSON Pointer"],
  [patching(add("/data/a", "@{namespace.name}")), "use /stringData"],
  [patching(add("/stringData/@{namespace.name}", "a")), "can only be in a value"],
  [patching(add("/stringData/a", "@{namespace.annotations.a}")), "is not an expression"],
  [patching(add("/stringData/a", "@{cluster.name")), "is not an expression"],
  [{ overrides: Array(5).fill({ patch: Array(41).fill(add("/data/a", "")) }) }, "more than 200 operations"],
  [{ overrides: Array(6).fill({ namespaces: Array(1000).fill("a"), patch: [] }) }, "more than 5000 names"],
])("the spec %j is refused: %s", ([spec, why]) => expect(read(spec).problems.map(lineOf).join("\n")).toContain(why));

test("no Replication runs where its writer's rights are not checked", () => {
  expect(read({}, "kube-system").problems).toMatchObject([{ code: "wrong-namespace" }]);
});

test("words take any letter case, an empty field is no field, and a custom kind may be its own plural", () => {
  const loose = { source: { kind: "secret", name: " s ", namespace: "platform" }, as: null, metadata: [] };
  const { form, ...spec } = read({ ...loose, onDelete: "KEEP", adopt: "always", onDrift: "overWrite" }).spec;
  expect(read({ onDelete: "Keep", adopt: "Always", onDrift: "Overwrite" }).spec).toMatchObject(spec);
  expect(form.noun).toBe("Replication");
  const custom = read({ source: { apiVersion: "example.com/v1", kind: "Redis", name: "s" } });
  expect(custom.spec.source.resource).toBe("redis.example.com");
});

test("annotations and a Replication that say the same come to the same spec", () => {
  const marks = {
    "replicate-to": "team-*, !team-x",
    "replicate-to-cluster-selector": "env=prod",
    "replicate-as": "configmap/ca",
    "replicate-keys": "ca.pem=ca.crt",
    "replicate-metadata": "!a/*",
    "on-delete": "keep",
    adopt: "identical",
  };
  const annotated = specOfSource(
    { resource: "secrets", namespace: "platform", name: "s" },
    secret("platform", "s", marks),
  );
  const { spec } = read({
    to: { namespaces: ["team-*", "!team-x"], clusterSelector: { matchLabels: { env: "prod" } } },
    as: { kind: "ConfigMap", name: "ca" },
    keys: ["ca.pem=ca.crt"],
    metadata: ["!a/*"],
    onDelete: "Keep",
    adopt: "Identical",
  });
  expect({ ...spec, owner: null, form: null }).toEqual({ ...annotated, owner: null, form: null });
});

describe("a shape", () => {
  const shaped = (spec, source) =>
    shapeOf(SETTINGS, read({ source: { kind: source.kind, name: "s" }, ...spec }).spec, source, true);
  const pair = secret("platform", "s", {}, KEY_PAIR, TLS);
  const binary = { ...secret("platform", "s"), data: { der: "MIL/AA==", text: base64("héllo") } };

  test.for([
    [{ keys: ["tls.crt"], ...patching(add("/stringData/a", "")) }, pair, 'must have "tls.key"'],
    [
      patching(...Array(50).fill(add("/data/a", ""))),
      configMap("platform", "s", {}, { ...Array(2000).fill("") }),
      "is more than 100000",
    ],
    [{ keys: ["tls.crt"] }, pair, 'of type kubernetes.io/tls must have "tls.key"'],
    [{ as: { type: "kubernetes.io/basic-auth" } }, pair, 'must have "username" or "password"'],
    [{ as: { kind: "ConfigMap" }, keys: ["a=der"] }, binary, 'binary data under "der"'],
  ])("%j is not possible", ([spec, source, why]) => {
    const { problems, withheld } = shaped(spec, source);
    expect([problems[0].message, withheld.has("tls.key")]).toEqual([expect.stringContaining(why), false]);
  });

  test("turns text and bytes into what the other kind holds", () => {
    expect(shaped({ as: { kind: "ConfigMap" }, keys: ["text"] }, binary).object.data).toEqual({ text: "héllo" });
    const map = configMap("platform", "s", {}, { text: "héllo" }, { binaryData: { der: "MIL/AA==" } });
    expect(shaped({ as: { kind: "Secret" } }, map).object).toMatchObject({ type: "Opaque", data: binary.data });
    expect(shaped({ keys: ["a=der"] }, map).object).toMatchObject({ data: undefined, binaryData: { a: "MIL/AA==" } });
  });

  test("leaves behind an annotation that holds the object, along with a key", () => {
    const annotations = { "example.com/copy": JSON.stringify(pair), "example.com/last-applied": "H4sI", note: "a" };
    const source = { ...pair, metadata: { ...pair.metadata, annotations } };
    const { object } = shaped({ as: { type: "Opaque" }, keys: ["tls.crt"] }, source);
    expect(object.metadata.annotations).toEqual({ note: "a" });
    expect(shaped(patching({ op: "remove", path: "/data/a" }), source).object.metadata.annotations).toEqual({
      note: "a",
    });
    expect(shaped({}, source).object.metadata.annotations).toEqual(annotations);
  });
});

describe("overrides", () => {
  const TARGET = {
    site: "edge-1",
    cluster: { name: "edge-1", labels: { env: "prod" } },
    namespace: { name: "team-a", labels: { "example.com/tier": "web" } },
  };
  function apply(overrides, source = configMap("platform", "s"), target = TARGET) {
    const { spec } = read({ source: { kind: source.kind, name: "s" }, overrides });
    return overridden(spec, shapeOf(SETTINGS, spec, source, true).object, target);
  }

  test.for([
    [{}, true],
    [{ clusters: ["edge-*"], namespaces: ["team-a"] }, true],
    [{ clusters: ["edge-2"], namespaces: ["team-a"] }, false],
    [{ namespaces: ["!team-b"] }, true],
    [{ namespaces: ["!team-*"], namespaceSelector: {} }, false],
    [{ clusters: ["edge-2"], clusterSelector: { matchLabels: { env: "prod" } } }, true],
    [{ namespaceSelector: { matchExpressions: [{ key: "example.com/tier", operator: "Exists", values: [] }] } }, true],
  ])("one for %j applies: %s", async ([where, applies]) => {
    const { object } = await apply([{ ...where, patch: [add("/data/a", "1")] }]);
    expect("a" in object.data).toBe(applies);
  });

  test("they apply in order, and fill in expressions", async () => {
    const text =
      "@{namespace.name} @{ cluster.name } @{cluster.labels.env} @{namespace.labels.example.com/tier} @@{a} $&";
    const { object } = await apply([
      { patch: [add("/data/a", "first"), add("/metadata/labels/env", "@{cluster.labels.env}")] },
      { patch: [{ op: "replace", path: "/data/a", value: text }] },
    ]);
    expect(object).toMatchObject({
      data: { a: "team-a edge-1 prod web @{a} $&" },
      metadata: { labels: { env: "prod" } },
    });
  });

  test("a Secret takes text under /stringData", async () => {
    const patch = [{ op: "replace", path: "/stringData/password", value: "@{namespace.name}" }];
    expect((await apply([{ patch }], secret("platform", "s"))).object.data).toEqual({ password: base64("team-a") });
  });

  test.for([
    [add("/data/a", "@{cluster.labels.region}"), 'cluster "edge-1" has no label "region"'],
    [add("/data/a", "@{namespace.labels.constructor}"), 'namespace "team-a" has no label "constructor"'],
    [{ op: "replace", path: "/data/other", value: "" }, "there is nothing at that path"],
    [{ op: "copy", from: "/data/other", path: "/data/a" }, 'there is no "/data/other"'],
    [add("/data/key/0", "a"), "is no map or list"],
    [{ op: "test", path: "/data/key/0", value: "v" }, "the value there is another"],
    [add("/data", { a: 5 }), "must be a string"],
    [add("/data/a b", ""), "is not a valid key"],
    [add("/metadata/labels/a", "b c"), "no valid label value"],
    [add("/metadata/annotations/pratique.dev~1replicate-to", "*"), "is Pratique's"],
    [add("/metadata/annotations", { "pratique.dev/expose": "NodePort" }), "is Pratique's"],
    [add("/binaryData/a", "text!"), "must be base64"],
  ])("%j fails for the target: %s", async ([operation, why]) => {
    expect(lineOf((await apply([{ patch: [operation] }])).problem)).toMatch(
      new RegExp(`^spec.overrides\\[0].patch\\[0]: .*${why}`),
    );
  });

  test.for([
    [{ op: "replace", path: "/type", value: "kubernetes.io/service-account-token" }, "service account token"],
    [{ op: "remove", path: "/data/tls.key" }, 'must have "tls.key"'],
    [{ op: "test", path: "/stringData/tls.key", value: "a guess" }, "the value there is another"],
  ])("%j fails for a TLS Secret, and no value is quoted", async ([operation, why]) => {
    const { problem } = await apply([{ patch: [operation] }], secret("platform", "s", {}, KEY_PAIR, TLS));
    expect(problem.message).toContain(why);
    expect(problem.message).not.toMatch(/private|guess/);
  });

  test("copies that would double an object without end are stopped", async () => {
    const source = { apiVersion: "example.com/v1", kind: "Service", metadata: {}, spec: { a: "x".repeat(1000) } };
    const patch = Array.from({ length: 50 }, (_, i) => ({ op: "copy", from: "/spec", path: `/spec/k${i}` }));
    expect((await apply([{ patch }], source)).problem.message).toContain("more than 1 MiB");
  });

  test("an edge that cannot see its labels gets no replica rather than a wrong one", async () => {
    const blind = { ...TARGET, cluster: { name: "edge-1", labels: undefined } };
    const bySelector = { clusterSelector: { matchLabels: { env: "prod" } }, patch: [add("/data/a", "")] };
    expect((await apply([bySelector], undefined, blind)).problem.message).toContain("cannot see its labels");
    for (const clusters of [["edge-1"], ["!edge-1"]])
      expect((await apply([{ ...bySelector, clusters }], undefined, blind)).problem).toBeUndefined();
  });

  test("whatever a label holds stays text, and the source is left as it was", async () => {
    const source = configMap("platform", "s");
    const before = structuredClone(source);
    const text = fc.oneof(fc.string(), fc.constantFrom("@{cluster.name}", "$1", '"}, {"op', "@@{"));
    const property = fc.asyncProperty(text, async (value) => {
      const target = { ...TARGET, namespace: { name: "a", labels: { x: value } } };
      const { object } = await apply([{ patch: [add("/data/a", "<@{namespace.labels.x}>")] }], source, target);
      expect([object.data, source]).toEqual([{ key: "value", a: `<${value}>` }, before]);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });
});
