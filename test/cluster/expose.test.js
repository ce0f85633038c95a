import { expect } from "vitest";
import { quotaOfNo, test } from "../support/fixtures.js";
import { marksOf, ok } from "../support/kube.js";
import { portsOf, service, workload } from "../support/objects.js";

const stored = (kube, ns) => kube.get(service(ns, "web"));

test.for(["Deployment", "StatefulSet", "DaemonSet"])(
  "a %s gets a Service, which becomes ready and goes on opting out",
  async (kind, { kube, ns }) => {
    const web = await kube.create(
      workload(ns, "web", { expose: "clusterip" }, { kind, replicas: 1, sidecar: { metrics: 9090 } }),
    );
    expect(marksOf(web).state).toBe("pending");
    await expect.poll(() => kube.marks(web)).toMatchObject({ state: "ready" });
    const made = await stored(kube, ns);
    expect(portsOf(made)).toEqual(["http=8080:8080/TCP", "metrics=9090:9090/TCP"]);
    expect(made.metadata).toMatchObject({
      labels: { "pratique.dev/owned-by": "web" },
      ownerReferences: [{ kind, uid: web.metadata.uid }],
    });
    expect(marksOf(await kube.annotate(web, { expose: null }))).toEqual({});
    await expect.poll(() => stored(kube, ns)).toBeUndefined();
  },
);

test("the type is switched in place, except to and from headless", async ({ kube, ns }) => {
  const switchTo = async (expose, spec) => {
    const { stderr } = await kube.apply(workload(ns, "web", { expose, "open-ports": "80" }));
    await expect.poll(async () => (await stored(kube, ns))?.spec).toMatchObject(spec);
    return { stderr, ...(await stored(kube, ns)).spec };
  };
  const { clusterIP } = await switchTo("ClusterIP", { type: "ClusterIP" });
  const { ports } = await switchTo("NodePort", { type: "NodePort", clusterIP });
  await switchTo("LoadBalancer", { type: "LoadBalancer", clusterIP, ports });
  expect((await switchTo("ClusterIP", { type: "ClusterIP", clusterIP })).ports[0].nodePort).toBeUndefined();
  expect((await switchTo("Headless", { clusterIP: "None" })).stderr).toContain("deleted and made again");
  expect((await switchTo("NodePort", { type: "NodePort" })).clusterIP).not.toBe("None");
});

test("a Service that is deleted or changed is restored, and it goes with its workload", async ({ kube, ns }) => {
  const web = await kube.create(workload(ns, "web", { expose: "ClusterIP" }));
  await expect.poll(() => stored(kube, ns)).toBeDefined();
  const first = await stored(kube, ns);
  await Promise.all([kube.annotate(web, { "open-ports": "443" }), kube.delete(first)]);
  await expect.poll(async () => portsOf(await stored(kube, ns))).toEqual(["443-tcp=443:443/TCP"]);
  expect((await stored(kube, ns)).metadata.uid).not.toBe(first.metadata.uid);

  await kube.merge(first, {
    spec: { type: "NodePort" },
    metadata: { annotations: { "pratique.dev/ports-from": null } },
  });
  await expect
    .poll(() => stored(kube, ns))
    .toMatchObject({
      spec: { type: "ClusterIP" },
      metadata: { annotations: { "pratique.dev/ports-from": "deployment/web" } },
    });
  await kube.delete(web);
  await expect.poll(() => stored(kube, ns)).toBeUndefined();
});

test("a foreign Service is taken over only as adopt allows", async ({ kube, ns }) => {
  const foreign = await kube.create(
    service(ns, "web", {}, { selector: { app: "web" }, ports: [{ port: 80, targetPort: 8080 }] }),
  );
  await expect(kube.create(workload(ns, "web", { expose: "ClusterIP" }))).rejects.toThrow(
    "service/web exists, and Pratique did not make it; annotate it with",
  );
  await expect(kube.create(workload(ns, "web", { expose: "ClusterIP", adopt: "identical" }))).rejects.toThrow(
    "service/web exists with other content",
  );
  const web = await kube.create(
    workload(ns, "web", { expose: "ClusterIP", adopt: "identical", "open-ports": "80:8080" }),
  );
  await expect.poll(() => kube.marks(web)).toMatchObject({ state: "not ready" });
  await kube.annotate(web, { "open-ports": "443" });
  await expect.poll(async () => portsOf(await stored(kube, ns))).toEqual(["443-tcp=443:443/TCP"]);
  expect((await stored(kube, ns)).spec.clusterIP).toBe(foreign.spec.clusterIP);

  await kube.annotate(web, { expose: null, adopt: null });
  await expect.poll(async () => (await stored(kube, ns)).metadata.ownerReferences).toBeUndefined();
  expect((await stored(kube, ns)).metadata.uid).toBe(foreign.metadata.uid);
});

test("a name that no Service can have is refused", async ({ kube, ns }) => {
  await expect(kube.create(workload(ns, "1.web", { expose: "ClusterIP" }))).rejects.toThrow(
    '"1.web" is no name for a Service',
  );
});

test("kubectl rollout restart and undo work, and the Service follows the undo", async ({ kube, ns }) => {
  const rollout = (verb) => ok(kube.kubectl(["rollout", verb, "-n", ns, "deployment/web"]));
  const version = (port) =>
    workload(ns, "web", { expose: "ClusterIP", stamp: "true" }, { replicas: 1, ports: { http: port } });
  const expectReadyOn = async (port) => {
    await rollout("status");
    await expect.poll(async () => portsOf(await stored(kube, ns))).toEqual([`http=${port}:${port}/TCP`]);
    await expect.poll(() => kube.marks(version(port))).toMatchObject({ state: "ready" });
    return kube.marks(version(port));
  };
  await kube.apply(version(80));
  const first = await expectReadyOn(80);
  await kube.apply(version(81));
  const second = await expectReadyOn(81);
  await rollout("undo");
  const undone = await expectReadyOn(80);
  expect(undone.hash).toBe(first.hash);
  expect(undone["stamped-at"] > second["stamped-at"]).toBe(true);
  await rollout("restart");
  expect((await expectReadyOn(80)).hash).not.toBe(first.hash);
});

test("a Service that its user has applied over outlasts expose", async ({ kube, ns }) => {
  const web = await kube.create(workload(ns, "web", { expose: "ClusterIP" }));
  await expect.poll(() => kube.marks(service(ns, "web"))).toMatchObject({ state: "not ready" });
  await kube.apply(service(ns, "web", { "ports-from": "deployment/web" }));
  await kube.annotate(web, { expose: null });
  await expect.poll(async () => (await stored(kube, ns)).metadata.labels).toBeUndefined();
  expect(portsOf(await stored(kube, ns))).toEqual(["http=8080:8080/TCP"]);
});

test("undoing to a revision from before expose keeps the Service, and removing expose warns", async ({ kube, ns }) => {
  const inNs = (...args) => ok(kube.kubectl([...args, "-n", ns]));
  const web = await kube.create(workload(ns, "web"));
  await inNs("rollout", "status", "deployment/web");
  await inNs("set", "image", "deployment/web", "app=registry.example/app:2");
  await inNs("rollout", "status", "deployment/web");
  await kube.annotate(web, { expose: "LoadBalancer" });
  await inNs("rollout", "undo", "deployment/web");
  expect(await kube.get(web)).toMatchObject({
    spec: web.spec,
    metadata: { annotations: { "pratique.dev/expose": "LoadBalancer" } },
  });
  await expect.poll(() => stored(kube, ns)).toBeDefined();
  expect((await ok(kube.pratique(["status", "deployment/web", "-n", ns]))).stdout).toContain("└─ service/web ");
  expect((await inNs("annotate", "deployment/web", "pratique.dev/expose-")).stderr).toContain(
    "service/web will be deleted",
  );
});

test("a client that names no field manager can change expose along with the image", async ({ kube, ns }) => {
  const web = await kube.create(workload(ns, "web"));
  await ok(kube.kubectl(["rollout", "status", "deployment/web", "-n", ns]));
  for (const [i, expose] of ["LoadBalancer", null].entries()) {
    const spec = { template: { spec: { containers: [{ name: "app", image: `registry.example/other:${i}` }] } } };
    const patch = { metadata: { annotations: { "pratique.dev/expose": expose } }, spec };
    expect(marksOf(await kube.merge(web, patch, { manager: "" }))?.expose).toBe(expose ?? undefined);
  }
});

test("a headless Service stays when the one to replace it would be refused", async ({ kube, ns }) => {
  await quotaOfNo(
    kube,
    "services.loadbalancers",
    service(ns, "sample", {}, { type: "LoadBalancer", ports: [{ port: 80 }] }),
  );
  const web = await kube.create(workload(ns, "web", { expose: "Headless" }));
  await expect.poll(() => stored(kube, ns)).toBeDefined();
  await kube.annotate(web, { expose: "LoadBalancer" });
  await expect
    .poll(() => kube.marks(web))
    .toMatchObject({ state: "error", message: expect.stringContaining("exceeded quota") });
  expect((await stored(kube, ns)).spec.clusterIP).toBe("None");
});
