import { expect } from "vitest";
import { app, bundle, containing, IMAGE, inventoryOf, named, podOf, settled, statusOf } from "../support/apps.js";
import { may, namespacesUnder, tenantWith, test } from "../support/fixtures.js";
import { listOf, ok } from "../support/kube.js";
import { manifest, secret, service } from "../support/objects.js";

const NO_PODS = { scale: { min: 0 } };
const servicesOf = (kube, object) => expect.poll(async () => (await statusOf(kube, object)).services);
const envOf = async (kube, ns, name) => podOf(await kube.get(named("Deployment", ns, name))).containers[0].env;
const variables = (values) => Object.entries(values).map(([name, value]) => ({ name, value }));

test("a provider that comes later is pending, then not ready, then ready, and fills in the expressions", async ({
  kube,
  ns,
}) => {
  const env = variables({
    URL: "@{services.db.endpoint}/@{services.db.data.name}",
    PASSWORD: "@{services.db.secrets.login.password}",
  });
  const web = await kube.create(app(ns, "web", { ...NO_PODS, env, services: { db: { ref: "postgres" } } }));
  await servicesOf(kube, web).toMatchObject({
    db: { state: "pending", defined: false, transitioningMessages: [containing("no Service or App")] },
  });
  expect(await kube.get(named("Deployment", ns, "web"))).toBeUndefined();

  await kube.create(secret(ns, "login"));
  const provides = { data: { name: "shop" }, secrets: ["login"] };
  const postgres = await kube.create(app(ns, "postgres", { ...NO_PODS, ports: ["sql=5432"], provides }));
  await servicesOf(kube, web).toMatchObject({
    db: { state: "not ready", defined: true, upToDate: true, ready: false },
  });
  await kube.merge(postgres, { spec: { scale: { min: 1 } } });
  const address = `postgres.${ns}.svc.cluster.local`;
  expect((await settled(kube, web, "ready")).status.services.db).toEqual({
    ...{ state: "ready", defined: true, upToDate: true, ready: true, ...provides },
    ...{ address, endpoint: `${address}:5432`, ports: [{ name: "sql", port: 5432, protocol: "TCP" }] },
  });
  expect(await envOf(kube, ns, "web")).toEqual([
    { name: "URL", value: `${address}:5432/shop` },
    { name: "PASSWORD", valueFrom: { secretKeyRef: { name: "login", key: "password" } } },
  ]);
});

test("a child is updating while it waits, and failing when its pods are refused, with its own messages", async ({
  kube,
  ns,
}) => {
  const waiting = { image: IMAGE, args: ["@{services.db.port}"], services: { db: { ref: "absent" } } };
  const hard = { pods: "0" };
  const quota = await kube.create(manifest("v1", "ResourceQuota", ns, "none", {}, { spec: { hard } }));
  await kube.merge(quota, { status: { hard, used: hard } }, { subresource: "status" });
  const web = await kube.create(bundle(ns, "web", { services: { a: { app: waiting }, b: { app: { image: IMAGE } } } }));
  await servicesOf(kube, web).toMatchObject({
    a: { state: "updating", child: "web-a", transitioningMessages: [containing("there is no Service or App absent")] },
    b: { state: "failing", child: "web-b", errorMessages: [containing("exceeded quota")] },
  });
  expect(await statusOf(kube, web)).toMatchObject({ state: "failing", message: containing("service b: ") });
  expect((await kube.pratique(["status", "-n", ns])).stdout).toMatch(
    /app\/web +failing[^]*─ app\/web-b +failing[^]*─ deployment\/web-b +failing[^]*─ app\/web-a +pending/,
  );
});

test("a cycle elsewhere is an error of that service alone, and an outside address is ready", async ({ kube, ns }) => {
  const alias = (name, to) =>
    service(ns, name, {}, { type: "ExternalName", externalName: `${to}.${ns}.svc.cluster.local` });
  await Promise.all([kube.create(alias("a", "b")), kube.create(alias("b", "a"))]);
  const web = await kube.create(
    app(ns, "web", { ...NO_PODS, services: { loop: { ref: "a" }, mail: { address: "2001:db8::1", ports: ["587"] } } }),
  );
  expect((await settled(kube, web, "error")).status.services).toMatchObject({
    loop: { state: "error", errorMessages: [containing(`a.${ns} -> b.${ns} -> a.${ns}`)] },
    mail: { state: "ready", address: "2001:db8::1", endpoint: "[2001:db8::1]:587" },
  });
});

test("a link replaces a child, which is pruned only once the link leads somewhere", async ({ kube, ns }) => {
  const [shared] = await namespacesUnder(kube, ns, "shared");
  const env = variables({ HOST: "@{services.cache.address}" });
  const web = await kube.create(
    app(ns, "web", { ...NO_PODS, env, services: { cache: { app: { image: IMAGE, ...NO_PODS, ports: [6379] } } } }),
  );
  await settled(kube, web);
  await kube.merge(web, { spec: { links: { cache: `valkey.${shared}` } } });
  await servicesOf(kube, web).toMatchObject({ cache: { state: "pending", linkOverride: `valkey.${shared}` } });
  expect(await kube.get(named("App", ns, "web-cache"))).toBeDefined();

  const provides = { data: { token: "for its own namespace" }, secrets: ["login"], default: true };
  await kube.create(
    bundle(shared, "valkey", { services: { main: { address: "cache.example.com", ports: [6380] } }, provides }),
  );
  const { status } = await settled(kube, web, "ready");
  expect(inventoryOf(status)["apps/web-cache"]).toBe("deleted");
  expect(await envOf(kube, ns, "web")).toEqual(variables({ HOST: "cache.example.com" }));
  const facts = ["defined", "linkOverride", "ready", "state", "upToDate"];
  expect(Object.keys(status.services.cache).filter((field) => !facts.includes(field))).toEqual([
    "address",
    "endpoint",
    "ports",
  ]);
});

test("Apps that use each other both get ready", async ({ kube, ns }) => {
  const pair = [
    ["a", "b"],
    ["b", "a"],
  ].map(([name, ref]) =>
    app(ns, name, { ports: [80], env: variables({ PEER: "@{services.peer.endpoint}" }), services: { peer: { ref } } }),
  );
  for (const one of pair) await kube.create(one);
  for (const one of pair) expect((await settled(kube, one, "ready")).status.services.peer.ready).toBe(true);
});

test("consumer rules are an error until the provider holds them, and missing until the consumer does", async ({
  kube,
  ns,
}) => {
  const consumerRules = [may("", "pods/log", ["get"])];
  const db = await kube.create(app(ns, "db", { ...NO_PODS, provides: { consumerRules } }));
  const web = await kube.create(app(ns, "web", { ...NO_PODS, services: { db: { ref: "db" } } }));
  await servicesOf(kube, web).toMatchObject({
    db: { state: "error", errorMessages: [containing("serviceaccount/db lacks get pods/log")] },
  });
  await expect
    .poll(() => statusOf(kube, db))
    .toMatchObject({ state: "error", message: containing("spec.provides.consumerRules") });

  const rbac = "rbac.authorization.k8s.io";
  await kube.create(manifest(`${rbac}/v1`, "Role", ns, "logs", {}, { rules: consumerRules }));
  async function grantTo(name) {
    const binding = {
      roleRef: { apiGroup: rbac, kind: "Role", name: "logs" },
      subjects: [{ kind: "ServiceAccount", name, namespace: ns }],
    };
    await kube.create(manifest(`${rbac}/v1`, "RoleBinding", ns, name, {}, binding));
    // RBAC is polled, and this spares the test the wait.
    await kube.merge(web, { metadata: { labels: { granted: name } } });
  }
  await grantTo("db");
  await servicesOf(kube, web).toMatchObject({
    db: { state: "not ready", consumerRules, missingConsumerPermissions: consumerRules },
  });
  await grantTo("web");
  expect((await settled(kube, web, "ready")).status.services.db).not.toHaveProperty("missingConsumerPermissions");
});

test("a parent that waits still updates its child, which may bring what it waits for", async ({ kube, ns }) => {
  const child = { image: IMAGE, ...NO_PODS };
  const env = variables({ HOST: "@{services.db.address}" });
  const services = { stack: { app: child }, db: { ref: "web-stack-db" } };
  const web = await kube.create(app(ns, "web", { ...NO_PODS, env, services }));
  await settled(kube, named("App", ns, "web-stack"));
  expect(await kube.get(named("Deployment", ns, "web"))).toBeUndefined();
  const db = { app: { ...child, ports: [5432] } };
  await kube.merge(web, { spec: { services: { stack: { app: { services: { db } } } } } });
  await settled(kube, web);
  expect(await envOf(kube, ns, "web")).toEqual(variables({ HOST: `web-stack-db.${ns}.svc.cluster.local` }));
});

test("a provider's messages stay in its namespace", async ({ kube, ns }) => {
  const [other] = await namespacesUnder(kube, ns, "other");
  const waiting = { image: IMAGE, envFrom: [{ secretRef: { name: "private" } }] };
  const alias = { type: "ExternalName", externalName: `private.${other}.svc.cluster.local` };
  await kube.create(service(other, "private", {}, alias));
  const waits = await kube.create(bundle(other, "waits", { services: { it: { app: waiting } } }));
  await kube.create(bundle(other, "broken", { services: { it: { ref: "private" } } }));
  await expect.poll(() => statusOf(kube, waits)).toMatchObject({ message: containing("secret/private") });

  const services = { a: { ref: `waits.${other}` }, b: { ref: `broken.${other}` }, c: { ref: `absent.${other}` } };
  const web = await kube.create(bundle(ns, "web", { services }));
  await servicesOf(kube, web).toMatchObject({
    a: { state: "updating", transitioningMessages: [`waits.${other} is not ready`] },
    b: { state: "error", errorMessages: [containing(`broken.${other} has an error`)] },
    c: { state: "pending", transitioningMessages: [containing(`absent.${other} does not exist`)] },
  });
  expect(JSON.stringify(await statusOf(kube, web))).not.toContain("private");
});

test("renaming a port that another App uses is warned of, and a tenant's plan shows what breaks", async ({
  kube,
  ns,
}) => {
  const tenant = await tenantWith(kube, ns, [may("*", "*")]);
  const db = (...ports) => app(ns, "db", { ports });
  const using = (name, field) =>
    app(ns, name, { env: variables({ DB: `@{services.store.${field}}` }), services: { store: { ref: "db" } } });
  const apps = [db("sql=5432", "admin=81"), using("web", "ports.sql"), using("other", "port")];
  await ok(tenant.apply(apps));
  for (const one of apps) await settled(kube, one, "ready");

  expect((await ok(tenant.apply(db("sql=5432"), "--dry-run=server"))).stderr).not.toContain("[in-use]");
  const renamed = db("postgres=5432", "admin=81");
  expect((await ok(tenant.apply(renamed, "--dry-run=server"))).stderr).toContain(
    'spec.ports: service/db loses its port "sql", which is used by app/web; keep the name',
  );
  const { stdout } = await ok(tenant.pratique(["plan", "-f", "-"], listOf(renamed)));
  expect(stdout).toMatch(/app\/web in \w+: error: .*the service has no port "sql"; it has "postgres"/);
  expect((await ok(tenant.pratique(["plan", "-f", "-"], listOf(apps[0])))).stdout).not.toContain("warning");
});
