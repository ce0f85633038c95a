import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { eventually, untilGone } from "../support/clusters.js";
import { blocksIn, blocksUnder } from "../support/docs.js";
import { replayOn, shellOn } from "../support/guides.js";
import { connect, listOf, ok } from "../support/kube.js";
import { at, base64, configMap, manifest, namespace, secret } from "../support/objects.js";
import { holds, KEY_PAIR, replication, says, textsOf, TLS } from "../support/replications.js";
import { openSandbox } from "../support/sandbox.js";

const [KIND, MOVING] = ["docs/reference/replication-kind.md", "docs/guides/migrate-from-reflector.md"];
const TENANT = "--as=dana";

let sandbox, kube, edges;
beforeAll(async () => {
  sandbox = await openSandbox({
    clusters: 3,
    replicateKinds: ["configmaps", "secrets", "networkpolicies.networking.k8s.io"],
  });
  kube = sandbox.kube;
  edges = [sandbox.edge, await connect(sandbox.kubeconfig, "edge-2")];
  await apply(blocksIn(KIND, "yaml")[0]);
  for (const cluster of [kube, ...edges]) {
    await cluster.apply(namespace("team-a"));
    await ok(cluster.kubectl(["create", "rolebinding", "dana", "-n", "team-a", "--clusterrole=admin", "--user=dana"]));
  }
  await eventually(() => ok(kube.kubectl(["auth", "can-i", "create", "replications", "-n", "team-a", TENANT])));
});
afterAll(async () => {
  edges?.[1].client.close();
  await sandbox?.stop();
});

const apply = (yaml, ...flags) => ok(kube.kubectl(["apply", "-f", "-", ...flags], yaml));
const codeUnder = (page, heading) => blocksUnder(page, heading).map(({ code }) => code);
const named = (name, ns = "platform") => replication(ns, name, secret(ns, name));

const shell = (script) => shellOn(kube, script);
const replay = (session) => replayOn(kube, session);

describe("the guide to Replications", () => {
  test("a CA bundle arrives, and its key is nowhere else", async () => {
    await kube.apply(secret("platform", "root-ca", {}, KEY_PAIR, TLS));
    const [yaml, session] = codeUnder(KIND, "A CA bundle, without its key");
    expect((await apply(yaml)).stderr).toBe("");
    await replay(session);
    for (const team of ["team-a", "team-b"])
      await holds(kube, configMap(team, "ca-bundle"), { "ca.pem": KEY_PAIR["tls.crt"] });
    const { items } = JSON.parse(
      (await ok(kube.kubectl(["get", "secrets,configmaps,events,replications", "-A", "-o", "json"]))).stdout,
    );
    const hasKey = (one) =>
      [KEY_PAIR["tls.key"], base64(KEY_PAIR["tls.key"])].some((key) => JSON.stringify(one).includes(key));
    expect(items.filter(hasKey).map(({ metadata }) => `${metadata.namespace}/${metadata.name}`)).toEqual([
      "platform/root-ca",
    ]);
  });

  test("an operator's Secret is followed, and never written to", async () => {
    await apply(codeUnder(KIND, "An operator's Secret")[0]);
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

  test("a tenant asks, and loses it when sharing ends", async () => {
    const [offer, request, ending] = codeUnder(KIND, "A tenant asks");
    expect([(await apply(offer)).stderr, (await apply(request, TENANT)).stderr]).toEqual(["", ""]);
    await ok(kube.kubectl(["wait", "--for=condition=Ready", "replication/registry", "-n", "team-a", TENANT]));
    expect(await textsOf(kube, secret("team-a", "registry"))).toEqual({ token: "only-an-example" });
    expect(await kube.get(secret("team-b", "registry"))).toBeUndefined();
    await ok(shell(ending));
    await untilGone(kube, secret("team-a", "registry"));
    await says(kube, named("registry", "team-a"), "error", "is not shared");
    for (const object of [named("registry", "team-a"), secret("platform", "registry")]) await kube.delete(object);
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
    await apply(codeUnder(KIND, "A baseline that tenants cannot shed")[0]);
    const owner = await kube.merge(named("default-deny"), { spec: { to: { clusters: ["local", "edge-1"] } } });
    await says(kube, owner, "ready", "^3 of 3 in sync$");
    for (const cluster of [kube, edges[0]]) {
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
    await edges[0].merge(policy(), {
      spec: open,
      metadata: policy({ replicate: "false", "stamped-at": "2999-01-01T00:00:00Z" }).metadata,
    });
    await eventually(async () => expect((await edges[0].get(policy())).spec).not.toHaveProperty("ingress"));
    await kube.delete(owner);
    await eventually(() => ok(kube.kubectl(["delete", "netpol/default-deny", "-n", "team-a", TENANT])));
  });

  test("each of two edges gets its own value", async () => {
    const label = (name, region) => kube.merge(secret("pratique-system", name), { metadata: { labels: { region } } });
    await label("edge-1", "eu");
    expect((await apply(codeUnder(KIND, "One value for each edge")[0])).stderr).toContain(
      'cluster "edge-2" has no label "region"',
    );
    await says(kube, named("site"), "error", "^1 of 2 in sync");
    await replay(codeUnder(KIND, "Status")[0]);
    await label("edge-2", "us");
    await says(kube, named("site"), "ready", "^2 of 2 in sync$");
    expect(await Promise.all([kube, ...edges].map((cluster) => textsOf(cluster, configMap("team-a", "site"))))).toEqual(
      [
        undefined,
        { logLevel: "info", endpoint: "https://edge-1.eu.example.com" },
        { logLevel: "debug", endpoint: "https://edge-2.us.example.com" },
      ],
    );
  });
});

test("moving over keeps each copy in place, and makes no other", async () => {
  const teams = [..."abcdefghij"].map((letter) => `team-${letter}`);
  await kube.apply(teams.map((team) => namespace(team)));
  await kube.annotate(namespace("platform"), { "allow-replicate-to": null });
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

  const [listing, ...steps] = blocksUnder(MOVING, "The steps");
  expect((await ok(shell(listing.code))).stdout).toBe(
    'Secret team-a/registry "platform/registry"\nConfigMap team-b/motd "platform/motd"\n',
  );
  for (const { language, code } of steps.slice(0, -1)) await (language === "yaml" ? apply(code) : ok(shell(code)));
  await eventually(() =>
    ok(
      shell(
        `export PRATIQUE_REPLICATE_KINDS=configmaps,secrets,networkpolicies.networking.k8s.io\n${steps.at(-1).code}`,
      ),
    ),
  );

  for (const [i, source] of [registry, motd].entries()) {
    const all = (await Promise.all(teams.map((team) => kube.get(at(source, team))))).filter(Boolean);
    expect(all.map(({ metadata }) => metadata.uid)).toEqual([copies[i].metadata.uid]);
  }
  await kube.merge(registry, { data: { password: base64("new") } });
  await kube.merge(motd, { data: { key: "new" } });
  await Promise.all([holds(kube, copies[0], { password: "new" }), holds(kube, copies[1], { key: "new" })]);
});
