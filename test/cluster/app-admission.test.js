import { join } from "node:path";
import { expect } from "vitest";
import { dryRun as tryOut } from "../../dist/kube/dry-run.js";
import { app, bundle, containing, IMAGE, named, refusalOf, settled, statusOf } from "../support/apps.js";
import { may, namespacesUnder, quotaOfNo, test, userWith } from "../support/fixtures.js";
import { connect, ok, refOf } from "../support/kube.js";
import { service } from "../support/objects.js";

const dryRun = (kube, object) => refusalOf(kube.create(object, { dryRun: true }));

async function warningsOn(kube, object, change = { do: "create", object }) {
  const warnings = [];
  const onWarnings = (headers) => warnings.push(...headers.map((header) => JSON.parse(header.slice("299 - ".length))));
  await kube.client.write({ ref: refOf(object), manager: "test", ...change }, { onWarnings });
  return warnings;
}

test("kubectl names the App's field for a bad schedule and a bad quantity", async ({ kube, ns }) => {
  const schedule = await kube.tryApply(app(ns, "web", { cronJobs: [{ name: "report", schedule: "61 3 * * *" }] }));
  expect(schedule.stderr).toMatch(/spec\.cronJobs\[0\]\.schedule: cronjob\/web-report would be refused: .*61/);
  const quantity = await kube.tryApply(app(ns, "web", { resources: { limits: { memory: "1GB" } } }));
  expect(quantity.stderr).toContain('spec.resources.limits.memory: "1GB" is not a quantity');
  expect(await kube.get(named("App", ns, "web"))).toBeUndefined();
});

test("whatever the API server would refuse in any object is refused at once, on the App's fields", async ({
  kube,
  ns,
}) => {
  const refusal = await dryRun(
    kube,
    app(ns, "web", {
      ports: ["80"],
      resources: { requests: { cpu: 2 }, limits: { cpu: 1 } },
      sidecars: [{ name: "proxy", image: IMAGE, readinessProbe: { httpGet: { port: 99999 } } }],
      volumes: [{ name: "data", path: "/data", size: "1Gi", accessModes: ["Sometimes"] }],
      routes: [{ host: "not a host" }],
      services: { cache: { app: { image: IMAGE, livenessProbe: { httpGett: {} } } } },
      patches: [{ kind: "Service", patch: [{ op: "add", path: "/spec/sessionAffinity", value: "Sticky" }] }],
    }),
  );
  expect(refusal).toEqual({
    "spec.resources.requests": containing("must be less than or equal to cpu limit"),
    "spec.sidecars[0].readinessProbe.httpGet.port": containing("between 1 and 65535"),
    "spec.volumes[0].accessModes": containing("persistentvolumeclaim/web-data would be refused"),
    "spec.routes[0].host": containing("not a host"),
    "spec.services.cache.app.livenessProbe.httpGett": containing("field not declared"),
    "spec.patches[0].patch[0]": containing("spec.sessionAffinity: Unsupported value"),
  });
});

test("a quota that an object would exceed refuses the App", async ({ kube, ns }) => {
  await quotaOfNo(kube, "services", service(ns, "sample", {}, { ports: [{ port: 80 }] }));
  await expect
    .poll(() => dryRun(kube, app(ns, "web", { ports: ["80"] })))
    .toEqual({ "spec.ports": containing("exceeded quota: none") });
});

test("someone else's object in the way, and a patch that does not apply, refuse the App", async ({ kube, ns }) => {
  await kube.create(service(ns, "web", {}, { ports: [{ port: 80 }] }));
  const patches = [{ kind: "Deployment", patch: [{ op: "remove", path: "/spec/paused" }] }];
  expect(await dryRun(kube, app(ns, "web", { ports: ["80"], patches }))).toEqual({
    "spec.ports": containing("service/web exists, and Pratique did not make it"),
    "spec.patches[0].patch[0]": containing('remove "/spec/paused" does not apply to deployment/web'),
  });
});

test("the App that would close a cycle of references is refused", async ({ kube, ns }) => {
  await kube.create(bundle(ns, "a", { services: { next: { ref: "b" } } }));
  expect(await dryRun(kube, bundle(ns, "b", { services: { next: { ref: "a" } } }))).toEqual({
    "spec.services.next": containing(`cycle: a.${ns} -> b.${ns} -> a.${ns}`),
  });
  const [other] = await namespacesUnder(kube, ns, "other");
  await kube.create(bundle(other, "far", { services: { next: { ref: `a.${ns}` } } }));
  expect(await dryRun(kube, bundle(ns, "b", { services: { next: { ref: `far.${other}` } } }))).toEqual({
    "spec.services.next": containing(`cycle by way of far.${other};`),
  });
});

test("what is missing, and what the API server warns of, are warnings", async ({ kube, ns }) => {
  await kube.merge(named("Namespace", undefined, ns), {
    metadata: { labels: { "pod-security.kubernetes.io/warn": "baseline" } },
  });
  const spec = {
    securityContext: { privileged: true },
    files: [{ path: "/etc/app.toml", configMap: "settings" }],
    services: { db: { ref: "postgres" } },
  };
  const object = app(ns, "web", spec);
  await expect
    .poll(() => warningsOn(kube, object, { do: "create", object, dryRun: true }))
    .toContainEqual(containing("PodSecurity"));
  expect(await warningsOn(kube, object)).toEqual([
    "spec.files[0]: configmap/settings does not exist [missing-object]",
    `spec.services.db: not ready: there is no Service or App postgres.${ns} [not-ready]`,
    containing('spec: deployment/web: would violate PodSecurity "baseline:latest"'),
  ]);
});

test("a server dry run sums up the plan, and changes nothing", async ({ kube, ns }) => {
  const web = app(ns, "web", { cronJobs: [{ name: "report", schedule: "@daily" }], scale: { min: 0 } });
  await kube.create(web);
  await settled(kube, web);
  const { stderr } = await kube.kubectl([
    "patch",
    "app",
    "web",
    "-n",
    ns,
    "--dry-run=server",
    "--type=merge",
    "-p",
    '{"spec":{"cronJobs":null,"ports":[80]}}',
  ]);
  expect(stderr.trim().split("\n")).toEqual([
    "Warning: would create service/web",
    "Warning: would update deployment/web",
    "Warning: would delete cronjob/web-report",
    "Warning: would leave unchanged serviceaccount/web",
  ]);
  expect(await kube.get(named("Service", ns, "web"))).toBeUndefined();
});

/** Writes as a user with these rights besides those on Apps, and gives the refusal's message or "accepted". */
async function writerWith(kube, ns, name, rules) {
  await userWith(kube, ns, name, [may("pratique.dev", "apps"), ...rules]);
  const { client } = await connect(await kube.kubeconfigAs(name));
  const write = (object, patch) =>
    client
      .write({ ref: refOf(object), dryRun: true, ...(patch ? { do: "merge", patch } : { do: "create", object }) })
      .then(
        () => "accepted",
        ({ code, message }) => `${code} ${message}`,
      );
  await expect.poll(() => write(bundle(ns, "probe", { provides: {} }))).toBe("accepted");
  return write;
}

test("a user who may not create Deployments cannot get one through an App, or through its child", async ({
  kube,
  ns,
}) => {
  const write = await writerWith(kube, ns, `ann-${ns}`, [may("", "serviceaccounts")]);
  const lack = /^403 [^]*takes "create" on deployments\.apps in namespace/;
  expect(await write(app(ns, "web"))).toMatch(lack);
  const grandchild = { services: { b: { app: { image: IMAGE } } } };
  expect(await write(bundle(ns, "web", { services: { a: { app: grandchild } } }))).toMatch(lack);

  const empty = await kube.create(bundle(ns, "empty", { provides: {} }));
  expect(await write(empty, { spec: { image: IMAGE } })).toMatch(lack);
});

test("an edit takes the rights for what it changes, and no others", async ({ kube, ns }) => {
  const web = await kube.create(
    app(ns, "web", { ports: ["80"], scale: { min: 0 }, cronJobs: [{ name: "j", schedule: "@daily", image: IMAGE }] }),
  );
  await settled(kube, web);
  const write = await writerWith(kube, ns, `bob-${ns}`, [may("apps", "deployments", ["patch"])]);
  expect(await write(web, { spec: { image: "registry.example/app:2" } })).toBe("accepted");
  expect(await write(web, { metadata: { labels: { team: "a" } } })).toBe("accepted");
  expect(await write(web, { spec: { expose: "LoadBalancer" } })).toContain('takes "patch" on services "web"');
  expect(await write(web, { spec: { cronJobs: null } })).toContain('takes "delete" on cronjobs.batch "web-j"');
  const patches = [{ kind: "Service", patch: [{ op: "add", path: "/spec/externalIPs", value: ["192.0.2.1"] }] }];
  expect(await write(web, { spec: { patches } })).toContain('takes "patch" on services "web"');
});

test("changing what other Apps' pods are given takes the right to change workloads", async ({ kube, ns }) => {
  const services = { main: { address: "db.example.com", ports: [5432] } };
  const proxy = await kube.create(bundle(ns, "proxy", { services }));
  const child = { provides: { data: { name: "shop" } } };
  const db = await kube.create(app(ns, "db", { scale: { min: 0 }, ...child, services: { part: { app: child } } }));
  await Promise.all([settled(kube, proxy), settled(kube, db)]);
  const provides = { data: { name: "--debug" } };
  const attempts = (write) =>
    Promise.all([
      write(db, { spec: { provides } }),
      write(db, { spec: { provides: { secrets: ["root"] } } }),
      write(db, { spec: { services: { part: { app: { provides } } } } }),
      write(proxy, { spec: { services: { main: { address: "elsewhere.example.com" } } } }),
      write(proxy, { spec: { services: { main: { ports: [1] } } } }),
      write(proxy, { spec: { links: { main: "db" } } }),
      write(bundle(ns, "awaited", { provides })),
    ]);
  const write = await writerWith(kube, ns, `eve-${ns}`, []);
  const lack = /^403 .*other Apps' pods are given takes "patch" on deployments\.apps[^]*"patch" on cronjobs\.batch/;
  expect(await attempts(write)).toEqual(Array(7).fill(expect.stringMatching(lack)));
  const consumer = { services: { part: { app: null, address: "example.com" } } };
  expect(await write(db, { spec: consumer })).toContain('takes "patch" on deployments.apps "db"');
  expect(await write(proxy, { metadata: { labels: { team: "a" } } })).toBe("accepted");

  const rights = [may("apps", "deployments", ["patch"]), may("batch", "cronjobs", ["patch"])];
  expect(await attempts(await writerWith(kube, ns, `fay-${ns}`, rights))).toEqual(Array(7).fill("accepted"));
});

test("adopting takes the rights to change and delete, even of what is not there yet", async ({ kube, ns }) => {
  const write = await writerWith(kube, ns, `cy-${ns}`, [
    may("", "serviceaccounts"),
    may("apps", "deployments", ["create"]),
  ]);
  expect(await write(app(ns, "web"))).toBe("accepted");
  expect(await write(app(ns, "web", {}, { adopt: "always" }))).toMatch(
    /"patch" on deployments[^]*"delete" on deployments/,
  );
});

test("a writer without the rights learns nothing of Secrets", async ({ kube, ns }) => {
  const as = await userWith(kube, ns, `di-${ns}`, [may("pratique.dev", "apps")]);
  const probe = async () =>
    (await kube.tryApply(app(ns, "web", { envFrom: [{ secretRef: { name: "guess" } }] }), as)).stderr;
  await expect.poll(probe).toContain("kubectl create role create-deployments.apps");
  expect(await probe()).not.toContain("secret/guess");
});

test("an App in a namespace that admission does not see makes nothing", async ({ kube, ns }) => {
  const web = await kube.create(app("kube-system", ns));
  await expect
    .poll(() => statusOf(kube, web))
    .toMatchObject({ state: "error", message: containing("no App runs there") });
  expect(await kube.get(named("ServiceAccount", "kube-system", ns))).toBeUndefined();
  await kube.delete(web);
});

test("kubectl explains an App's fields", async ({ kube }) => {
  await expect
    .poll(async () => (await kube.kubectl(["explain", "app.spec.scale.max"])).output)
    .toContain("it makes an autoscaler");
});

test("an object is not tried once the deadline has passed", async ({ kube, ns }) => {
  const object = service(ns, "web", {}, { ports: [{ port: 0 }] });
  const by = (ms) => tryOut(kube.client, { do: "apply", ref: refOf(object), object }, performance.now() + ms);
  expect((await by(30_000)).faults).toContainEqual(expect.objectContaining({ field: "spec.ports[0].port" }));
  expect(await by(0)).toEqual({ why: "there was no time left to ask" });
});

test("the examples pass pratique check and the API server, and check names a bad App's field", async ({ kube, ns }) => {
  const examples = join(import.meta.dirname, "../../examples/apps");
  await ok(kube.pratique(["check", "-f", examples]));
  const { stdout } = await ok(kube.kubectl(["apply", "-f", examples, "-n", ns, "--dry-run=server"]));
  expect(stdout).toContain("app.pratique.dev/shop created");
  const bad = JSON.stringify(app(ns, "web", { scale: { min: 2, max: 1 } }));
  expect(await kube.pratique(["check", "-f", "-"], bad)).toMatchObject({
    code: 1,
    stdout: containing("spec.scale.max"),
  });
});
