import { expect } from "vitest";
import { namespacesUnder, test } from "../support/fixtures.js";
import { marksOf, ok } from "../support/kube.js";
import { at, base64, configMap, manifest, namespace, secret, service } from "../support/objects.js";

const inState = (kube, source, state, message) =>
  expect.poll(() => kube.marks(source)).toMatchObject({ state, ...(message && { message }) });

/** The namespaces that hold a replica of this source. */
async function holders(kube, { metadata: { namespace: ns, name } }) {
  const namesakes = await kube.client.list({ resource: "configmaps", name });
  return namesakes
    .filter((head) => marksOf(head)["replica-of"] === `local/${ns}/${name}`)
    .map((head) => head.metadata.namespace)
    .sort();
}

test("a source reaches names, globs and selectors, less its exceptions, and namespaces that come later", async ({
  kube,
  ns,
}) => {
  const [named, globbed] = await namespacesUnder(kube, ns, "bar", "team-a", "team-x", "foobarbaz");
  await kube.create(namespace(`${ns}-labelled`, {}, { tier: ns }));
  const marks = {
    "replicate-to": `${named}, ${ns}-team-*, !${ns}-team-x`,
    "replicate-to-namespace-selector": `tier in (${ns})`,
  };
  const source = await kube.create(configMap(ns, "settings", marks));
  await inState(kube, source, "ready", "3 of 3 in sync");
  expect(await holders(kube, source)).toEqual([named, `${ns}-labelled`, globbed]);
  const replica = await kube.get(at(source, named));
  expect(replica.data).toEqual(source.data);
  expect(marksOf(replica)).toMatchObject({
    "source-hash": marksOf(source).hash,
    hash: marksOf(source).hash,
    "stamped-at": marksOf(source)["stamped-at"],
  });

  await namespacesUnder(kube, ns, "team-b");
  await kube.merge(namespace(`${ns}-foobarbaz`), { metadata: { labels: { tier: ns } } });
  await inState(kube, source, "ready", "5 of 5 in sync");
});

test("a wide glob stays inside the grant, skips kube-* and Pratique's own, and is not copied onto itself", async ({
  kube,
  ns,
}) => {
  const [a] = await namespacesUnder(kube, ns, "a");
  await kube.annotate(namespace(ns), { "allow-replicate-to": `${ns}*, kube-*, pratique-*` });
  const source = await kube.create(configMap(ns, ns, { "replicate-to": "*" }));
  await inState(kube, source, "ready", expect.stringMatching(/^1 of 1 in sync; \d+ more asked for but not granted$/));
  expect(await holders(kube, source)).toEqual([a]);
});

test("content, labels and annotations follow, removals too, and what others added stays", async ({ kube, ns }) => {
  const [a] = await namespacesUnder(kube, ns, "a");
  const owner = await kube.create(configMap(ns, "owner"));
  const tools = {
    "meta.helm.sh/release-name": "x",
    "argocd.argoproj.io/tracking-id": "x",
    "reflector.v1.k8s.emberstack.com/reflection-allowed": "true",
  };
  const file = (data, labels, annotations) =>
    configMap(ns, "settings", { "replicate-to": a, "on-drift": "hold" }, data, {
      metadata: {
        labels: { ...labels, "app.kubernetes.io/managed-by": "Helm" },
        annotations: { ...annotations, ...tools },
        ownerReferences: [{ apiVersion: "v1", kind: "ConfigMap", name: "owner", uid: owner.metadata.uid }],
      },
    });
  await kube.apply(file({ a: "1", b: "2" }, { keep: "1", drop: "1" }, { note: "1" }));
  await inState(kube, file(), "ready");
  await kube.merge(at(file(), a), {
    metadata: { labels: { theirs: "1" }, annotations: { "example.com/theirs": "1" } },
  });
  await kube.apply(file({ a: "3" }, { keep: "2" }, {}));
  await expect.poll(async () => (await kube.get(at(file(), a))).data).toEqual({ a: "3" });
  const { metadata } = await kube.get(at(file(), a));
  expect(metadata.labels).toEqual({ keep: "2", theirs: "1" });
  expect(metadata.ownerReferences).toBeUndefined();
  const records = ["copied", "hash", "on-delete", "replica-of", "seal", "source-hash", "source-uid", "stamped-at"].map(
    (name) => `pratique.dev/${name}`,
  );
  expect(Object.keys(metadata.annotations)).toEqual(["example.com/theirs", ...records]);
});

test("finalizers are copied only when asked for, beside the replica's own", async ({ kube, ns }) => {
  const [a] = await namespacesUnder(kube, ns, "a");
  const source = await kube.create(
    configMap(ns, "settings", { "replicate-to": a }, undefined, { metadata: { finalizers: ["example.com/source"] } }),
  );
  await inState(kube, source, "ready");
  const finalizers = async () => (await kube.get(at(source, a))).metadata.finalizers;
  expect(await finalizers()).toBeUndefined();
  await kube.merge(at(source, a), { metadata: { finalizers: ["example.com/own"] } });
  await kube.annotate(source, { "copy-finalizers": "true" });
  await expect.poll(finalizers).toEqual(["example.com/own", "example.com/source"]);
  await kube.annotate(source, { "copy-finalizers": null });
  await expect.poll(finalizers).toEqual(["example.com/own"]);
});

test("a deleted replica comes back, and an immutable one is made again", async ({ kube, ns }) => {
  const [a] = await namespacesUnder(kube, ns, "a");
  const file = (password) => secret(ns, "frozen", { "replicate-to": a }, { password }, { immutable: true });
  const source = await kube.create(file("one"));
  await inState(kube, source, "ready");
  await kube.delete(at(source, a));
  await expect.poll(() => kube.get(at(source, a))).toMatchObject({ data: source.data, immutable: true });
  await kube.merge(at(source, a), { metadata: { labels: { theirs: "1" } } });
  await kube.delete(source);
  await kube.create(file("two"));
  await expect
    .poll(() => kube.get(at(source, a)))
    .toMatchObject({ data: { password: base64("two") }, metadata: { labels: { theirs: "1" } } });
  expect(await kube.marks(at(source, a))).not.toHaveProperty("orphaned-at");
});

test("a paused source changes nothing until it is resumed", async ({ kube, ns }) => {
  const [a, b] = await namespacesUnder(kube, ns, "a", "b");
  const source = await kube.create(configMap(ns, "settings", { "replicate-to": a, "on-delete": "delete" }));
  await inState(kube, source, "ready");
  expect(marksOf(await kube.annotate(source, { replicate: "no", "replicate-to": b })).state).toBe("paused");
  const witness = await kube.create(configMap(ns, "witness", { "replicate-to": b }));
  await inState(kube, witness, "ready");
  expect(await holders(kube, source)).toEqual([a]);
  await kube.annotate(source, { replicate: null });
  await expect.poll(() => holders(kube, source)).toEqual([b]);
});

test("a source goes to registered clusters by name, glob and selector, and no glob matches local", async ({
  kube,
  edge,
  ns,
}) => {
  await edge.create(namespace(ns));
  const [a] = await namespacesUnder(kube, ns, "a");
  await namespacesUnder(edge, ns, "a");
  const own = await kube.create(secret(ns, "own", { "replicate-to-clusters": "edge-1" }));
  const globbed = await kube.create(configMap(ns, "globbed", { "replicate-to": a, "replicate-to-clusters": "*" }));
  const selected = await kube.create(
    configMap(ns, "selected", { "replicate-to": a, "replicate-to-cluster-selector": "pratique.dev/cluster=edge-1" }),
  );
  await inState(kube, own, "ready", "1 of 1 in sync");
  await inState(kube, globbed, "ready", "1 of 1 in sync");
  await inState(kube, selected, "ready", "2 of 2 in sync");
  expect(await edge.get(own)).toMatchObject({
    data: own.data,
    metadata: { annotations: { "pratique.dev/replica-of": `local/${ns}/own` } },
  });
  expect([await kube.get(at(globbed, a)), await edge.get(at(globbed, a))]).toEqual([undefined, expect.anything()]);
});

test("a NetworkPolicy is copied whole, and its target's defaults are no drift", async ({ kube, ns }) => {
  const [a] = await namespacesUnder(kube, ns, "a");
  const ingress = (port) => [{ from: [{ podSelector: { matchLabels: { app: "web" } } }], ports: [{ port }] }];
  const source = await kube.create(
    manifest(
      "networking.k8s.io/v1",
      "NetworkPolicy",
      ns,
      "allow",
      { "replicate-to": a },
      { spec: { podSelector: {}, ingress: ingress(80) } },
    ),
  );
  await inState(kube, source, "ready");
  const changed = await kube.merge(source, { spec: { ingress: ingress(443) } });
  await expect.poll(() => kube.get(at(source, a))).toMatchObject({ spec: changed.spec });
  await inState(kube, source, "ready");
});

test("a Service's replica has addresses and node ports of its own, and keeps them", async ({ kube, ns }) => {
  const [a] = await namespacesUnder(kube, ns, "a");
  const source = await kube.create(
    service(ns, "web", { "replicate-to": a }, { type: "NodePort", ports: [{ name: "http", port: 80 }] }),
  );
  await inState(kube, source, "ready");
  const { spec } = await kube.get(at(source, a));
  expect(spec.clusterIP).not.toBe(source.spec.clusterIP);
  await kube.merge(source, { spec: { ports: [{ name: "renamed", port: 80 }] } });
  await expect
    .poll(() => kube.get(at(source, a)))
    .toMatchObject({
      spec: { clusterIP: spec.clusterIP, ports: [{ name: "renamed", nodePort: spec.ports[0].nodePort }] },
    });
  await kube.delete(source);
  await kube.create(service(ns, "web", { "replicate-to": a }, { clusterIP: "None", ports: [{ port: 80 }] }));
  await expect.poll(() => kube.get(at(source, a))).toMatchObject({ spec: { clusterIP: "None" } });
});

test("a default that a target gains later is no edit, and a field that someone adds there is", async ({
  kube,
  edge,
  ns,
}) => {
  const widget = (name, marks) => manifest("example.com/v1", "Widget", undefined, name, marks, { spec: { [ns]: {} } });
  const source = await kube.create(widget(ns, { "replicate-to-clusters": "edge-1", "on-delete": "delete" }));
  await inState(kube, source, "ready", "1 of 1 in sync");
  await expect.poll(() => edge.marks(source)).toHaveProperty("hash");
  const { hash } = await edge.marks(source);

  // As after an upgrade of Kubernetes, the stored object reads differently with no write.
  const path = `/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/${ns}`;
  const value = { type: "object", properties: { level: { type: "integer", default: 1 }, extra: { type: "string" } } };
  const patch = JSON.stringify([{ op: "add", path, value }]);
  await ok(edge.kubectl(["patch", "crd/widgets.example.com", "--type=json", "-p", patch]));
  await expect.poll(async () => (await edge.get(source)).spec[ns]).toEqual({ level: 1 });
  await edge.merge(source, { metadata: { labels: { seen: "again" } } });
  await expect.poll(async () => (await edge.marks(source)).hash).not.toBe(hash);
  await kube.merge(source, { spec: { colour: "red" } });
  await expect.poll(async () => (await edge.get(source)).spec.colour).toBe("red");
  await inState(kube, source, "ready");
  expect((await kube.events(source)).join()).not.toContain("edited by hand");

  await expect.poll(() => edge.marks(source)).toHaveProperty("hash");
  await edge.merge(source, { spec: { [ns]: { extra: "mine" } } });
  await inState(kube, source, "error", expect.stringContaining("edited by hand"));
  expect((await edge.get(source)).spec[ns]).toEqual({ level: 1, extra: "mine" });
});

test("a cluster-scoped custom kind is pushed exactly, with defaults that only the target has, and is deleted", async ({
  kube,
  edge,
  ns,
}) => {
  const property = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/size";
  await ok(
    edge.kubectl([
      "patch",
      "crd/widgets.example.com",
      "--type=json",
      "-p",
      JSON.stringify([{ op: "add", path: property, value: { type: "integer", default: 3 } }]),
    ]),
  );
  const widget = (name, marks) =>
    manifest("example.com/v1", "Widget", undefined, name, marks, { spec: { big: 9007199254740993n } });
  await expect.poll(async () => (await edge.create(widget("probe"), { dryRun: true })).spec.size).toBe(3);
  const source = await kube.create(widget(ns, { "replicate-to-clusters": "edge-1", "on-delete": "delete" }));
  await inState(kube, source, "ready", "1 of 1 in sync");
  expect((await edge.get(source)).spec).toEqual({ big: 9007199254740993n, colour: "grey", size: 3 });
  await kube.merge(source, { spec: { colour: "red" } });
  await expect.poll(async () => (await edge.get(source)).spec.colour).toBe("red");
  await inState(kube, source, "ready");
  await kube.delete(source);
  await expect.poll(() => edge.get(source)).toBeUndefined();
});
