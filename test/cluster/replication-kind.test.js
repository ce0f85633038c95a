import { describe, expect } from "vitest";
import { eventually, untilGone } from "../support/clusters.js";
import { may, namespacesUnder, test, userWith } from "../support/fixtures.js";
import { listOf, ok } from "../support/kube.js";
import { at, base64, configMap, manifest, namespace, secret } from "../support/objects.js";
import { holds, KEY_PAIR, replication, says, textsOf, TLS } from "../support/replications.js";

const add = (path, value) => ({ op: "add", path, value });
const REPLICATIONS = may("pratique.dev", "replications");
const uidOf = async (kube, object) => (await kube.get(object)).metadata.uid;

describe.concurrent("a Replication", () => {
  test("waits for its source, outlasts one that is made again, follows another, and takes its replicas with it", async ({
    kube,
    ns,
  }) => {
    const [a] = await namespacesUnder(kube, ns, "a");
    const [source, replica] = [secret(ns, "first"), secret(a, "db")];
    const owner = replication(ns, "r", source, { to: { namespaces: [a] }, as: { name: "db" } });
    expect((await kube.apply(owner)).stderr).toContain("spec.source: no secret/first yet");
    await says(kube, owner, "pending", "does not exist");
    await kube.create(source);
    await says(kube, owner, "ready", "^1 of 1 in sync$");
    const uid = await uidOf(kube, replica);

    await kube.delete(source);
    await says(kube, owner, "pending", "does not exist in this namespace; 1 orphaned; 1 due to be deleted at");
    const { status } = await kube.get(owner);
    expect(status).toMatchObject({ pendingDeletions: 1, targets: { orphaned: 1 }, notInSync: [{ namespace: a }] });
    expect(status.message).toContain(status.nextDeletionTime);
    await kube.create(secret(ns, "second", {}, { password: "other" }));
    await kube.merge(owner, { spec: { source: { name: "second" }, onDelete: "Delete" } });
    await says(kube, owner, "ready", "^1 of 1 in sync$");
    expect([await textsOf(kube, replica), await uidOf(kube, replica)]).toEqual([{ password: "other" }, uid]);
    expect((await kube.get(owner)).status).not.toHaveProperty("nextDeletionTime");
    await kube.delete(owner);
    await untilGone(kube, replica);
  });

  test("changes nothing while it is paused, even if its source goes", async ({ kube, ns }) => {
    const [a] = await namespacesUnder(kube, ns, "a");
    const source = await kube.create(configMap(ns, "c"));
    const owner = await kube.create(replication(ns, "r", source, { to: { namespaces: [a] }, onDelete: "Delete" }));
    await says(kube, owner, "ready");
    await kube.merge(owner, { spec: { paused: true } });
    await kube.delete(source);
    await says(kube, owner, "paused", "^paused; remove spec.paused to resume$");
    expect(await textsOf(kube, at(source, a))).toEqual({ key: "value" });
    await kube.merge(owner, { spec: { paused: null } });
    await untilGone(kube, at(source, a));
  });

  test("fails for the one target that an override does not fit, which keeps its replica and heals with its labels", async ({
    kube,
    ns,
  }) => {
    const [a, b] = await namespacesUnder(kube, ns, "a", "b");
    const label = (name, tier) => kube.merge(namespace(name), { metadata: { labels: { tier } } });
    await Promise.all([label(a, "web"), label(b, "api")]);
    const source = await kube.create(configMap(ns, "c"));
    const overrides = [{ patch: [add("/data/who", "@{namespace.labels.tier} in @{cluster.name}")] }];
    const owner = await kube.create(replication(ns, "r", source, { to: { namespaces: [`${ns}-*`] }, overrides }));
    await says(kube, owner, "ready", "2 of 2");
    await label(b, null);
    await says(kube, owner, "error", `^1 of 2 in sync; local/${b}: spec.overrides.0..patch.0.: .*has no label "tier"$`);
    await kube.merge(source, { data: { key: "new" } });
    await holds(kube, at(source, a), { key: "new", who: "web in local" });
    expect(await textsOf(kube, at(source, b))).toEqual({ key: "value", who: "api in local" });
    await eventually(async () =>
      expect((await kube.events(at(source, b))).join()).toMatch(/^ReplicaFailed: .*keeps its last content/),
    );
    expect((await ok(kube.pratique(["explain", "replication/r", "-n", ns]))).stdout).toMatch(
      `\nlocal/${b}: spec.overrides[0]`,
    );
    expect((await ok(kube.pratique(["explain", "cm/c", "-n", ns]))).stdout).toContain("is the source of replication/r");
    await label(b, "db");
    await holds(kube, at(source, b), { key: "new", who: "db in local" });
  });

  test.for([
    [
      { keys: ["tls.crt", "tls.key", "tls.crtt"] },
      0,
      'spec.keys: the source has no key "tls.crtt"; did you mean "tls.crt"?',
    ],
    [{ keys: ["tls.crt"] }, 1, 'spec.keys: a Secret of type kubernetes.io/tls must have "tls.key"'],
    [{ keys: ["a=tls.crt", "a=tls.key"] }, 1, "would both be"],
    [
      { overrides: [{ patch: [{ op: "remove", path: "/data/ca.crt" }] }] },
      0,
      'spec.overrides[0].patch[0]: remove "/data/ca.crt" does not apply',
    ],
    [
      { overrides: [{ patch: [add("/stringData/a", "@{namespace.labels.tier}")] }] },
      0,
      'has no label "tier" [bad-expression]',
    ],
    [
      { overrides: [{ clusters: ["edge-1"], patch: [add("/stringData/a", "@{cluster.labels.region}")] }] },
      0,
      'cluster "edge-1" has no label "region"',
    ],
    [{ to: { namespaces: ["elsewhere"] } }, 1, 'spec.to.namespaces: namespace "NS" does not grant "elsewhere"'],
  ])("with %j is named at apply", async ([spec, code, why], { kube, ns }) => {
    const [a] = await namespacesUnder(kube, ns, "a");
    const source = await kube.create(secret(ns, "s", {}, KEY_PAIR, TLS));
    const to = { namespaces: [a], clusters: ["local", "edge-1"] };
    const result = await kube.tryApply(replication(ns, "r", source, { to, ...spec }), "--dry-run=server");
    expect(result).toMatchObject({ code, stderr: expect.stringContaining(why.replace("NS", ns)) });
  });

  test("is warned of a patch with a field that its kind lacks", async ({ kube, ns }) => {
    const source = await kube.create(
      manifest("networking.k8s.io/v1", "NetworkPolicy", ns, "p", {}, { spec: { podSelector: {} } }),
    );
    const overrides = [{ patch: [add("/spec/ingres", [{}])] }];
    const { stderr } = await kube.apply(replication(ns, "r", source, { to: { namespaces: [`${ns}-*`] }, overrides }));
    expect(stderr).toMatch(/spec.overrides\[0\]: .*unknown field "spec.ingres"/);
  });

  test("goes through check and plan, which count its replicas as there", async ({ kube, ns }) => {
    const [a] = await namespacesUnder(kube, ns, "a");
    const source = secret(ns, "root", {}, KEY_PAIR, TLS);
    const spec = { to: { namespaces: [a] }, as: { kind: "ConfigMap", name: "ca" }, keys: ["ca.pem=tls.crt"] };
    const files = [source, replication(ns, "r", source, spec)];
    const { stdout } = await ok(kube.pratique(["plan", "-f", "-"], listOf(files)));
    expect(stdout).toContain(`create configmap/ca in ${a}\n`);
    expect(stdout).not.toContain("private");

    const reader = (key) => {
      const containers = [
        { name: "c", image: "c", env: [{ name: "CA", valueFrom: { configMapKeyRef: { name: "ca", key } } }] },
      ];
      return manifest(
        "batch/v1",
        "Job",
        a,
        key,
        {},
        { spec: { template: { spec: { restartPolicy: "Never", containers } } } },
      );
    };
    for (const given of [files, files.slice(1)]) {
      const checking = ["check", "--preflight", "strict", "--format", "json", "-f", "-"];
      const { items } = JSON.parse(
        (await kube.pratique(checking, listOf([...given, reader("ca.pem"), reader("tls.crt")]))).stdout,
      );
      expect(items.filter(({ severity }) => severity === "error")).toMatchObject([
        { name: "tls.crt", code: "missing-key" },
      ]);
    }
  });
});

describe.concurrent("two that reach for one place", () => {
  test("never fight, whatever they may adopt, and the second has it once the first lets go", async ({ kube, ns }) => {
    const [a] = await namespacesUnder(kube, ns, "a");
    const spec = { to: { namespaces: [a] }, as: { name: "shared" }, adopt: "Always", onDelete: "Delete" };
    const sources = await Promise.all(["x", "y"].map((key) => kube.create(configMap(ns, key, {}, { key }))));
    const owners = await Promise.all([
      ...sources.map((source) => kube.create(replication(ns, source.metadata.name, source, spec))),
      kube.create(
        configMap(
          ns,
          "z",
          { "replicate-to": a, "replicate-as": "shared", adopt: "always", "on-delete": "delete" },
          { key: "z" },
        ),
      ),
    ]);
    for (let left = owners; left.length > 0;) {
      const replica = await eventually(async () => {
        const stored = await kube.get(configMap(a, "shared"));
        expect(left.map(({ metadata }) => metadata.name)).toContain(stored?.data.key);
        return stored;
      });
      const winner = left.find(({ metadata }) => metadata.name === replica.data.key);
      left = left.filter((one) => one !== winner);
      await says(kube, winner, "ready");
      for (const loser of left)
        await says(kube, loser, "error", `a replica of "local/${ns}/${replica.data.key}".* is in the way`);
      expect((await kube.get(replica)).metadata.resourceVersion).toBe(replica.metadata.resourceVersion);
      await kube.delete(winner);
    }
  });

  test("hand a replica over in place if they have one source", async ({ kube, ns }) => {
    const [a] = await namespacesUnder(kube, ns, "a");
    const source = await kube.create(secret(ns, "s", { "replicate-to": a }));
    await says(kube, source, "ready");
    const before = await kube.get(at(source, a));
    const owner = await kube.create(replication(ns, "r", source, { to: { namespaces: [a] } }));
    await says(kube, owner, "error", "is in the way");
    await kube.annotate(source, { "replicate-to": null });
    await says(kube, owner, "ready");
    expect(await kube.marks(before)).not.toHaveProperty("orphaned-at");
    await kube.annotate(source, { "replicate-to": a });
    await kube.delete(owner);
    await says(kube, source, "ready");
    const { uid, labels, annotations } = (await kube.get(before)).metadata;
    expect([uid, labels, annotations["pratique.dev/replicated-by"]]).toEqual([
      before.metadata.uid,
      undefined,
      undefined,
    ]);
  });

  test("never overwrite each other's sources, and a replica is no source", async ({ kube, ns }) => {
    const [a, b] = await namespacesUnder(kube, ns, "a", "b");
    await kube.annotate(namespace(a), { "allow-replicate-to": b });
    const theirs = await kube.create(configMap(a, "c", {}, { key: "theirs" }));
    await says(
      kube,
      await kube.create(replication(a, "onward", theirs, { to: { namespaces: [b] }, as: { name: "d" } })),
      "ready",
    );
    const source = await kube.create(configMap(ns, "c", { "replicate-to": `${a}, ${b}`, adopt: "always" }));
    await says(kube, source, "error", `^1 of 2 in sync; local/${a}: the source of replication/onward is in the way`);
    expect(await kube.get(theirs)).toEqual(theirs);
    await kube.annotate(namespace(b), { "allow-replicate-to": a });
    const chained = await kube.tryApply(replication(b, "back", at(source, b), { to: { namespaces: [a] } }));
    expect(chained.stderr).toContain("a replica is never a source");
  });
});

describe.concurrent("rights", () => {
  test("a writer needs get on the source, and learns nothing of it without", async ({ kube, ns }) => {
    const source = await kube.create(secret(ns, "s", {}, KEY_PAIR, TLS));
    const as = await userWith(kube, ns, `${ns}-writer`, [REPLICATIONS]);
    const owner = (spec) => replication(ns, "r", source, { to: { namespaces: [`${ns}-*`] }, ...spec });
    const { stderr } = await kube.tryApply(owner({ keys: ["tls.crtt"] }), as);
    expect(stderr).toContain('copying secret/s takes "get" on secrets "s"');
    expect(stderr).not.toMatch(/tls/);
    await kube.apply(owner({ keys: ["tls.crt"], as: { type: "Opaque" } }));
    expect((await kube.tryApply(owner({ as: { type: "Opaque" } }), as)).stderr).toContain('takes "get"');
    await ok(kube.kubectl(["label", "-n", ns, "replication/r", "team=a", as]));
    await userWith(kube, ns, `${ns}-writer`, [{ ...may("", "secrets", ["get"]), resourceNames: ["s"] }]);
    await kube.apply(owner({}), as);
  });

  test("whoever may edit Replications everywhere may still not grant", async ({ kube, ns }) => {
    const user = `${ns}-editor`;
    await ok(kube.kubectl(["create", "clusterrolebinding", user, "--clusterrole=admin", `--user=${user}`]));
    const as = await userWith(kube, undefined, user, [may("", "namespaces")]);
    await eventually(() => ok(kube.kubectl(["auth", "can-i", "-A", "create", "replications.pratique.dev", as])));
    const annotate = (text) => kube.kubectl(["annotate", "--overwrite", "namespace", ns, `pratique.dev/${text}`, as]);
    for (const text of ["allow-replicate-to=*", "allow-replicate-to-selector=a=b"])
      expect((await annotate(text)).stderr).toContain('takes "grant"');
    await kube.annotate(namespace(ns), { "allow-replicate-to": "!secret", "allow-replicate-to-selector": "a=b" });
    expect((await annotate("allow-replicate-to-")).stderr).toContain('takes "grant"');
    await ok(annotate("allow-replicate-to-selector-"));
  });
});

describe.concurrent("a tenant's request", () => {
  async function tenantOf(kube, ns, marks, texts) {
    const [a] = await namespacesUnder(kube, ns, "a");
    const source = await kube.create(secret(ns, "s", { "share-with": `${ns}-*`, ...marks }, texts));
    return { a, source, as: await userWith(kube, a, `${ns}-tenant`, [REPLICATIONS]) };
  }

  test("is refused in the same words whatever is missing", async ({ kube, ns }) => {
    const { a, as } = await tenantOf(kube, ns);
    const [ungranted] = await namespacesUnder(kube, ns, "ungranted");
    await kube.annotate(namespace(ungranted), { "allow-replicate-to": "other" });
    const sources = [
      secret(ns, "missing"),
      await kube.create(secret(ns, "private")),
      await kube.create(secret(ns, "for-others", { "share-with": `${ns}-b` })),
      await kube.create(secret(ungranted, "outside", { "share-with": "*" })),
      secret(`${ns}-nowhere`, "any"),
    ];
    const refusals = sources.map(async (source) => {
      const { stderr } = await kube.tryApply(replication(a, "r", source, { keys: ["typo"] }), as);
      return stderr.replace(`secret/${source.metadata.name} of namespace "${source.metadata.namespace}"`, "IT");
    });
    expect([...new Set(await Promise.all(refusals))]).toEqual([
      expect.stringContaining("IT does not exist, or is not shared"),
    ]);
    expect((await kube.tryApply(secret(ns, "wide", { "share-with": "elsewhere" }))).stderr).toContain(
      'does not grant "elsewhere"',
    );
  });

  test("shows in explain on its source, and in a plan that cannot read that", async ({ kube, ns }) => {
    const { a, source, as } = await tenantOf(kube, ns);
    const explain = async (...flags) => (await kube.pratique(["explain", "secret/s", "-n", ns, ...flags])).stdout;
    expect(await Promise.all([explain(), explain("--to", a), explain("--to", "default")])).toEqual([
      expect.stringContaining("secret/s: no namespace has asked for it"),
      expect.stringContaining(`local/${a}: may ask for it, and has not`),
      expect.stringContaining("local/default: may not ask for it"),
    ]);

    const request = replication(a, "r", source);
    const kubeconfig = await kube.kubeconfigAs(`${ns}-tenant`);
    const plan = await kube.pratique(["plan", "-f", "-", "--kubeconfig", kubeconfig], JSON.stringify(request));
    expect(plan.stdout).toContain(`replication/r in ${a}: cannot be told with your rights`);
    expect(plan.stdout).not.toMatch(/\berror\b/);

    await kube.apply(request, as);
    await says(kube, request, "ready");
    expect(await explain()).toContain(`local/${a}: replication/r asks for it; ready: 1 of 1 in sync`);
  });

  test("gets only the keys that are shared, and takes a right for anything but a plain copy", async ({ kube, ns }) => {
    const { a, source, as } = await tenantOf(
      kube,
      ns,
      { "replicate-keys": "user, token", "on-delete": "24h" },
      { user: "u", token: "t", root: "r" },
    );
    for (const [spec, right] of [
      [{ as: { name: "other" } }, '"create" on secrets'],
      [{ overrides: [{ patch: [add("/stringData/a", "")] }] }, '"create" on secrets'],
      [{ overrides: [{ patch: [{ op: "test", path: "/stringData/user", value: "u" }] }] }, '"get" on secrets'],
      [{ as: { kind: "ConfigMap" }, keys: ["user"] }, '"get" on secrets'],
      [{ adopt: "Always" }, '"update" on secrets'],
    ])
      expect((await kube.tryApply(replication(a, "r", source, spec), as)).stderr).toContain(`takes ${right}`);
    expect((await kube.apply(replication(a, "r", source, { keys: ["root"] }), as)).stderr).toMatch(
      /has no key "root" \[/,
    );
    await kube.apply(replication(a, "r", source), as);
    await holds(kube, at(source, a), { user: "u", token: "t" });
    expect(await kube.marks(at(source, a))).toMatchObject({ "on-delete": "24h" });
    await kube.merge(source, {
      data: { user: base64("v") },
      metadata: { annotations: { "pratique.dev/replicate-keys": "user" } },
    });
    await holds(kube, at(source, a), { user: "v" });
  });

  test.for([
    [
      "sharing ends, in an edit that also says how soon",
      { "on-delete": "1h" },
      (kube, source) => kube.annotate(source, { "share-with": null, "on-delete": "delete" }),
    ],
    [
      "the grant ends",
      {},
      (kube, source) => kube.annotate(namespace(source.metadata.namespace), { "allow-replicate-to": null }),
    ],
    ["the source goes", {}, (kube, source) => kube.delete(source)],
  ])("loses its copy when %s, though it is paused and says Keep", async ([, marks, end], { kube, ns }) => {
    const { a, source, as } = await tenantOf(kube, ns, { "on-delete": "delete", ...marks });
    const request = (spec) => replication(a, "r", source, { onDelete: "Keep", ...spec });
    expect((await kube.apply(request(), as)).stderr).toContain("by no more than the source's on-delete");
    await says(kube, request(), "ready");
    await kube.apply(request({ paused: true }), as);
    await end(kube, source);
    await untilGone(kube, at(source, a));
    expect((await kube.apply(request(), as)).stderr).toContain("Warning: spec.source: ");
    await says(kube, request(), "error", "does not exist, or is not shared");
  });
});
