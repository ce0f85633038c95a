// What the manifests of two guides guarantee, beyond the output that the guides show.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { eventually } from "../support/clusters.js";
import { blocksUnder } from "../support/docs.js";
import { listOf, ok } from "../support/kube.js";
import { at, base64, configMap, manifest, namespace, secret } from "../support/objects.js";
import { holds, replication, says } from "../support/replications.js";
import { openSandbox } from "../support/sandbox.js";

const [SHAPING, MOVING] = ["docs/guides/shape-replicas.md", "docs/guides/migrate-from-reflector.md"];
const TENANT = "--as=dana";

let sandbox, kube, edge;
beforeAll(async () => {
  sandbox = await openSandbox({
    clusters: 2,
    replicateKinds: ["configmaps", "secrets", "networkpolicies.networking.k8s.io"],
  });
  ({ kube, edge } = sandbox);
  const grant = { "allow-replicate-to": "team-*", "allow-replicate-to-clusters": "edge-*" };
  await kube.apply([namespace("platform"), namespace("team-b")]);
  await kube.annotate(namespace("platform"), grant);
  for (const cluster of [kube, edge]) {
    await cluster.apply(namespace("team-a"));
    await ok(cluster.kubectl(["create", "rolebinding", "dana", "-n", "team-a", "--clusterrole=admin", "--user=dana"]));
  }
  await eventually(() => ok(kube.kubectl(["auth", "can-i", "create", "replications", "-n", "team-a", TENANT])));
});
afterAll(() => sandbox?.stop());

const apply = (yaml, ...flags) => ok(kube.kubectl(["apply", "-f", "-", ...flags], yaml));
const manifestUnder = (page, heading) => blocksUnder(page, heading).find(({ language }) => language === "yaml").code;
const named = (name, ns = "platform") => replication(ns, name, secret(ns, name));

describe("the guide to Replications", () => {
  test("a CA bundle arrives, and its key is nowhere else", async () => {
    await apply(manifestUnder(SHAPING, "A CA bundle, without its key"));
    for (const team of ["team-a", "team-b"])
      await holds(kube, configMap(team, "ca-bundle"), { "ca.pem": "example-certificate" });
    const { items } = JSON.parse(
      (await ok(kube.kubectl(["get", "secrets,configmaps,events,replications", "-A", "-o", "json"]))).stdout,
    );
    const hasKey = (one) => ["example-key", base64("example-key")].some((key) => JSON.stringify(one).includes(key));
    expect(items.filter(hasKey).map(({ metadata }) => `${metadata.namespace}/${metadata.name}`)).toEqual([
      "platform/root-ca",
    ]);
  });

  test("an operator's Secret is followed, and never written to", async () => {
    await apply(manifestUnder(SHAPING, "An operator's Secret"));
    const metadata = { labels: { "cnpg.io/cluster": "orders", "operator.example/role": "app", team: "orders" } };
    const made = secret("platform", "orders-app", {}, { username: "u", password: "p", superuser: "s" }, { metadata });
    await kube.create(made);
    await holds(kube, secret("team-a", "orders-db"), { username: "u", password: "p" });
    const rotated = await kube.merge(made, { data: { password: base64("rotated") } });
    await holds(kube, secret("team-a", "orders-db"), { username: "u", password: "rotated" });
    await says(kube, named("orders-db"), "ready");
    expect(Object.keys((await kube.get(secret("team-a", "orders-db"))).metadata.labels)).toEqual([
      "pratique.dev/owner-hash",
      "team",
    ]);
    expect(await kube.get(made)).toEqual(rotated);
    expect(rotated.metadata.managedFields.map(({ manager }) => manager)).toEqual(["test"]);
  });

  test("a namespace's administrator cannot shed a baseline, here or at an edge with no Pratique", async () => {
    const policy = (marks, spec) =>
      manifest("networking.k8s.io/v1", "NetworkPolicy", "team-a", "default-deny", marks, {
        spec: { podSelector: {}, ...spec },
      });
    const open = { ingress: [{}] };
    await kube.apply(policy({ replicate: "false" }, open), TENANT);
    const { uid } = (await kube.create(configMap("team-a", "owner"))).metadata;
    await kube.merge(policy(), {
      metadata: { ownerReferences: [{ apiVersion: "v1", kind: "ConfigMap", name: "owner", uid }] },
    });
    await apply(manifestUnder(SHAPING, "A baseline that tenants cannot shed"));
    const owner = await kube.merge(named("default-deny"), { spec: { to: { clusters: ["local", "edge-1"] } } });
    await says(kube, owner, "ready", "^3 of 3 in sync$");
    for (const cluster of [kube, edge]) {
      const stored = await cluster.get(policy());
      expect([stored.spec, stored.metadata.ownerReferences]).toEqual([
        { podSelector: {}, policyTypes: ["Ingress"] },
        undefined,
      ]);
      const patch = (body) => ["patch", "netpol/default-deny", "--type=merge", "-p", JSON.stringify(body)];
      const tries = [
        ["annotate", "netpol/default-deny", "pratique.dev/replicate=false"],
        ["label", "netpol/default-deny", "pratique.dev/allow-detach-", "--field-manager=pratique"],
        [...patch({ spec: open }), "--field-manager=pratique"],
        patch({ metadata: { ownerReferences: [{ apiVersion: "v1", kind: "ConfigMap", name: "gone", uid: "0" }] } }),
        ["replace", "--force", "-f", "-"],
        ["delete", "netpol", "--all"],
        ["delete", "--raw", "/apis/networking.k8s.io/v1/namespaces/team-a/networkpolicies"],
      ].map((args) => cluster.kubectl([...args, "-n", "team-a", TENANT], listOf(policy({}, open))));
      for (const { stderr } of await Promise.all(tries)) expect(stderr).toContain("allowDetach: false");
      expect(await cluster.get(stored)).toEqual(stored);
    }

    // A cluster's administrator is refused by accident only, and overwritten.
    await expect(kube.annotate(policy(), { replicate: "false" })).rejects.toThrow("allowDetach: false");
    await edge.merge(policy(), {
      spec: open,
      metadata: policy({ replicate: "false", "stamped-at": "2999-01-01T00:00:00Z" }).metadata,
    });
    await eventually(async () => expect((await edge.get(policy())).spec).not.toHaveProperty("ingress"));
    await kube.delete(owner);
    await eventually(() => ok(kube.kubectl(["delete", "netpol/default-deny", "-n", "team-a", TENANT])));
  });
});

test("moving over keeps each copy in place, and makes no other", async () => {
  const teams = [..."abcdefghij"].map((letter) => `team-${letter}`);
  await kube.apply(teams.map((team) => namespace(team)));
  const reflector = (marks) => ({
    metadata: {
      annotations: Object.fromEntries(
        Object.entries(marks).map(([key, value]) => [`reflector.v1.k8s.emberstack.com/${key}`, value]),
      ),
    },
  });
  const allowed = { "reflection-allowed": "true", "reflection-allowed-namespaces": "team-.*" };
  const automatic = { ...allowed, "reflection-auto-enabled": "true", "reflection-auto-namespaces": "team-b" };
  const [registry, motd, ...copies] = await Promise.all(
    [
      secret("platform", "registry", {}, undefined, reflector(allowed)),
      configMap("platform", "motd", {}, undefined, reflector(automatic)),
      secret("team-a", "registry", {}, undefined, reflector({ reflects: "platform/registry" })),
      configMap("team-b", "motd", {}, undefined, reflector({ reflects: "platform/motd", "auto-reflects": "True" })),
    ].map((object) => kube.create(object)),
  );

  await kube.annotate(registry, { "share-with": "team-*" });
  await apply(manifestUnder(MOVING, "The steps"));
  await kube.annotate(motd, { "replicate-to": "team-b", adopt: "identical" });
  await says(kube, named("registry", "team-a"), "ready");
  await says(kube, motd, "ready");

  for (const [i, source] of [registry, motd].entries()) {
    const all = (await Promise.all(teams.map((team) => kube.get(at(source, team))))).filter(Boolean);
    expect(all.map(({ metadata }) => metadata.uid)).toEqual([copies[i].metadata.uid]);
  }
  await kube.merge(registry, { data: { password: base64("new") } });
  await kube.merge(motd, { data: { key: "new" } });
  await Promise.all([holds(kube, copies[0], { password: "new" }), holds(kube, copies[1], { key: "new" })]);
});
