import { describe, expect } from "vitest";
import { eventually, untilGone } from "../support/clusters.js";
import { namespacesUnder, test } from "../support/fixtures.js";
import { marksOf, ok } from "../support/kube.js";
import { at, base64, configMap, namespace, secret } from "../support/objects.js";
import { holds, KEY_PAIR, replication, says, textsOf, TLS } from "../support/replications.js";

const AS_BUNDLE = { "replicate-as": "configmap/ca", "replicate-keys": "ca.pem=tls.crt" };
const versionOf = async (kube, object) => (await kube.get(object)).metadata.resourceVersion;

describe.concurrent("a shaped replica", () => {
  test("follows the keys that it has, in its source's own namespace too, and is not written for any other", async ({
    kube,
    ns,
  }) => {
    const [a] = await namespacesUnder(kube, ns, "a");
    const source = secret(ns, "root", { "replicate-to": `${ns}, ${a}`, ...AS_BUNDLE }, KEY_PAIR, TLS);
    expect((await kube.apply(source)).stderr).not.toContain("pratique.dev");
    await says(kube, source, "ready", "^2 of 2 in sync$");
    const replica = await kube.get(configMap(a, "ca"));
    expect(replica.data).toEqual({ "ca.pem": "a certificate" });
    expect(marksOf(replica)).toMatchObject({ "replica-of": `local/${ns}/root`, "replicated-by": `secrets/${ns}/root` });
    expect(await kube.get(at(source, a))).toBeUndefined();

    await kube.merge(source, { data: { "tls.key": base64("another key") } });
    await says(kube, source, "ready");
    expect(await versionOf(kube, replica)).toBe(replica.metadata.resourceVersion);
    await kube.merge(source, { data: { "tls.crt": base64("renewed") } });
    for (const where of [ns, a]) await holds(kube, configMap(where, "ca"), { "ca.pem": "renewed" });
    await expect(kube.merge(replica, { data: { "ca.pem": "mine" } })).rejects.toThrow("this is a replica");
  });

  test("is orphaned when its name or kind changes, here and at an edge, and when its source goes", async ({
    kube,
    edge,
    ns,
  }) => {
    const [a] = await namespacesUnder(kube, ns, "a");
    await namespacesUnder(edge, ns, "a");
    const marks = { "replicate-to": a, "replicate-to-clusters": "local, edge-1", "on-delete": "delete" };
    const source = await kube.create(configMap(ns, "c", marks));
    let last = configMap(a, "c");
    for (const next of [configMap(a, "first"), secret(a, "first"), configMap(a, "c"), secret(a, "last")]) {
      await says(kube, source, "ready", "^2 of 2 in sync$");
      const as = `pratique.dev/replicate-as=${next.kind}/${next.metadata.name}`;
      const { stderr } = await ok(kube.kubectl(["annotate", "--overwrite", "-n", ns, "cm/c", as]));
      expect(stderr).toContain(`/${last.metadata.name} are orphaned, and deleted at once [deletes]`);
      for (const cluster of [kube, edge])
        await Promise.all([holds(cluster, next, { key: "value" }), untilGone(cluster, last)]);
      last = next;
    }
    await kube.delete(source);
    for (const cluster of [kube, edge]) await untilGone(cluster, last);
  });

  test("that is copied by hand under another name is never deleted", async ({ kube, ns }) => {
    const [a] = await namespacesUnder(kube, ns, "a");
    const source = await kube.create(
      configMap(ns, "c", { "replicate-to": a, "replicate-as": "d", "on-delete": "delete" }),
    );
    await says(kube, source, "ready");
    const { labels, annotations } = (await kube.get(configMap(a, "d"))).metadata;
    const copy = await kube.create(configMap(a, "backup", {}, undefined, { metadata: { labels, annotations } }));
    await kube.delete(source);
    await untilGone(kube, configMap(a, "d"));
    expect(await versionOf(kube, copy)).toBe(copy.metadata.resourceVersion);
  });
});

describe.concurrent("a withdrawn key leaves at once", () => {
  const TEXTS = { user: "u", password: "p" };

  test("a replica that is in sync, one that is held, and one that is orphaned", async ({ kube, edge, ns }) => {
    const [synced, held, dropped] = await namespacesUnder(edge, ns, "synced", "held", "dropped");
    const marks = {
      "replicate-to": `${ns}-*`,
      "replicate-to-clusters": "edge-1",
      "replicate-keys": "user, pw=password",
    };
    const source = await kube.create(secret(ns, "s", marks, TEXTS));
    await says(kube, source, "ready", "3 of 3");
    await edge.merge(at(source, held), { data: { user: base64("mine") } });
    await kube.annotate(source, { "replicate-to": `${synced}, ${held}` });
    const { stderr } = await ok(
      kube.kubectl(["annotate", "--overwrite", "-n", ns, "secret/s", "pratique.dev/replicate-keys=user"]),
    );
    expect(stderr).toContain('takes "password" out of every replica at once');
    for (const where of [synced, dropped]) await holds(edge, at(source, where), { user: "u" });
    await holds(edge, at(source, held), { user: "mine" });
    await says(kube, source, "error", "edited by hand.*1 due to be deleted");

    await kube.annotate(source, marks);
    await holds(edge, at(source, dropped), { user: "u", pw: "p" });
  });

  test("a replica whose new content cannot be made, though not for a typo", async ({ kube, ns }) => {
    const [a] = await namespacesUnder(kube, ns, "a");
    const source = await kube.create(secret(ns, "s", {}, TEXTS));
    const owner = await kube.create(replication(ns, "r", source, { to: { namespaces: [a] } }));
    await says(kube, owner, "ready");
    await kube.merge(owner, { spec: { keys: ["user", "pasword"], onDelete: "Keep" } });
    await says(kube, owner, "error", '^0 of 1 in sync; spec.keys: the source has no key "pasword"$');
    expect([await textsOf(kube, at(source, a)), await kube.marks(at(source, a))]).toMatchObject([
      TEXTS,
      { "on-delete": "keep" },
    ]);
    await kube.merge(owner, { spec: { keys: ["user", "pasword", "!password"] } });
    await holds(kube, at(source, a), { user: "u" });
    await kube.merge(owner, { spec: { keys: null } });
    await holds(kube, at(source, a), TEXTS);
  });

  test("a TLS Secret that a ConfigMap has replaced, where it can only be emptied", async ({ kube, ns }) => {
    const [a] = await namespacesUnder(kube, ns, "a");
    const source = await kube.create(secret(ns, "root", { "replicate-to": a }, KEY_PAIR, TLS));
    await says(kube, source, "ready");
    await kube.annotate(source, AS_BUNDLE);
    await holds(kube, at(source, a), { ...KEY_PAIR, "tls.key": "" });
    await says(kube, source, "ready", "^1 of 1 in sync; 1 no longer targeted; 1 due to be deleted at");
  });
});

test.concurrent.for([
  [{ "replicate-keys": "tls.crt, tls.key, ca.crtt" }, 'has no key "ca.crtt"; did you mean "ca.crt"? [missing-key]'],
  [{ "replicate-keys": "*, ca.crt=tls.crt" }, '"ca.crt" and "tls.crt" would both be "ca.crt"'],
  [{ "replicate-keys": "ca.crt" }, 'a Secret of type kubernetes.io/tls must have "tls.crt" and "tls.key"'],
  [{ "replicate-as": "configmap/c", "replicate-keys": "der" }, 'binary data under "der"'],
  [{ "replicate-as": "configmap/c", "replicate-keys": "*.crt" }, "each key must be named in full"],
])("a source with %j is refused", async ([marks, why], { kube, ns }) => {
  const source = secret(ns, "s", { "replicate-to": `${ns}-*`, ...marks }, { ...KEY_PAIR, "ca.crt": "ca" }, TLS);
  const { code, stderr } = await kube.tryApply(
    { ...source, data: { ...source.data, der: "MIL/AA==" } },
    "--server-side",
  );
  expect([code, stderr]).toEqual([1, expect.stringContaining(why)]);
});

describe.concurrent("labels", () => {
  const labelsOf = async (kube, object) => (await kube.get(object))?.metadata.labels;
  const hasLabels = (kube, object, labels) =>
    eventually(async () => expect(await labelsOf(kube, object)).toEqual(labels));
  const [TYPE, KIND] = ["argocd.argoproj.io/secret-type", "strimzi.io/kind"];

  test("of tools and operators stay behind, which the writer is told once, and can be named", async ({ kube, ns }) => {
    const [a] = await namespacesUnder(kube, ns, "a");
    const metadata = { labels: { team: "a", "helm.sh/chart": "a", [TYPE]: "repo-creds", [KIND]: "KafkaUser" } };
    const source = (password) => secret(ns, "s", { "replicate-to": a }, { password }, { metadata });
    expect((await kube.apply(source("1"))).stderr).toMatch(`replicas do not get the labels "${TYPE}", "${KIND}", `);
    expect((await kube.apply(source("2"))).stderr).toBe("");
    await hasLabels(kube, at(source(""), a), { team: "a" });
    expect((await ok(kube.pratique(["explain", "secret/s", "-n", ns]))).stdout).toContain(TYPE);
    await kube.annotate(source(""), { "replicate-metadata": `${TYPE}, ${KIND}, !team` });
    await hasLabels(kube, at(source(""), a), { [TYPE]: "repo-creds", [KIND]: "KafkaUser" });
    await kube.annotate(source(""), { "replicate-metadata": null });
    await hasLabels(kube, at(source(""), a), { team: "a" });
  });

  test("of an operator stay on a replica that got them from the first release, until they are excepted", async ({
    kube,
    ns,
  }) => {
    const [a] = await namespacesUnder(kube, ns, "a");
    const labels = { [KIND]: "KafkaUser" };
    const source = await kube.create(secret(ns, "s", { "replicate-to": a }, undefined, { metadata: { labels } }));
    await says(kube, source, "ready");
    const annotations = { "pratique.dev/copied": JSON.stringify({ labels: [KIND] }) };
    await kube.merge(at(source, a), { metadata: { labels, annotations } }, { manager: "pratique" });
    await kube.merge(source, { data: { password: base64("new") } });
    await holds(kube, at(source, a), { password: "new" });
    expect(await labelsOf(kube, at(source, a))).toEqual(labels);
    await kube.annotate(source, { "replicate-metadata": "!strimzi.io/*" });
    await hasLabels(kube, at(source, a), undefined);
  });
});

test.concurrent("a grant by label follows the labels, and its list's exceptions win", async ({ kube, ns }) => {
  const [a, b, x] = await namespacesUnder(kube, ns, "a", "b", "x");
  const label = (name, value) => kube.merge(namespace(name), { metadata: { labels: { [ns]: value } } });
  for (const name of [a, x]) await label(name, "yes");
  await kube.annotate(namespace(ns), { "allow-replicate-to": `!${x}`, "allow-replicate-to-selector": `${ns}=yes` });
  expect((await kube.tryApply(configMap(ns, "named", { "replicate-to": b }))).stderr).toContain(
    `does not grant "${b}"`,
  );
  const named = await kube.create(configMap(ns, "named", { "replicate-to": a }));
  const source = await kube.create(configMap(ns, "c", { "replicate-to": `${ns}-*`, "on-delete": "delete" }));
  await says(kube, source, "ready", "^1 of 1 in sync; 2 more asked for but not granted$");
  await says(kube, named, "ready");

  // A paused source holds nothing outside its grant.
  await label(b, "yes");
  await holds(kube, at(source, b), { key: "value" });
  await kube.annotate(source, { replicate: "false" });
  await label(a, null);
  await untilGone(kube, at(source, a));
  await says(kube, named, "error", `^0 of 1 in sync; local/${a}: .*selector does not match.*1 due to be deleted`);
  expect([await textsOf(kube, at(source, b)), await textsOf(kube, at(source, x))]).toEqual([
    { key: "value" },
    undefined,
  ]);
});
