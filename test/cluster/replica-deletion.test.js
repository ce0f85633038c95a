import { describe, expect } from "vitest";
import { eventually, untilGone } from "../support/clusters.js";
import { freezeDeletions, may, namespacesUnder, tenantWith, test } from "../support/fixtures.js";
import { at, configMap, namespace } from "../support/objects.js";

const hasMarks = (kube, object, marks) => eventually(async () => expect(await kube.marks(object)).toMatchObject(marks));
const ORPHANED = { "orphaned-at": expect.any(String) };
/** For a replica with a short delay, which a slow machine may miss altogether. */
const untilOrphanedOrGone = (kube, replica) =>
  eventually(async () => expect((await kube.marks(replica)) ?? { "orphaned-at": "gone" }).toMatchObject(ORPHANED));
const revoke = (kube, ns, list = ns) => kube.annotate(namespace(ns), { "allow-replicate-to": list });

/** A source with a replica in each of two namespaces. The second shows that a pass is over. */
async function replicated(kube, ns, marks, more) {
  const [a, b] = await namespacesUnder(kube, ns, "a", "b");
  const source = await kube.create(configMap(ns, "c", { "replicate-to": `${a}, ${b}`, ...marks }, undefined, more));
  await hasMarks(kube, source, { state: "ready" });
  return { source, a, b, replica: at(source, a), other: at(source, b) };
}

test("a source decides for the replicas within its grant, and not for those outside", async ({ kube, ns }) => {
  const { source, b, replica, other } = await replicated(kube, ns, { "on-delete": "keep" });
  await revoke(kube, ns, b);
  await hasMarks(kube, replica, ORPHANED);
  const tenant = await tenantWith(kube, ns, [may("", "configmaps")]);
  await tenant.annotate(source, { "replicate-to": null, "on-delete": "delete" });
  await untilGone(kube, other);
  expect(await kube.marks(replica)).toMatchObject({ "on-delete": "keep" });
});

test.for([
  ["asks to keep them", (kube, source) => kube.annotate(source, { "on-delete": "keep" })],
  ["is paused", (kube, source) => kube.annotate(source, { replicate: "false" })],
  ["is held by a finalizer", (kube, source) => kube.delete(source)],
])("a source without its grant cannot save its replicas, though it %s", async ([, act], { kube, ns }) => {
  const { source, b, replica, other } = await replicated(
    kube,
    ns,
    { "on-delete": "4s" },
    { metadata: { finalizers: ["example.com/hold"] } },
  );
  await revoke(kube, ns, b);
  await untilOrphanedOrGone(kube, replica);
  await act(kube, source);
  await untilGone(kube, replica);
  expect(await kube.marks(other)).not.toHaveProperty("orphaned-at");
});

test("a new object with a source's name does not decide for its replicas, though it has the grant", async ({
  kube,
  ns,
}) => {
  const { source, b, replica, other } = await replicated(kube, ns, { "on-delete": "keep" });
  await kube.delete(source);
  await hasMarks(kube, replica, ORPHANED);
  const successor = await kube.create(configMap(ns, "c", { "replicate-to": b, "on-delete": "delete" }));
  await hasMarks(kube, other, { "source-uid": successor.metadata.uid, "on-delete": "delete" });
  await kube.delete(successor);
  await untilGone(kube, other);
  expect(await kube.marks(replica)).toMatchObject({ "on-delete": "keep", "source-uid": source.metadata.uid });
});

test("nor does it save them by being paused", async ({ kube, ns }) => {
  const { source, replica } = await replicated(kube, ns, { "on-delete": "4s" });
  await kube.delete(source);
  await untilOrphanedOrGone(kube, replica);
  await kube.create(configMap(ns, "c", { "replicate-to": `${ns}-other`, replicate: "false" }));
  await untilGone(kube, replica);
  expect(await kube.marks(source)).toMatchObject({ state: "paused" });
});

test("a replica is not written for its source's UID alone, which a hub and its restored copy would fight over", async ({
  kube,
  ns,
}) => {
  const { source, replica, other } = await replicated(kube, ns);
  const patch = { metadata: { annotations: { "pratique.dev/source-uid": "of-the-other-hub" } } };
  const { metadata } = await kube.merge(replica, patch, { manager: "pratique" });
  await kube.delete(other);
  await hasMarks(kube, other, { "source-uid": source.metadata.uid });
  expect((await kube.get(replica)).metadata.resourceVersion).toBe(metadata.resourceVersion);
});

test("a deletion that is refused shows on the source that opted out, and at the replica", async ({ kube, ns }) => {
  const { source, a, replica } = await replicated(kube, ns, { "on-delete": "delete" });
  const lift = await freezeDeletions(kube, replica);
  await kube.annotate(source, { "replicate-to": null, "on-delete": null });
  await hasMarks(kube, source, {
    state: "error",
    message: expect.stringMatching(`^local/${a}: could not be deleted: .*freeze`),
  });
  await expect.poll(() => kube.events(replica)).toContainEqual(expect.stringMatching(/^ReplicaFailed: .*freeze/));
  await lift();
  await kube.merge(source, { metadata: { labels: { poke: "1" } } });
  await untilGone(kube, replica);
  await expect.poll(() => kube.marks(source)).toEqual({});
});

test("a source that opts out with no state left to write still tells its targets", async ({ kube, edge, ns }) => {
  await edge.create(namespace(ns));
  const source = await kube.create(configMap(ns, "c", { "replicate-to-clusters": "edge-1" }));
  await hasMarks(kube, source, { state: "ready" });
  await kube.merge(source, { metadata: { annotations: null } });
  await expect.poll(() => edge.events(source)).toContainEqual(expect.stringMatching(/^ReplicaOrphaned/));
});

describe.concurrent("a copied finalizer does not keep its namespace from being deleted", () => {
  const metadata = { finalizers: ["example.com/never"] };

  test.for([
    [
      "its source is gone",
      (kube, source) => kube.delete(source).then(() => kube.merge(source, { metadata: { finalizers: null } })),
    ],
    ["its source is paused", (kube, source) => kube.annotate(source, { replicate: "false" })],
    ["the replica is detached", (kube, _, replica) => kube.annotate(replica, { replicate: "false" })],
    ["the replica was deleted before", (kube, _, replica) => kube.delete(replica)],
  ])("when %s", async ([, act], { kube, ns }) => {
    const { source, a, replica } = await replicated(
      kube,
      ns,
      { "copy-finalizers": "true", "on-delete": "keep" },
      { metadata },
    );
    await act(kube, source, replica);
    await kube.delete(namespace(a));
    await untilGone(kube, namespace(a));
  });

  test("at an edge, where the target's own finalizer and one in --wait-for-finalizers stay", async ({
    kube,
    edge,
    ns,
  }) => {
    await edge.create(namespace(ns));
    const marks = { "replicate-to-clusters": "edge-1", "copy-finalizers": "true" };
    const [never, trusted, own] = [...metadata.finalizers, "trusted.example.com/backup", "example.com/own"];
    const source = await kube.create(
      configMap(ns, "c", marks, undefined, { metadata: { finalizers: [never, trusted] } }),
    );
    await hasMarks(kube, source, { state: "ready" });
    await edge.merge(source, { metadata: { finalizers: [never, trusted, own] } });
    await edge.delete(namespace(ns));
    await eventually(async () => expect((await edge.get(source)).metadata.finalizers).toEqual([trusted, own]));
  });
});
