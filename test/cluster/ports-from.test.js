import { expect } from "vitest";
import { test } from "../support/fixtures.js";
import { marksOf, ok } from "../support/kube.js";
import { portsOf, service, workload } from "../support/objects.js";

const FROM = { "ports-from": "deployment/web" };
const ports = async (kube, object) => portsOf(await kube.get(object));

test("a Service written with no ports comes back with those of its Deployment and sidecar", async ({ kube, ns }) => {
  const web = workload(ns, "web", { "open-ports": "auto" }, { sidecar: { metrics: 9090 } });
  web.spec.template.spec.initContainers.push({
    name: "migrate",
    image: "registry.example/app:1",
    ports: [{ containerPort: 7000 }],
  });
  const { stdout } = await kube.apply([web, service(ns, "web", FROM)], "-o", "json");
  const [deployment, filled] = JSON.parse(stdout).items;
  expect(portsOf(filled)).toEqual(["http=8080:8080/TCP", "metrics=9090:9090/TCP"]);
  expect(filled.spec.selector).toEqual({ app: "web" });
  expect(marksOf(filled)).toMatchObject({ state: "pending" });
  expect(JSON.parse(marksOf(deployment)["service-ports"])).toEqual(filled.spec.ports);
  expect(deployment.spec.template.spec.initContainers[0].restartPolicy).toBe("Always");
});

test("a Service that comes before its workload holds the placeholder, which comes back after the last port", async ({
  kube,
  ns,
}) => {
  const file = service(ns, "web", FROM);
  const { stderr } = await kube.apply(file);
  expect(stderr).toContain("Warning: pratique.dev/ports-from: deployment/web does not exist yet");
  expect(await ports(kube, file)).toEqual(["placeholder=65535:65535/TCP"]);
  await kube.apply(workload(ns, "web"));
  await expect.poll(() => ports(kube, file)).toEqual(["http=8080:8080/TCP"]);
  expect((await kube.get(file)).spec.selector).toEqual({ app: "web" });
  await kube.apply(workload(ns, "web", {}, { ports: {} }));
  await expect.poll(() => ports(kube, file)).toEqual(["placeholder=65535:65535/TCP"]);
});

test("the last good ports stay while the workload is gone", async ({ kube, ns }) => {
  const web = await kube.create(workload(ns, "web"));
  const file = await kube.create(service(ns, "web", FROM));
  await kube.delete(web);
  await expect
    .poll(() => kube.marks(file))
    .toMatchObject({ state: "pending", message: expect.stringContaining("does not exist") });
  expect(await ports(kube, file)).toEqual(["http=8080:8080/TCP"]);
});

test.for(["--server-side=false", "--server-side"])(
  "an author's port wins, is named once it has company, and can be given back (%s)",
  async (flag, { kube, ns }) => {
    await kube.create(workload(ns, "web", { "open-ports": "http=80:8080, dns=53:5353" }));
    const file = (...own) => service(ns, "web", FROM, { ports: own.length > 0 ? own : undefined });
    await kube.apply(file(), flag);
    await kube.apply(file({ port: 80, name: "own" }, { port: 53, protocol: "UDP" }), flag);
    expect(await ports(kube, file())).toEqual(["dns=53:5353/TCP", "own=80:80/TCP", "53-udp=53:53/UDP"]);
    await kube.apply(file(), flag);
    expect(await ports(kube, file())).toEqual(["dns=53:5353/TCP", "http=80:8080/TCP"]);
  },
);

test("a port that someone adds by hand stays, and one that is removed comes back", async ({ kube, ns }) => {
  const web = await kube.create(workload(ns, "web", {}, { ports: { http: 8080, admin: 9000 } }));
  const file = service(ns, "web", FROM);
  await kube.apply(file);
  const edit = [{ op: "replace", path: "/spec/ports/1", value: { name: "http2", port: 22 } }];
  await ok(kube.kubectl(["patch", "-n", ns, "service/web", "--type=json", "-p", JSON.stringify(edit)]));
  expect(await ports(kube, file)).toEqual(["http2=22:22/TCP", "http=8080:8080/TCP", "admin=9000:9000/TCP"]);
  await kube.annotate(web, { "open-ports": "http2=443" });
  await kube.apply(file);
  await expect.poll(() => ports(kube, file)).toEqual(["http2=22:22/TCP", "443-tcp=443:443/TCP"]);
});

test("an exported Service that is applied again still follows its workload", async ({ kube, ns }) => {
  const web = await kube.create(workload(ns, "web"));
  const file = service(ns, "web", FROM);
  await kube.apply(file);
  const { metadata, spec } = await kube.get(file);
  await kube.apply({ ...file, spec, metadata: { ...file.metadata, annotations: metadata.annotations } });
  await kube.annotate(web, { "open-ports": "443" });
  await expect.poll(() => ports(kube, file)).toEqual(["443-tcp=443:443/TCP"]);
});

test("opting out removes the ports, the selector, the records and the conditions that Pratique added", async ({
  kube,
  ns,
}) => {
  await kube.create(workload(ns, "web"));
  const own = { ports: [{ name: "own", port: 22 }] };
  const file = service(ns, "web", FROM, own);
  await kube.apply(file);
  await expect.poll(() => kube.marks(file)).toMatchObject({ state: "not ready" });
  expect((await kube.apply(service(ns, "web", {}, own))).stderr).toContain(
    "spec.selector: it was Pratique's and is removed",
  );
  const stored = await kube.get(file);
  expect([portsOf(stored), stored.spec.selector, marksOf(stored)]).toEqual([["own=22:22/TCP"], undefined, {}]);
  await expect.poll(async () => (await kube.get(file)).status.conditions).toBeUndefined();
});

test("a Service that would have no ports left keeps them as its own on opting out", async ({ kube, ns }) => {
  await kube.create(workload(ns, "web"));
  const stored = await kube.annotate(await kube.create(service(ns, "web", FROM)), { "ports-from": null });
  expect([portsOf(stored), stored.spec.selector, marksOf(stored)]).toEqual([
    ["http=8080:8080/TCP"],
    { app: "web" },
    {},
  ]);
});

test("a filled selector follows ports-from to another workload", async ({ kube, ns }) => {
  await kube.create(workload(ns, "web"));
  await kube.create(workload(ns, "db", {}, { kind: "StatefulSet", ports: { sql: 5432 } }));
  const stored = await kube.annotate(await kube.create(service(ns, "web", FROM)), { "ports-from": "STS/db" });
  expect([portsOf(stored), stored.spec.selector]).toEqual([["sql=5432:5432/TCP"], { app: "db" }]);
});

test("publishing auto outside the cluster warns, and lists the ports", async ({ kube, ns }) => {
  await kube.create(workload(ns, "web", {}, { sidecar: { metrics: 9090 } }));
  const { stderr } = await kube.apply(service(ns, "web", FROM, { type: "LoadBalancer" }), "--dry-run=server");
  expect(stderr).toContain("publishes 8080/tcp, 9090/tcp outside the cluster");
});

test.for(["apply", "apply --server-side", "replace"])(
  "on opting out by %s, what the author writes stays even if it equals Pratique's",
  async (verb, { kube, ns }) => {
    await kube.create(workload(ns, "web", {}, { ports: { http: 8080, admin: 9000 } }));
    const write = (command, file) => ok(kube.kubectl([...command.split(" "), "-f", "-"], JSON.stringify(file)));
    await write(verb === "replace" ? "create" : verb, service(ns, "web", FROM));
    // `kubectl replace` does not try again if the controller writes between its read and its write.
    await expect.poll(() => kube.marks(service(ns, "web"))).toMatchObject({ state: "not ready" });
    const own = {
      selector: { app: "web" },
      ports: [
        { name: "own", port: 80 },
        { name: "http", port: 8080 },
      ],
    };
    await write(verb, service(ns, "web", {}, own));
    const stored = await kube.get(service(ns, "web"));
    expect([portsOf(stored).sort(), stored.spec.selector]).toEqual([
      ["http=8080:8080/TCP", "own=80:80/TCP"],
      own.selector,
    ]);
  },
);

test("an application protocol comes from the workload's list, and not with a port that the author takes over", async ({
  kube,
  ns,
}) => {
  const web = await kube.create(workload(ns, "web", { "open-ports": "80:8080/h2c, 443/https" }));
  const spoken = async () => (await kube.get(service(ns, "web"))).spec.ports.map((port) => port.appProtocol);
  await kube.apply(service(ns, "web", FROM), "--server-side");
  expect(await spoken()).toEqual(["kubernetes.io/h2c", "https"]);
  await kube.apply(service(ns, "web", FROM, { ports: [{ port: 443 }] }), "--server-side");
  expect(await spoken()).toEqual(["kubernetes.io/h2c", undefined]);
  await kube.annotate(web, { "open-ports": "80:8080" });
  await expect.poll(spoken).toEqual([undefined, undefined]);
});

test("only-ports takes some of the ports, and waits for one that the workload lacks", async ({ kube, ns }) => {
  const web = await kube.create(workload(ns, "web", {}, { ports: { http: 8080, admin: 9000 } }));
  const file = service(ns, "web", { ...FROM, "only-ports": "http, 9090" }, { type: "LoadBalancer" });
  const lacks = 'deployment/web has no port "9090" (it has http=8080/tcp, admin=9000/tcp)';
  expect((await kube.apply(file)).stderr.trim()).toBe(`Warning: pratique.dev/only-ports: ${lacks} [unknown-port]`);
  expect(await ports(kube, file)).toEqual(["http=8080:8080/TCP"]);
  await expect
    .poll(() => kube.marks(file))
    .toMatchObject({ state: "not ready", message: expect.stringContaining(lacks) });
  await kube.annotate(web, { "open-ports": "auto, metrics=9090" });
  await expect.poll(() => ports(kube, file)).toEqual(["http=8080:8080/TCP", "metrics=9090:9090/TCP"]);
  await kube.delete(web);
  expect(portsOf(await kube.annotate(file, { "only-ports": "metrics" }))).toEqual(["metrics=9090:9090/TCP"]);
});

test("only-ports does not go with expose, nor without ports-from", async ({ kube, ns }) => {
  const only = { "only-ports": "http" };
  await expect(kube.create(service(ns, "web", only, { ports: [{ port: 80 }] }))).rejects.toThrow(
    "name the workload in pratique.dev/ports-from",
  );
  const file = await kube.create(service(ns, "web", { ...FROM, ...only }));
  const web = workload(ns, "web", { expose: "ClusterIP", adopt: "always" });
  await expect(kube.create(web)).rejects.toThrow("service/web has pratique.dev/only-ports");
  await kube.annotate(file, { "only-ports": null });
  await kube.create(web);
  await expect.poll(() => kube.marks(file)).toHaveProperty("adopted");
  await expect(kube.annotate(file, only)).rejects.toThrow("set pratique.dev/open-ports on deployment/web");
});

test("an author's duplicate port is left for Kubernetes to refuse", async ({ kube, ns }) => {
  const twins = [
    { name: "a", port: 53 },
    { name: "b", port: 53 },
  ];
  await expect(kube.create(service(ns, "web", FROM, { ports: twins }))).rejects.toThrow("Duplicate value");
});
