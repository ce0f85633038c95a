import { expect } from "vitest";
import { untilRefused } from "../support/clusters.js";
import { namespacesUnder, quotaOfNo, test } from "../support/fixtures.js";
import { marksOf, ok, refOf } from "../support/kube.js";
import { at, base64, configMap, manifest, namespace, secret } from "../support/objects.js";
import { says } from "../support/replications.js";

/** A source in sync at `edge-1/NS`, where no webhook guards its replica. */
async function pushed(kube, edge, ns, marks) {
  await edge.create(namespace(ns));
  const source = await kube.create(secret(ns, "pushed", { "replicate-to-clusters": "edge-1", ...marks }));
  await says(kube, source, "ready", "1 of 1 in sync");
  return source;
}

/** Makes a cluster refuse an operation on Secrets in the namespaces `NS*`, with the message that this CEL gives. */
async function forbid(cluster, ns, operation, messageExpression) {
  const policy = (kind, spec) =>
    cluster.create(manifest("admissionregistration.k8s.io/v1", kind, undefined, ns, {}, { spec }));
  await policy("ValidatingAdmissionPolicy", {
    matchConstraints: {
      resourceRules: [{ apiGroups: [""], apiVersions: ["v1"], operations: [operation].flat(), resources: ["secrets"] }],
    },
    validations: [{ expression: `!request.namespace.startsWith('${ns}')`, messageExpression }],
  });
  await policy("ValidatingAdmissionPolicyBinding", { policyName: ns, validationActions: ["Deny"] });
}

const password = async (cluster, object) =>
  Buffer.from((await cluster.get(object))?.data?.password ?? "", "base64").toString();
const withPassword = (text) => ({ data: { password: base64(text) } });

test("a replica that was emptied, its annotations intact, is held and reported until on-drift says to overwrite", async ({
  kube,
  edge,
  ns,
}) => {
  const source = await pushed(kube, edge, ns);
  await edge.merge(source, { data: null });
  const advice = `for what to do, run: pratique explain secret/pushed -n ${ns}`;
  await says(kube, source, "error", `^0 of 1 in sync; edge-1/${ns}: edited by hand; ${advice}$`);
  await expect
    .poll(() => edge.events(source))
    .toEqual([expect.stringMatching(/^ReplicaHeld: .*edited by hand. Delete it to get a fresh copy/)]);
  await expect.poll(() => kube.events(source)).toContainEqual(expect.stringContaining("Error: 0 of 1 in sync"));
  await kube.merge(source, withPassword("new"));
  await says(kube, source, "error", "edited by hand");
  expect(await password(edge, source)).toBe("");
  await kube.annotate(source, { "on-drift": "overwrite" });
  await expect.poll(() => password(edge, source)).toBe("new");
});

test.for([
  ["a missing hash", null],
  ["a hash under another key", `hmac-sha256:000000000000:${"0".repeat(64)}`],
])("%s is not drift", async ([, hash], { kube, edge, ns }) => {
  const source = await pushed(kube, edge, ns);
  await edge.merge(source, { ...withPassword("other"), metadata: { annotations: { "pratique.dev/hash": hash } } });
  await expect.poll(() => password(edge, source)).toBe("hunter2");
  expect((await edge.marks(source)).hash).toBe(marksOf(source).hash);
});

test("a foreign object blocks only its own target, tells its tenants, and the replica arrives when it is deleted", async ({
  kube,
  ns,
}) => {
  const [a, b] = await namespacesUnder(kube, ns, "a", "b");
  const foreign = await kube.create(configMap(a, "settings", {}, { key: "theirs" }));
  const source = await kube.create(configMap(ns, "settings", { "replicate-to": `${a} ${b}` }));
  await says(kube, source, "error", `1 of 2 in sync; local/${a}: an object that Pratique did not write is in the way`);
  expect(await kube.get(foreign)).toEqual(foreign);
  await expect
    .poll(() => kube.events(foreign))
    .toEqual([expect.stringContaining(`ReplicaBlocked: Replica of configmap/settings of namespace ${ns}`)]);
  await kube.delete(foreign);
  await says(kube, source, "ready", "2 of 2 in sync");
});

test("adopt takes over identical objects, or all, but never another source or its replica", async ({ kube, ns }) => {
  const [same, other, rival, taken] = await namespacesUnder(kube, ns, "same", "other", "rival", "taken");
  await kube.create(configMap(same, "settings", {}, { key: "value" }, { metadata: { labels: { theirs: "1" } } }));
  await kube.create(configMap(other, "settings", {}, { key: "theirs" }));
  await kube.annotate(namespace(rival), { "allow-replicate-to": taken });
  await says(kube, await kube.create(configMap(rival, "settings", { "replicate-to": taken })), "ready", "1 of 1");
  const source = await kube.create(configMap(ns, "settings", { "replicate-to": `${ns}-*`, adopt: "identical" }));
  await says(kube, source, "error", `^1 of 4 in sync; local/${other}: .*with other content`);
  expect((await kube.get(at(source, same))).metadata.labels).toEqual({ theirs: "1" });
  await kube.annotate(source, { adopt: "always" });
  await says(
    kube,
    source,
    "error",
    `^2 of 4 in sync; local/${rival}: another source is in the way; local/${taken}: a replica of "local/${rival}/settings"`,
  );
  expect((await kube.get(at(source, other))).data).toEqual(source.data);
});

test("a target over quota or terminating is reported, holds up no other, and heals by itself", async ({ kube, ns }) => {
  const [full, leaving, fine] = await namespacesUnder(kube, ns, "full", "leaving", "fine");
  const quota = await quotaOfNo(kube, "secrets", secret(full, "sample"));
  const anchor = await kube.create(
    configMap(leaving, "anchor", {}, {}, { metadata: { finalizers: ["example.com/hold"] } }),
  );
  await kube.delete(namespace(leaving));
  const source = await kube.create(secret(ns, "token", { "replicate-to": `${ns}-*` }));
  await says(
    kube,
    source,
    "error",
    `^1 of 2 in sync; local/${full}: .*exceeded quota.*; 1 in a namespace that is terminating$`,
  );
  expect(await kube.get(at(source, fine))).toBeDefined();
  await expect
    .poll(() => kube.events(at(source, full)))
    .toEqual([expect.stringMatching(/^ReplicaFailed: .*exceeded quota/)]);
  expect((await ok(kube.pratique(["explain", "secret/token", "-n", ns, "--to", full]))).stdout).toMatch(
    /the write is refused: .*exceeded quota/,
  );
  await kube.delete(quota);
  await says(kube, source, "ready", "^2 of 2 in sync; 1 in a namespace that is terminating$");
  await kube.merge(anchor, { metadata: { finalizers: null } });
  await says(kube, source, "ready", "^2 of 2 in sync$");
});

test("a target's refusal that quotes the Secret is reported without it", async ({ kube, edge, ns }) => {
  await edge.create(namespace(ns));
  await forbid(edge, ns, "CREATE", "'weak: ' + string(object.data.password)");
  await expect
    .poll(async () => (await edge.tryApply(secret(ns, "probe"), "--dry-run=server")).stderr)
    .toMatch(/weak: (hunter2|aHVudGVyMg)/);
  await says(
    kube,
    await kube.create(secret(ns, "token", { "replicate-to-clusters": "edge-1" })),
    "error",
    /weak: \[hidden\]$/,
  );
});

test("a refusal that quotes what is stored is reported without it, whatever the write", async ({ edge, ns }) => {
  await edge.create(namespace(ns));
  const stored = await edge.create(secret(ns, "token"));
  await forbid(edge, ns, ["UPDATE", "DELETE"], "'was: ' + string(oldObject.data.password)");
  const patch = { metadata: { labels: { a: "b" } } };
  const writes = [{ do: "merge", patch }, { do: "replace", object: { ...stored, data: {} } }, { do: "delete" }];
  for (const write of writes) {
    await expect
      .poll(() => edge.client.write({ ...write, ref: refOf(stored), dryRun: true }).catch((error) => error.message))
      .toMatch(/was: \[hidden\]$/);
  }
});

test("a policy that keeps the state from being written is named in an Event", async ({ kube, ns }) => {
  const probe = await kube.create(secret(ns, "probe"));
  await forbid(kube, ns, "UPDATE", "'frozen'");
  await untilRefused(() => kube.merge(probe, { data: null }, { dryRun: true }), "frozen");
  const source = await kube.create(secret(ns, "token", { "replicate-to": `${ns}-*` }));
  await expect.poll(() => kube.events(source)).toEqual([expect.stringMatching(/^StateRefused: .*frozen/)]);
});

test("a source that admission never saw is checked, and copies nothing while it is invalid", async ({ kube, ns }) => {
  const [a] = await namespacesUnder(kube, ns, "a");
  const inOwn = await kube.create(configMap("pratique-system", ns, { "replicate-to": a }));
  await says(kube, inOwn, "error", "nothing is replicated out of Pratique's own namespaces");
  const source = await kube.create(configMap("kube-system", ns, { "replicate-to": `${ns}-.*` }));
  await says(kube, source, "error", "looks like a regular expression");
  await kube.annotate(source, { "replicate-to": a });
  await says(kube, source, "error", 'namespace "kube-system" has no grant');
  expect(await kube.get(at(source, a))).toBeUndefined();
});

test("a replica outlives its source by the delay that it carries, and a source that returns in time keeps it", async ({
  kube,
  edge,
  ns,
}) => {
  const source = await pushed(kube, edge, ns);
  const { uid } = (await edge.get(source)).metadata;
  await kube.delete(source);
  await expect.poll(() => edge.marks(source)).toMatchObject({ "on-delete": "10m", "orphaned-at": expect.any(String) });
  await kube.create(secret(ns, "pushed", { "replicate-to-clusters": "edge-1", "on-delete": "2s" }));
  await expect.poll(() => edge.marks(source)).toMatchObject({ "on-delete": "2s" });
  expect(await edge.marks(source)).not.toHaveProperty("orphaned-at");
  expect((await edge.get(source)).metadata.uid).toBe(uid);
  const deletedAt = Date.now();
  await kube.delete(source);
  await expect.poll(() => edge.get(source)).toBeUndefined();
  expect(Date.now()).toBeGreaterThanOrEqual(deletedAt + 2000);
});

test("narrowing the targets or the grant, or opting out, deletes by the policy", async ({ kube, ns }) => {
  const [a, b, c, d] = await namespacesUnder(kube, ns, ..."abcd");
  const source = await kube.create(configMap(ns, "settings", { "replicate-to": `${ns}-*`, "on-delete": "delete" }));
  await says(kube, source, "ready", "4 of 4");
  await kube.annotate(source, { "replicate-to": `${ns}-*, !${a}` });
  await expect.poll(() => kube.get(at(source, a))).toBeUndefined();
  await kube.annotate(namespace(ns), { "allow-replicate-to": `${ns}-*, !${b}` });
  await expect.poll(() => kube.get(at(source, b))).toBeUndefined();
  await kube.annotate(source, { "replicate-to": d, "on-delete": "keep" });
  await says(kube, source, "ready", "1 of 1 in sync; 1 no longer targeted");
  expect(marksOf(await kube.annotate(source, { "replicate-to": null, "on-delete": null }))).toEqual({});
  for (const kept of [c, d])
    await expect
      .poll(() => kube.marks(at(source, kept)))
      .toMatchObject({ "on-delete": "keep", "orphaned-at": expect.any(String) });
});

test("only what this installation wrote, at that place and unedited, is deleted", async ({ kube, edge, ns }) => {
  const names = ["plain", "edited", "detached", "unhashed", "resealed"];
  const [plain, edited, detached, unhashed, resealed, copy] = await namespacesUnder(edge, ns, ...names, "copy");
  const source = await kube.create(
    secret(ns, "token", {
      "replicate-to": `${ns}-*, !${copy}`,
      "replicate-to-clusters": "edge-1",
      "on-delete": "delete",
    }),
  );
  await says(kube, source, "ready", "5 of 5");
  await kube.annotate(source, { replicate: "false" });
  await says(
    kube,
    await kube.create(secret(ns, "witness", { "replicate-to": plain, "replicate-to-clusters": "edge-1" })),
    "ready",
    "1 of 1",
  );
  await edge.merge(at(source, edited), withPassword("mine"));
  await edge.annotate(at(source, detached), { replicate: "false" });
  await edge.annotate(at(source, unhashed), { hash: null });
  await edge.annotate(at(source, resealed), {
    seal: (await edge.marks(at(source, resealed))).seal.replace(/.{8}$/, "00000000"),
  });
  await edge.create(secret(copy, "token", await edge.marks(at(source, plain))));

  await kube.delete(source);
  await expect.poll(() => edge.get(at(source, plain))).toBeUndefined();
  await expect
    .poll(() => edge.events(at(source, edited)))
    .toContainEqual(expect.stringContaining("kept because it may have been edited"));
  for (const kept of [edited, detached, unhashed, resealed, copy])
    expect(await edge.get(at(source, kept)), kept).toBeDefined();
});

test("a hub restored from a backup takes its replicas back, but never overwrites a newer one", async ({
  kube,
  edge,
  ns,
}) => {
  const [old, newer] = await namespacesUnder(edge, ns, "old", "newer");
  const left = (place, time) => ({
    "replica-of": `local/${ns}/token`,
    seal: `000000000000:edge-1/${place}:0`,
    "stamped-at": time,
  });
  await edge.create(secret(old, "token", left(old, "2020-01-01T00:00:00Z"), { password: "older" }));
  await edge.create(secret(newer, "token", left(newer, "2022-01-01T00:00:00Z"), { password: "newer" }));
  const backup = { hash: "hmac-sha256:000000000000:0", "stamped-at": "2021-01-01T00:00:00Z" };
  const source = await kube.create(
    secret(ns, "token", {
      ...backup,
      "replicate-to": `${ns}-*`,
      "replicate-to-clusters": "edge-1",
      "on-drift": "overwrite",
    }),
  );
  await says(kube, source, "error", `^1 of 2 in sync; edge-1/${newer}: newer than its source`);
  expect([await password(edge, at(source, old)), await password(edge, at(source, newer))]).toEqual([
    "hunter2",
    "newer",
  ]);
  await kube.merge(source, withPassword("newest"));
  await says(kube, source, "ready", "2 of 2 in sync");
});

test("pratique explain says why a replica is or is not there, and what to do", async ({ kube, edge, ns }) => {
  const [a, x] = await namespacesUnder(edge, ns, "a", "x");
  await edge.create(namespace(`un${ns}`));
  const source = await kube.create(
    secret(ns, "x", { "replicate-to": `*${ns}*, !${x}`, "replicate-to-clusters": "edge-1" }),
  );
  await says(kube, source, "ready", "1 of 1");
  const explain = async (to) => (await ok(kube.pratique(["explain", "secret/x", "-n", ns, "--to", to]))).stdout;
  expect(await explain(`edge-1/${a}`)).toContain(`\nedge-1/${a}: in sync\n`);
  expect(await explain(`edge-1/${x}`)).toContain(`excepts "${x}" with "!${x}"\n  Take the exception out.`);
  expect(await explain(`edge-1/un${ns}`)).toContain(
    `does not grant "un${ns}"\n  An administrator can run: kubectl annotate namespace ${ns}`,
  );
  expect(await explain(`edge-1/${ns}-later`)).toContain("no such namespace yet");
  expect(await explain(`edge-2/${a}`)).toContain("no such cluster is registered");
  expect(await explain(a)).toContain('the source does not ask for "local"');
  await edge.merge(at(source, a), withPassword("mine"));
  expect(await explain(`edge-1/${a}`)).toContain("edited by hand\n  Delete it to get a fresh copy");
});

test("pratique explain lists what is asked for and is not granted or not registered", async ({ kube, ns }) => {
  const [a, b, c] = await namespacesUnder(kube, ns, "a", "b", "c");
  const marks = { "replicate-to": `${a}, ${b}, ${c}*`, "replicate-to-clusters": "local, edge-1, edge-9" };
  const source = await kube.create(secret(ns, "x", marks));
  await kube.annotate(namespace(ns), { "allow-replicate-to": a, "allow-replicate-to-clusters": "edge-9" });
  await says(
    kube,
    source,
    "error",
    `does not grant "${b}".*; for what to do, run: pratique explain secret/x -n ${ns}$`,
  );
  const { stdout } = await ok(kube.pratique(["explain", "secret/x", "-n", ns]));
  const granting = `An administrator can run: kubectl annotate namespace ${ns} --overwrite pratique.dev/allow-replicate-to`;
  for (const lines of [
    `local/${b}: the source's namespace does not grant "${b}"\n  ${granting}=${a},${b}`,
    `edge-1: the source's namespace does not grant "edge-1"\n  ${granting}-clusters=edge-9,edge-1`,
    "edge-9: no such cluster is registered",
    `secret/x: its globs or selectors also match what is not granted: local/${c}`,
    `local/${a}: in sync`,
  ])
    expect(stdout).toContain(`\n${lines}\n`);
});

test("pratique explain leads a source to another cluster, and keeps its replicas here", async ({ kube, ns }) => {
  const [a] = await namespacesUnder(kube, ns, "a");
  const source = await kube.create(secret(ns, "x", { "replicate-to": `${a}*` }));
  const explain = async (name, ...flags) => (await ok(kube.pratique(["explain", name, "-n", ns, ...flags]))).stdout;
  const advised = /Annotate the source with (.*)/.exec(await explain("secret/x", "--to", `edge-1/${a}`))[1];
  expect((await ok(kube.kubectl(["annotate", "-n", ns, "secret/x", advised]))).stderr).toBe("");
  await says(kube, source, "ready", "^1 of 1 in sync$");
  expect(await explain("secret/x")).toContain("\nedge-1: no namespace there is both asked for and granted yet\n");
  await kube.create(secret(ns, "z", { "replicate-to-clusters": "local, edge-1" }));
  expect(await explain("secret/z")).not.toContain("local:");
  expect(await explain("secret/y")).toBe(`secret/y: does not exist in namespace ${ns}\n`);
  expect(await explain("sa/default")).toContain("serviceaccounts in --replicate-kinds");
});

test("one edit can both opt out and say to keep the replicas", async ({ kube, edge, ns }) => {
  const source = await pushed(kube, edge, ns, { "on-delete": "delete" });
  await kube.annotate(source, { "replicate-to-clusters": null, "on-delete": "keep" });
  await expect.poll(() => edge.marks(source)).toMatchObject({ "on-delete": "keep", "orphaned-at": expect.any(String) });
});

test("a source with no target yet is not ready", async ({ kube, ns }) => {
  await says(
    kube,
    await kube.create(configMap(ns, "x", { "replicate-to": `${ns}-typo-*` })),
    "not ready",
    "no target matches yet",
  );
});

test("a policy that calls replicas immutable is obeyed, and each namespace is told", async ({ kube, edge, ns }) => {
  const targets = await namespacesUnder(edge, ns, "a", "b");
  const source = await kube.create(
    secret(ns, "token", { "replicate-to": `${ns}-*`, "replicate-to-clusters": "edge-1" }),
  );
  await says(kube, source, "ready", "2 of 2");
  await forbid(edge, ns, "UPDATE", "'immutable during the freeze'");
  const edit = () =>
    edge.merge(at(source, targets[0]), withPassword("x"), { dryRun: true }).catch((error) => error.message);
  await expect.poll(edit).toContain("freeze");
  await kube.merge(source, withPassword("new"));
  await says(kube, source, "error", "^0 of 2 in sync.*immutable during the freeze");
  for (const target of targets) {
    expect(await password(edge, at(source, target))).toBe("hunter2");
    await expect.poll(() => edge.events(at(source, target))).toEqual([expect.stringMatching(/^ReplicaFailed/)]);
  }
});
