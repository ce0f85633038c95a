import { describe, expect } from "vitest";
import { eventually } from "../support/clusters.js";
import { namespacesUnder, test } from "../support/fixtures.js";
import { namespace, secret } from "../support/objects.js";
import { replication } from "../support/replications.js";

describe.concurrent("a write that may surprise its writer", () => {
  test("warns when a Replication's targets are narrowed, and not when they are widened", async ({ kube, ns }) => {
    const [a, b] = await namespacesUnder(kube, ns, "a", "b");
    const source = secret(ns, "s");
    await kube.create(source);
    const apply = async (to, onDelete = "Delete") =>
      (await kube.apply(replication(ns, "r", source, { to, onDelete }))).stderr;
    const lost = (what) =>
      `replicas in ${what} that are no longer asked for are orphaned, and deleted at once [deletes]`;
    const selected = (tier) => ({ namespaceSelector: { matchLabels: { [ns]: tier } } });
    for (const [to, what] of [
      [{ namespaces: [a] }],
      [{ namespaces: [a, b] }],
      [{ namespaces: [b] }, `"${a}"`],
      [{ namespaces: [`${ns}-*`] }],
      [{ namespaces: [`${ns}-*`, "!elsewhere"] }],
      [{ namespaces: [`${ns}-*`, `!${a}`] }, `"${a}"`],
      [{ namespaces: [`${ns}x-*`] }, `"${ns}-*"`],
      [selected("web"), `"${ns}x-*"`],
      [selected("db"), "what the selector matched"],
    ]) {
      const stderr = await apply(to);
      if (what) expect(stderr).toContain(lost(what));
      else expect(stderr).not.toContain("[deletes]");
    }
    expect(await apply({ namespaces: [a] }, "Keep")).not.toContain("[deletes]");
  });

  test("warns when sharing or a grant is narrowed, or a source is swapped for none", async ({ kube, ns }) => {
    const [a, b] = await namespacesUnder(kube, ns, "a", "b");
    const shared = (list) => secret(ns, "s", { "share-with": list });
    await kube.apply(shared(`${a},${b}`));
    expect((await kube.apply(shared(a))).stderr).toContain(`copies in "${b}" that are no longer shared are orphaned`);

    const from = (name) => replication(ns, "r", secret(ns, name), { to: { namespaces: [a] }, as: { name: "db" } });
    await kube.apply(from("s"));
    expect((await kube.apply(from("t"))).stderr).toContain(
      "the replicas of secret/s are orphaned, and deleted after 10m",
    );

    const granting = (list) => namespace(`${ns}-home`, { "allow-replicate-to": list });
    await kube.apply(granting("team-a"));
    expect((await kube.apply(granting("team-*"))).stderr).toBe("");
    expect((await kube.apply(granting("team-a"))).stderr).toContain('replicas in "team-*" that are no longer granted');
  });

  test("warns of an exception or an override that is mistyped", async ({ kube, ns }) => {
    const [a] = await namespacesUnder(kube, ns, "a");
    const source = secret(ns, "s", {}, { password: "p", "tls.crt": "c" });
    await kube.create(source);
    const overrides = [{ clusters: ["edge1"], patch: [{ op: "add", path: "/stringData/a", value: "b" }] }];
    const spec = { to: { namespaces: [a] }, keys: ["!Password", "!tls.key"], overrides };
    const { stderr } = await kube.apply(replication(ns, "r", source, spec));
    expect(stderr).toContain('"!Password" excepts nothing; did you mean "!password"?');
    expect(stderr).not.toContain("tls");
    expect(stderr).toContain('spec.overrides[0].clusters: "edge1" is not among spec.to.clusters');
  });

  test.for([
    [(ns) => ({ to: { namespaces: [`${ns}-*`, "!teem-b"] } }), '"!teem-b" excepts nothing'],
    [(ns) => ({ to: { namespaces: [`${ns}-*`, `!${ns}-later`] } }), undefined],
    [() => ({ to: { namespaces: ["*", "!kube-system"] } }), undefined],
    [() => ({ to: { namespaces: ["all"] } }), 'for all that are granted, write "*"'],
    [() => ({ to: { clusters: ["edge1"] } }), 'did you mean "edge-1"?'],
    [(ns) => ({ to: { namespaces: [`${ns}-*`] }, as: { type: "tls" } }), 'did you mean "kubernetes.io/tls"?'],
    [(ns) => ({ to: { namespaces: [`${ns}-*`] }, as: { type: "example.com/own" } }), undefined],
  ])("warns of a target or a type that is mistyped (%#)", async ([specIn, warning], { kube, ns }) => {
    await kube.annotate(namespace(ns), { "allow-replicate-to": "*", "allow-replicate-to-clusters": "*" });
    const source = await kube.create(secret(ns, "s"));
    await eventually(async () => {
      const { stderr } = await kube.apply(replication(ns, "r", source, specIn(ns)), "--dry-run=server");
      expect(stderr).toEqual(warning ? expect.stringContaining(warning) : "");
    });
  });
});
