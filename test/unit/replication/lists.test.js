import fc from "fast-check";
import { expect, test } from "vitest";
import { entriesOf, picked } from "../../../dist/features/replication/shape/data.js";
import { keyList, metadataList, replicaName } from "../../../dist/features/replication/shape/lists.js";
import { missedLabels, treatmentOf } from "../../../dist/features/replication/shape/metadata.js";

const pick = (text, keys) =>
  picked(entriesOf("configmaps", { data: Object.fromEntries(keys.map((key) => [key, key])) }), keyList(text).value);
const KEYS = ["ca.crt", "tls.crt", "tls.key", ".env", "Mode"];

test.for([
  ["ca.crt", { "ca.crt": "ca.crt" }],
  [" ca.pem = ca.crt ,\r\n Mode,", { "ca.pem": "ca.crt", Mode: "Mode" }],
  ["*.crt", { "ca.crt": "ca.crt", "tls.crt": "tls.crt" }],
  ["!tls.*", { "ca.crt": "ca.crt", ".env": ".env", Mode: "Mode" }],
  ["*.crt, ca.pem=ca.crt", { "ca.pem": "ca.crt", "tls.crt": "tls.crt" }],
  ["ca.crt, ca.pem=ca.crt", { "ca.crt": "ca.crt", "ca.pem": "ca.crt" }],
  ["ca.crt=tls.crt, tls.crt=ca.crt", { "ca.crt": "tls.crt", "tls.crt": "ca.crt" }],
  ["*.crt, ca.crt=tls.crt, !ca.crt", { "ca.crt": "tls.crt" }],
  ["constructor=Mode", { constructor: "Mode" }],
])("the keys %j give %j", ([text, wanted]) => {
  const { entries, problems } = pick(text, KEYS);
  expect([Object.fromEntries([...entries].map(([key, { value }]) => [key, value])), problems]).toEqual([wanted, []]);
});

test.for([
  ["mode", 'has no key "mode"'],
  ["toString", 'has no key "toString"'],
  ["*.pem", "no key of the source matches"],
  ["*, ca.crt=tls.crt", '"ca.crt" and "tls.crt" would both be "ca.crt"'],
])("the keys %j do not fit the source: %s", ([text, why]) =>
  expect(pick(text, KEYS).problems[0].message).toContain(why),
);

test.for([
  [keyList, " , ", "is empty"],
  [keyList, "a=b, a=c", '"b" and "c" would both be "a"'],
  [keyList, "a, a=c", '"a" and "c" would both be "a"'],
  [keyList, "a, !a", "both named and excepted"],
  [keyList, "*.pem=*.crt", "not a renaming"],
  [keyList, "a=", "not a renaming"],
  [keyList, "certs/ca.crt", "is not a key"],
  [keyList, "..data", "is not a key"],
  [keyList, "a*".repeat(51), 'more than 50 of "*"'],
  [metadataList, "strimzi.io/*", 'write "!strimzi.io/*" to leave those out'],
  [metadataList, "pratique.dev/replicate-to", "never copied"],
  [metadataList, "kubectl.kubernetes.io/last-applied-configuration", "never copied"],
  [metadataList, "team=a", "is not the key of a label"],
  [metadataList, "a, !a", "both named and excepted"],
  [replicaName, "deployment/web", 'write "configmap" or "secret"'],
  [replicaName, "configmap/", "is not a name"],
  [replicaName, "CA", "small letters"],
])("%$: %2$j is refused", ([parse, text, why]) => expect(parse(text).problems.join()).toContain(why));

test.for([
  ["ca", { name: "ca" }],
  ["ConfigMap/ca\n", { resource: "configmaps", name: "ca" }],
  ["cm/ca", { resource: "configmaps", name: "ca" }],
  [" secrets / ca", { resource: "secrets", name: "ca" }],
])("replicate-as %j is %j", ([text, value]) => expect(replicaName(text).value).toEqual(value));

test("the order of a list's items does not matter, and an excepted key never gets through", () => {
  const key = fc.constantFrom("a", "b", "ab", "ba", "c");
  const item = fc.oneof(
    key,
    fc.constantFrom("*", "a*", "*a", "!a*", "!*b"),
    key.map((one) => `!${one}`),
    fc.tuple(key, key).map((pair) => pair.join("=")),
  );
  const property = fc.property(fc.array(item, { minLength: 1, maxLength: 5 }), fc.uniqueArray(key), (items, keys) => {
    const [forwards, backwards] = [items.join(), items.toReversed().join()];
    expect(!keyList(forwards).value).toBe(!keyList(backwards).value);
    if (!keyList(forwards).value) return;
    const { entries } = pick(forwards, keys);
    expect(entries).toEqual(pick(backwards, keys).entries);
    const exceptions = items.filter((one) => one.startsWith("!")).map((one) => `^${one.slice(1).replace("*", ".*")}$`);
    expect([...entries.values()].filter(({ from }) => exceptions.some((pattern) => from.match(pattern)))).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

const rules = (text, resource = "secrets") => ({
  resource,
  excludeKeys: ["corp.example/*"],
  lists: text ? [metadataList(text).value] : [],
});

test.for([
  ...["app", "example.com/team", "app.kubernetes.io/name", "nothelm.sh/x"].map((key) => [key, "", "copied"]),
  ...[
    "kubectl.kubernetes.io/last-applied-configuration",
    "helm.sh/chart",
    "app.kubernetes.io/instance",
    "kustomize.toolkit.fluxcd.io/name",
    "velero.io/restore-name",
    "controller.cert-manager.io/fao",
    "reconcile.external-secrets.io/data-hash",
    "generate.kyverno.io/policy-name",
    "replicator.v1.mittwald.de/replicate-to",
  ].map((key) => [key, "", "tool"]),
  ...["strimzi.io/kind", "cnpg.io/cluster", "common.k8s.elastic.co/type", "olm.owner"].map((key) => [
    key,
    "",
    "operator",
  ]),
  ["pratique.dev/cluster", "", "excluded"],
  ["corp.example/note", "corp.example/note", "excluded"],
  ["strimzi.io/kind", "strimzi.io/kind", "named"],
  ["team", "!*", "excluded"],
  ["team", "!*, team", "copied"],
])("the key %s, with the list %j, is %s", ([key, text, wanted]) => expect(treatmentOf(key, rules(text))).toBe(wanted));

test("a label that stays behind is pointed out, unless it only tracks a deployment or the writer has named it", () => {
  const tracking = ["helm.sh/chart", "app.kubernetes.io/managed-by", "argocd.argoproj.io/instance", "team"];
  const [type, reload] = ["argocd.argoproj.io/secret-type", "cnpg.io/reload"];
  expect(missedLabels([...tracking, type, reload], rules())).toEqual([type, reload]);
  expect(missedLabels([type, reload], rules(`${type}, !cnpg.io/*`))).toEqual([]);
});
