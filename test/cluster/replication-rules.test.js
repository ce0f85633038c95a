import { expect } from "vitest";
import { may, namespacesUnder, test, userWith } from "../support/fixtures.js";
import { listOf, marksOf, ok } from "../support/kube.js";
import { at, configMap, manifest, namespace, secret } from "../support/objects.js";

/** Runs the command that a refusal suggests. */
const obey = (kube, { stderr }) => ok(kube.kubectl(/: kubectl (.*)/.exec(stderr)[1].replaceAll("'", "").split(" ")));

test("a source with no grant, or a named target outside it, is refused with the command that fixes it", async ({
  kube,
  ns,
}) => {
  const [home] = await namespacesUnder(kube, ns, "home");
  const source = (marks) => configMap(home, "settings", marks);
  for (const [marks, why] of [
    [{ "replicate-to": `${ns}-a*` }, `namespace "${home}" has no grant for namespaces`],
    [{ "replicate-to": `${ns}-a*, ${ns}-b` }, `namespace "${home}" does not grant "${ns}-b"`],
    [{ "replicate-to": `${ns}-b`, "replicate-to-clusters": "edge-1" }, "has no grant for clusters"],
    [{ "replicate-to": `${ns}-b`, "replicate-to-clusters": "edge-1, edge-2" }, 'does not grant "edge-2"'],
  ]) {
    const refused = await kube.tryApply(source(marks));
    expect(refused.stderr).toContain(why);
    await obey(kube, refused);
    await kube.apply(source(marks));
  }
  expect(await kube.marks(namespace(home))).toEqual({
    "allow-replicate-to": `${ns}-a*,${ns}-b`,
    "allow-replicate-to-clusters": "edge-1,edge-2",
  });
});

test("what may still come is a warning", async ({ kube, ns }) => {
  const { stderr } = await kube.apply(
    configMap(ns, "settings", { "replicate-to": `${ns}-later`, "replicate-to-clusters": "local, edge-9" }),
  );
  expect(stderr).toContain(`Warning: pratique.dev/replicate-to: no namespace "${ns}-later" yet`);
  expect(stderr).toContain('Warning: pratique.dev/replicate-to-clusters: no cluster "edge-9" is registered yet');
});

test.for([
  [{ "replicate-to": "NS-a" }, { "replicate-to-clusters": "edge-1" }, '"local"'],
  [{ "replicate-to": "NS-a" }, { "replicate-to-clusters": "local, edge-1" }],
  [{ "replicate-to": "NS-a" }, { "replicate-to-clusters": "edge-1, !local" }],
  [{ "replicate-to-clusters": "edge-1" }, { "replicate-to": "NS-a" }, '"NS"'],
  [{ "replicate-to-clusters": "edge-1" }, { "replicate-to-namespace-selector": "env=none" }, '"NS"'],
  [{ "replicate-to-clusters": "edge-1" }, { "replicate-to": "NS, NS-a" }],
  [{ "replicate-to": "NS-a", "replicate-to-clusters": "local, edge-1" }, { "replicate-to-clusters": "edge-1" }],
])("on a source with %j, writing %j warns if it drops a default", async ([before, change, dropped], { kube, ns }) => {
  const source = (marks) => configMap(ns, "settings", JSON.parse(JSON.stringify(marks).replaceAll("NS", ns)));
  await kube.apply(source(before));
  const { stderr } = await kube.apply(source({ ...before, ...change }));
  expect(/orphaned.*to keep them, add (\S*)/.exec(stderr)?.[1]).toBe(dropped?.replace("NS", ns));
});

test("a source whose grant was withdrawn can still be edited, and says so", async ({ kube, ns }) => {
  const source = configMap(ns, "settings", { "replicate-to": `${ns}-a` });
  await kube.apply(source);
  await kube.annotate(namespace(ns), { "allow-replicate-to": "other" });
  await expect
    .poll(() => kube.marks(source))
    .toMatchObject({ state: "error", message: expect.stringContaining(`does not grant "${ns}-a"`) });
  expect((await kube.apply({ ...source, data: { key: "other" } })).stderr).toContain(
    "Warning: pratique.dev/replicate-to: namespace",
  );
});

test("a service account token is no source, and Pratique's own namespace is no target", async ({ kube, ns }) => {
  const token = secret(
    ns,
    "token",
    { "replicate-to": "pratique-system" },
    {},
    { type: "kubernetes.io/service-account-token" },
  );
  token.metadata.annotations["kubernetes.io/service-account.name"] = "default";
  const { stderr } = await kube.tryApply(token);
  expect(stderr).toContain("type: a service account token cannot be replicated");
  expect(stderr).toContain('"pratique-system" is Pratique\'s own namespace');
});

test("a cluster-scoped source takes a writer who may grant", async ({ kube, ns }) => {
  const as = await userWith(kube, undefined, `${ns}-user`, [may("example.com", "widgets")]);
  const widget = (marks) => manifest("example.com/v1", "Widget", undefined, ns, marks, { spec: {} });
  expect((await kube.tryApply(widget({ "replicate-to-clusters": "edge-1" }), as)).stderr).toContain('takes "grant"');
  expect((await kube.tryApply(widget({ "replicate-to": "a" }))).stderr).toContain("have no namespace");

  const selector = { "replicate-to-cluster-selector": "env=none" };
  await kube.apply(widget({ ...selector, "replicate-to-clusters": "local, !edge-1" }));
  expect((await kube.tryApply(widget(selector), as)).stderr).toContain('takes "grant"');
  await kube.apply(widget({}), as);
});

test.for([
  [{ "replicate-to": Array(1000).fill("*a*b*").join() }, {}, 'has more than 2000 of "*"'],
  [
    { "replicate-to": "*" },
    Object.fromEntries(Array.from({ length: 1000 }, (_, i) => [`l${i}`, ""])),
    "more than 1000 labels",
  ],
])("a source past a limit is refused: %$", async ([marks, labels, why], { kube, ns }) => {
  await expect(kube.create(configMap(ns, "large", marks, undefined, { metadata: { labels } }))).rejects.toThrow(why);
});

test("a terminating source cannot change and is not copied, and its finalizer can be removed", async ({ kube, ns }) => {
  const source = await kube.create(
    configMap(ns, "settings", { "replicate-to": `${ns}-*` }, undefined, {
      metadata: { finalizers: ["example.com/hold"] },
    }),
  );
  await kube.delete(source);
  await expect(kube.merge(source, { data: { key: "other" } })).rejects.toThrow("its content cannot change");
  await expect.poll(() => kube.marks(source)).toMatchObject({ message: expect.stringContaining("being deleted") });
  const [late] = await namespacesUnder(kube, ns, "late");
  const witness = await kube.create(configMap(ns, "witness", { "replicate-to": `${ns}-*` }));
  await expect.poll(() => kube.get(at(witness, late))).toBeDefined();
  expect(await kube.get(at(source, late))).toBeUndefined();
  await kube.merge(source, { metadata: { finalizers: null } });
  expect(await kube.get(source)).toBeUndefined();
});

async function replicated(kube, ns) {
  const [target] = await namespacesUnder(kube, ns, "a");
  const source = await kube.create(configMap(ns, "settings", { "replicate-to": target }));
  await expect.poll(() => kube.marks(source)).toMatchObject({ state: "ready" });
  return { source, replica: await kube.get(at(source, target)) };
}

test("an edit to a replica is refused, naming its source and the command that detaches it", async ({ kube, ns }) => {
  const { source, replica } = await replicated(kube, ns);
  const edited = configMap(replica.metadata.namespace, "settings", {}, { key: "mine" });
  expect((await kube.kubectl(["replace", "-f", "-"], listOf(edited))).stderr).toContain("this is a replica");
  const refused = await kube.tryApply(edited);
  expect(refused.stderr).toContain(`data: this is a replica of "local/${ns}/settings"`);

  await obey(kube, refused);
  await kube.apply(edited);
  await kube.merge(source, { data: { key: "new" } });
  await expect.poll(() => kube.marks(source)).toMatchObject({ state: "ready", message: "0 of 0 in sync; 1 detached" });
  expect((await kube.get(replica)).data).toEqual({ key: "mine" });
  expect(marksOf(await kube.annotate(replica, { "replica-of": null }))).toEqual({ replicate: "false" });
  await kube.annotate(source, { adopt: "always" });
  await expect.poll(() => kube.marks(source)).toMatchObject({ state: "ready", message: "0 of 0 in sync; 1 detached" });
  expect((await kube.get(replica)).data).toEqual({ key: "mine" });
});

test("a replica takes labels, keeps its marks through a replace, and tolerates annotations of a newer hub", async ({
  kube,
  ns,
}) => {
  const { replica } = await replicated(kube, ns);
  await ok(
    kube.kubectl(
      ["replace", "-f", "-"],
      listOf(configMap(replica.metadata.namespace, "settings", {}, replica.data, { metadata: { labels: { a: "b" } } })),
    ),
  );
  expect(marksOf(await kube.annotate(replica, { "from-the-future": "x", hash: "sha256:0" }))).toEqual({
    ...marksOf(replica),
    "from-the-future": "x",
  });
});

test("Pratique's field manager waives the guard and no other rule", async ({ kube, ns }) => {
  const { replica } = await replicated(kube, ns);
  const asHub = (patch) => kube.merge(replica, patch, { manager: "pratique" });
  await expect(asHub({ metadata: { annotations: { "pratique.dev/replicate-to": ns } } })).rejects.toThrow(
    "a replica is never a source",
  );
  expect((await asHub({ data: { key: "other" } })).data).toEqual({ key: "other" });
});
