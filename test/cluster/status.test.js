import { expect } from "vitest";
import { may, namespacesUnder, test, userWith } from "../support/fixtures.js";
import { marksOf, ok } from "../support/kube.js";
import { at, configMap, manifest, service, workload } from "../support/objects.js";

const alias = (ns, name, externalName) => service(ns, name, {}, { type: "ExternalName", externalName });

const slice = (ns, name, ready) => ({
  ...manifest(
    "discovery.k8s.io/v1",
    "EndpointSlice",
    ns,
    name,
    {},
    { metadata: { labels: { "kubernetes.io/service-name": name } } },
  ),
  addressType: "IPv4",
  endpoints: [{ addresses: ["192.0.2.1"], conditions: { ready } }],
});

test("kubectl wait returns when an endpoint is ready, and a workload that needs the Service follows unprompted", async ({
  kube,
  ns,
}) => {
  const client = workload(ns, "client", { needs: "web" });
  expect((await kube.apply(client)).stderr).toContain(
    "Warning: pratique.dev/needs: this workload needs web, which is not ready: no such Service",
  );
  expect(await kube.marks(client)).toMatchObject({ state: "pending", message: "needs web: no such Service" });

  await kube.apply([workload(ns, "web"), service(ns, "web", { "ports-from": "deployment/web" })]);
  await expect
    .poll(() => kube.marks(client))
    .toMatchObject({ state: "not ready", message: "needs web: no ready endpoint" });
  const conditions = async () =>
    (await kube.get(service(ns, "web"))).status.conditions?.map(({ type, status }) => `${type}=${status}`);
  await expect.poll(conditions).toEqual(["Ready=False"]);

  const waiting = kube.kubectl(["wait", "-n", ns, "--for=condition=Ready", "service/web", "--timeout=60s"]);
  await ok(kube.kubectl(["scale", "-n", ns, "deployment/web", "--replicas=1"]));
  expect(await waiting).toMatchObject({ code: 0 });
  expect(await conditions()).toEqual(["Ready=True"]);
  await expect.poll(() => kube.marks(client)).toMatchObject({ state: "ready" });
  await expect
    .poll(() => kube.events(client))
    .toEqual(expect.arrayContaining(["NotReady: needs web: no ready endpoint", "Ready: needs web: ready"]));
  expect((await kube.get(client)).metadata.generation).toBe(1);
});

test("a state is pending when new, updating when changed, and otherwise untouched", async ({ kube, ns }) => {
  const web = await kube.create(workload(ns, "web", { "open-ports": "80" }));
  expect(marksOf(web).state).toBe("pending");
  await expect.poll(() => kube.marks(web)).toMatchObject({ state: "ready", message: "1 port computed" });
  expect(marksOf(await kube.annotate(web, { state: "error" })).state).toBe("ready");
  expect(marksOf(await kube.annotate(web, { "open-ports": "80, 81" })).state).toBe("updating");
  await expect.poll(() => kube.marks(web)).toMatchObject({ state: "ready", message: "2 ports computed" });
});

test("ExternalNames are followed across namespaces, and one that leaves the cluster is ready", async ({ kube, ns }) => {
  const [shared] = await namespacesUnder(kube, ns, "shared");
  await kube.create(alias(ns, "db", `pg.${shared}.svc.cluster.local.`));
  await kube.create(alias(ns, "mail", "smtp.example.com"));
  const web = await kube.create(workload(ns, "web", { needs: `db,\nMail.${ns},` }));
  expect(marksOf(web)).toMatchObject({
    state: "pending",
    message: `needs db: no such Service (db.${ns} -> pg.${shared}); needs mail.${ns}: ready`,
  });
  await kube.create(service(shared, "pg", {}, { ports: [{ port: 5432 }] }));
  await kube.create(slice(shared, "pg", true));
  await expect.poll(() => kube.marks(web)).toMatchObject({ state: "ready" });
});

test("a cycle of three Services is an error that prints its path, for that need alone", async ({ kube, ns }) => {
  for (const [from, to] of ["ab", "bc", "ca"]) await kube.create(alias(ns, from, `${to}.${ns}.svc.cluster.local`));
  await kube.create(alias(ns, "mail", "smtp.example.com"));
  const web = workload(ns, "web", { needs: "mail a" });
  const cycle = `ExternalNames form a cycle: ${[..."abca"].map((name) => `${name}.${ns}`).join(" -> ")}`;
  expect((await kube.apply(web)).stderr).toContain(cycle);
  expect(await kube.marks(web)).toMatchObject({ state: "error", message: `needs a: ${cycle}; needs mail: ready` });
  await kube.merge(alias(ns, "c"), { spec: { externalName: "db.example.com" } });
  await expect.poll(() => kube.marks(web)).toMatchObject({ state: "ready" });
});

test("a flapping dependency does not become a storm of writes, and the last state is right", async ({ kube, ns }) => {
  await kube.create(service(ns, "db", {}, { ports: [{ port: 5432 }] }));
  const endpoints = await kube.create(slice(ns, "db", false));
  const web = await kube.create(workload(ns, "web", { needs: "db" }));
  const began = Date.now();
  const versions = new Set();
  for (let flip = 1; flip <= 61; flip++) {
    await kube.merge(endpoints, { endpoints: slice(ns, "db", flip % 2 === 1).endpoints });
    versions.add(
      (await kube.get(web)).metadata.managedFields.find(({ manager }) => manager === "pratique") &&
        (await kube.get(web)).metadata.resourceVersion,
    );
  }
  await expect.poll(() => kube.marks(web)).toMatchObject({ state: "ready" });
  // Five at once and then one every five seconds, after as many again from the Deployment's own controller.
  expect(versions.size).toBeLessThanOrEqual(12 + (Date.now() - began) / 5000);
});

test("pratique status draws a tree, worst first, with no colour off a terminal", async ({ kube, ns }) => {
  const [a, b] = await namespacesUnder(kube, ns, "a", "b");
  await kube.create(configMap(b, "settings"));
  const source = await kube.create(configMap(ns, "settings", { "replicate-to": `${ns}-*` }));
  const web = await kube.create(workload(ns, "web", { expose: "ClusterIP" }, { replicas: 1 }));
  await kube.create(workload(ns, "client", { needs: "web, db" }));
  await expect.poll(() => kube.marks(source)).toMatchObject({ state: "error" });
  await expect.poll(() => kube.marks(web)).toMatchObject({ state: "ready" });

  const lines = async (...flags) =>
    (await ok(kube.pratique(["status", ...flags]))).stdout.replace(/(\w) {2,}/g, "$1  ").split("\n");
  await expect
    .poll(() => lines("-n", ns))
    .toEqual([
      ns,
      `├─ configmap/settings  error  1 of 2 in sync; local/${b}: an object that Pratique did not write is in the way; for what to do, run: pratique explain configmap/settings -n ${ns}`,
      `│  ├─ local/${b}  error  an object that Pratique did not write is in the way`,
      `│  └─ local/${a}  ready  in sync`,
      "├─ deployment/client  pending  needs db: no such Service; needs web: ready",
      "│  ├─ needs db  pending  no such Service",
      "│  └─ needs web  ready  has a ready endpoint",
      "└─ deployment/web  ready  service/web: 1 port from deployment/web; has a ready endpoint",
      "   └─ service/web  ready  1 port from deployment/web; has a ready endpoint",
      "",
    ]);
  expect(await lines("-n", a)).toEqual([a, `└─ configmap/settings  replica  of local/${ns}/settings`, ""]);
  const { items } = JSON.parse((await lines("-A", "-o", "json")).join("\n"));
  expect(items.filter((item) => item.namespace?.startsWith(ns)).map(({ name, state }) => `${name} ${state}`)).toEqual([
    "configmap/settings error",
    "deployment/client pending",
    "deployment/web ready",
  ]);
  expect(await kube.get(at(source, a))).toBeDefined();
});

test("a tenant sees their own namespace's status, and is told what they may not list", async ({ kube, ns }) => {
  await userWith(kube, ns, `${ns}-tenant`, [may("", "configmaps")]);
  await kube.create(configMap(ns, "settings", { "replicate-to": `${ns}-a` }));
  const asTenant = await kube.kubeconfigAs(`${ns}-tenant`);
  await expect
    .poll(() => kube.pratique(["status", "-n", ns, "--kubeconfig", asTenant]))
    .toMatchObject({
      code: 0,
      stdout: expect.stringContaining("not ready  0 of 1 in sync"),
      stderr: expect.stringContaining("warning: cannot list secrets"),
    });
  const { stdout } = await ok(kube.pratique(["explain", "cm/settings", "-n", ns, "--kubeconfig", asTenant]));
  expect(stdout).toMatch(
    /is not ready: 0 of 1 in sync.*\nTo look at each target, this needs to read Pratique's Secrets/,
  );
});

test("status warns where Pratique is not installed, and only there", async ({ kube, ns }) => {
  const said = async (context) => (await kube.pratique(["status", "-n", ns, "--context", context])).stderr;
  expect(await said("edge-1")).toContain("Pratique is not installed in this cluster");
  expect(await said("local")).not.toContain("not installed");
});
