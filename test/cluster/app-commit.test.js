import { expect } from "vitest";
import {
  app,
  containing,
  IMAGE,
  inventoryOf,
  named,
  podOf,
  refusalOf,
  settled,
  statusOf,
  unadmitted,
} from "../support/apps.js";
import { eventually } from "../support/clusters.js";
import { quotaOfNo, test } from "../support/fixtures.js";
import { ok } from "../support/kube.js";
import { configMap, manifest, portsOf, secret, service, workload } from "../support/objects.js";

const NO_PODS = { scale: { min: 0 } };
const JOB = { name: "report", schedule: "@yearly" };

test("a full App becomes its objects and gets ready, and deleting it leaves only its claim", async ({ kube, ns }) => {
  await kube.create(configMap(ns, "shop", {}, { "a.toml": "a", "b.toml": "b" }));
  const shop = app(ns, "shop", {
    ports: ["http=80:8080"],
    readinessProbe: { httpGet: { port: "http" } },
    files: [
      { path: "/etc/a.toml", configMap: "shop" },
      { path: "/etc/b", configMap: "shop", key: "b.toml" },
    ],
    sidecars: [{ name: "metrics", image: IMAGE, ports: [9090] }],
    volumes: [{ name: "data", path: "/data", size: "1Gi" }],
    scale: { min: 1, max: 3 },
    routes: [{ host: "shop.example.com", port: "http", tls: { secretName: "wildcard" } }],
    cronJobs: [JOB],
    services: { cache: { app: { image: IMAGE, ports: ["6379"] } } },
  });
  await kube.apply(shop);
  await ok(kube.kubectl(["wait", "--for=condition=Ready", "app/shop", "-n", ns, "--timeout=90s"]));
  const { status } = await kube.get(shop);
  const objects = [
    ...["ServiceAccount", "Deployment", "Service", "HorizontalPodAutoscaler", "Ingress"].map((kind) =>
      named(kind, ns, "shop"),
    ),
    named("CronJob", ns, "shop-report"),
    named("App", ns, "shop-cache"),
    named("Deployment", ns, "shop-cache"),
  ];
  const claim = named("PersistentVolumeClaim", ns, "shop-data");
  expect(Object.values(inventoryOf(status))).toEqual(Array(8).fill("created"));
  expect(status.usedResources).toEqual([
    { kind: "configmaps", name: "shop", state: "found" },
    { kind: "secrets", name: "wildcard", state: "missing" },
  ]);

  const [, deployment, shopService, , , cronJob] = await Promise.all(objects.map(kube.get));
  expect(portsOf(shopService)).toEqual(["http=80:8080/TCP", "9090-tcp=9090:9090/TCP"]);
  expect(podOf(deployment).volumes.map(({ name }) => name)).toEqual(["file-0", "file-1", "volume-0"]);
  const jobPod = cronJob.spec.jobTemplate.spec.template;
  expect(jobPod.metadata.labels).not.toMatchObject(shopService.spec.selector);
  expect(Object.keys(jobPod.spec.containers[0])).not.toEqual(expect.arrayContaining(["readinessProbe"]));
  expect((await kube.kubectl(["get", "app", "shop", "-n", ns])).stdout).toMatch(
    /STATE +PODS +AGE +MESSAGE\nshop +ready +1\/1 /,
  );

  await kube.delete(shop);
  await expect
    .poll(async () => (await Promise.all(objects.map(kube.get))).filter(Boolean), { timeout: 90_000 })
    .toEqual([]);
  expect((await kube.get(claim)).metadata.deletionTimestamp).toBeUndefined();
});

test("an edit leaves each object updated, unchanged or deleted, and never prunes a claim", async ({ kube, ns }) => {
  const volumes = [{ name: "data", path: "/data", size: "1Gi" }];
  const web = await kube.create(app(ns, "web", { ...NO_PODS, volumes, cronJobs: [JOB] }));
  await settled(kube, web);
  await kube.merge(web, { spec: { cronJobs: null, volumes: null, ports: ["80"] } });
  expect(inventoryOf((await settled(kube, web)).status)).toEqual({
    "cronjobs/web-report": "deleted",
    "deployments/web": "updated",
    "serviceaccounts/web": "unchanged",
    "services/web": "created",
  });
  expect(await kube.get(named("CronJob", ns, "web-report"))).toBeUndefined();
  expect((await kube.get(named("PersistentVolumeClaim", ns, "web-data"))).metadata.deletionTimestamp).toBeUndefined();
});

test("what is deleted or edited comes back, and what others added stays", async ({ kube, ns }) => {
  const web = await kube.create(app(ns, "web", { ...NO_PODS, ports: ["80"] }));
  await settled(kube, web);
  const deployment = named("Deployment", ns, "web");
  await kube.delete(named("Service", ns, "web"));
  await ok(kube.kubectl(["set", "image", "deployment/web", "web=other:1", "-n", ns]));
  await kube.merge(deployment, { metadata: { labels: { team: "a" } } });
  await expect.poll(async () => podOf(await kube.get(deployment)).containers[0].image).toBe(IMAGE);
  await expect.poll(() => kube.get(named("Service", ns, "web"))).toBeDefined();
  expect((await kube.get(deployment)).metadata.labels.team).toBe("a");
});

const scaleTo = (kube, ns, replicas) =>
  ok(kube.kubectl(["scale", "deployment/web", "-n", ns, `--replicas=${replicas}`]));

test("an autoscaler's replicas and a rollout restart both survive the next commit", async ({ kube, ns }) => {
  const web = await kube.create(app(ns, "web", { scale: { min: 2 } }));
  const deployment = named("Deployment", ns, "web");
  await settled(kube, web);
  await kube.merge(web, { spec: { scale: { min: 1, max: 5 } } });
  await settled(kube, web);
  expect((await kube.get(deployment)).spec.replicas).toBe(2);

  await scaleTo(kube, ns, 4);
  await ok(kube.kubectl(["rollout", "restart", "deployment/web", "-n", ns]));
  await kube.merge(web, { spec: { args: ["again"] } });
  await settled(kube, web);
  const { replicas, template } = (await kube.get(deployment)).spec;
  expect([replicas, template.spec.containers[0].args]).toEqual([4, ["again"]]);
  expect(template.metadata.annotations).toHaveProperty(["kubectl.kubernetes.io/restartedAt"]);
});

test("a fixed number of pods is restored, unless someone else's autoscaler changed it", async ({ kube, ns }) => {
  const web = await kube.create(app(ns, "web", { scale: { min: 1 } }));
  const replicas = async () => (await kube.get(named("Deployment", ns, "web"))).spec.replicas;
  await settled(kube, web);
  await scaleTo(kube, ns, 0);
  await expect.poll(replicas).toBe(1);

  const spec = { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" }, maxReplicas: 5 };
  await kube.create(manifest("autoscaling/v2", "HorizontalPodAutoscaler", ns, "theirs", {}, { spec }));
  await scaleTo(kube, ns, 2);
  await kube.merge(web, { spec: { args: ["again"] } });
  await settled(kube, web);
  expect(await replicas()).toBe(2);
});

test("objects that merely carry the App's labels, or have taken a name in its inventory, are not pruned", async ({
  kube,
  ns,
}) => {
  const web = await kube.create(app(ns, "web", { ...NO_PODS, ports: ["80"] }));
  await settled(kube, web);
  const { labels } = (await kube.get(named("Service", ns, "web"))).metadata;
  const copy = await kube.create(
    manifest("v1", "Service", ns, "copy", {}, { metadata: { labels }, spec: { ports: [{ port: 1 }] } }),
  );
  const owner = { apiVersion: "v1", kind: "Service", name: "copy", uid: copy.metadata.uid, controller: true };
  await kube.merge(named("Service", ns, "web"), { metadata: { ownerReferences: [owner] } });
  await kube.merge(web, { spec: { ports: null } });
  expect(Object.keys(inventoryOf((await settled(kube, web)).status))).toEqual([
    "deployments/web",
    "serviceaccounts/web",
  ]);
  expect(await kube.get(copy)).toBeDefined();
  expect(await kube.get(named("Service", ns, "web"))).toBeDefined();
});

test("someone else's object is reported and untouched, and the App goes ahead once it is deleted", async ({
  kube,
  ns,
}) => {
  const theirs = await kube.create(service(ns, "web", {}, { ports: [{ port: 1 }] }));
  const web = app(ns, "web", { ...NO_PODS, ports: ["80"] });
  await unadmitted(kube, web);
  await expect
    .poll(() => statusOf(kube, web))
    .toMatchObject({
      state: "error",
      observedGeneration: 1,
      appliedGeneration: 0,
      errors: [containing("service/web exists")],
    });
  expect(inventoryOf(await statusOf(kube, web))).toEqual({ "services/web": "alreadyExists" });
  expect(await kube.get(theirs)).toEqual(theirs);
  await kube.delete(theirs);
  expect(inventoryOf((await settled(kube, web, "ready")).status)["services/web"]).toBe("created");
});

test("adopt takes over a Deployment in place, with its selector", async ({ kube, ns }) => {
  const theirs = workload(ns, "web", {}, { ports: {}, image: "old:1" });
  podOf(theirs).containers[0].name = "web";
  const { uid } = (await kube.create(theirs)).metadata;
  await expect(kube.create(app(ns, "web", NO_PODS, { adopt: "identical" }))).rejects.toThrow(
    "exists with other content",
  );
  const web = await kube.create(app(ns, "web", { ...NO_PODS, ports: ["80"] }, { adopt: "always" }));
  expect(inventoryOf((await settled(kube, web)).status)["deployments/web"]).toBe("updated");
  const adopted = await kube.get(theirs);
  expect(adopted.metadata).toMatchObject({ uid, ownerReferences: [{ uid: web.metadata.uid }] });
  expect(podOf(adopted).containers.map(({ image }) => image)).toEqual([IMAGE]);
  expect((await kube.get(named("Service", ns, "web"))).spec.selector).toEqual({ app: "web" });
});

test("an App that is restored from backup takes its objects back", async ({ kube, ns }) => {
  const web = app(ns, "web", { ...NO_PODS, ports: ["80"] });
  const { metadata: before } = await kube.create(web);
  await settled(kube, web);
  const [deployment, webService] = [named("Deployment", ns, "web"), named("Service", ns, "web")];
  await ok(kube.kubectl(["delete", "app/web", "-n", ns, "--cascade=orphan", "--timeout=90s"]));
  // Some tools drop owners, and some keep the old UID. The second, living owner keeps the garbage collector away.
  const keeper = await kube.create(configMap(ns, "keeper"));
  const ownerReferences = [
    { apiVersion: "pratique.dev/v1alpha1", kind: "App", name: "web", uid: before.uid, controller: true },
    { apiVersion: "v1", kind: "ConfigMap", name: "keeper", uid: keeper.metadata.uid },
  ];
  const { uid } = (await kube.merge(webService, { metadata: { ownerReferences } })).metadata;
  const { metadata: after } = await kube.create(web);
  await settled(kube, web, "ready");
  const controllerOf = ({ metadata }) => metadata.ownerReferences.find(({ controller }) => controller).uid;
  expect((await Promise.all([deployment, webService].map(kube.get))).map(controllerOf)).toEqual([after.uid, after.uid]);
  expect((await kube.get(webService)).metadata.uid).toBe(uid);
});

test("a write that a quota refuses is failed with its message, nothing is pruned, and it is tried again", async ({
  kube,
  ns,
}) => {
  const web = app(ns, "web", { ...NO_PODS, cronJobs: [JOB] });
  await unadmitted(kube, web);
  await settled(kube, web);
  const quota = await quotaOfNo(kube, "services", service(ns, "sample", {}, { ports: [{ port: 80 }] }));
  await unadmitted(kube, app(ns, "web", { ...NO_PODS, ports: ["80"] }));
  await expect
    .poll(() => statusOf(kube, web))
    .toMatchObject({
      state: "error",
      observedGeneration: 2,
      appliedGeneration: 1,
      errors: [containing("exceeded quota")],
    });
  expect(inventoryOf(await statusOf(kube, web))).toMatchObject({
    "services/web": "failed",
    "cronjobs/web-report": "changePending",
  });
  expect(await kube.get(named("CronJob", ns, "web-report"))).toBeDefined();
  await kube.delete(quota);
  expect(inventoryOf((await settled(kube, web)).status)).toMatchObject({
    "services/web": "created",
    "cronjobs/web-report": "deleted",
  });
});

test("an error keeps the inventory, the old generation and what runs", async ({ kube, ns }) => {
  const web = app(ns, "web", { ...NO_PODS, ports: ["80"] });
  await unadmitted(kube, web);
  const { status } = await settled(kube, web, "ready");
  const patches = [{ kind: "Deployment", patch: [{ op: "remove", path: "/spec/paused" }] }];
  await unadmitted(kube, app(ns, "web", { ...NO_PODS, patches }));
  await expect
    .poll(() => statusOf(kube, web))
    .toMatchObject({
      state: "error",
      appliedGeneration: 1,
      errors: [containing("spec.patches[0].patch[0]: remove")],
      ownedResources: status.ownedResources,
      conditions: [
        { type: "Ready", status: "False" },
        { type: "Stalled", status: "True" },
      ],
    });
  expect(await kube.get(named("Service", ns, "web"))).toBeDefined();
});

test("used content rolls the pods, other keys do not, and its absence holds the App as it is", async ({ kube, ns }) => {
  const env = [{ name: "PASSWORD", valueFrom: { secretKeyRef: { name: "db", key: "password" } } }];
  const web = await kube.create(
    app(ns, "web", { ...NO_PODS, env, files: [{ path: "/etc/key", configMap: "settings" }] }),
  );
  const template = async () => (await kube.get(named("Deployment", ns, "web")))?.spec.template;
  await expect
    .poll(() => statusOf(kube, web))
    .toMatchObject({ state: "pending", message: containing("configmap/settings does not exist") });
  const waiting = await eventually(async () => (await template()).spec && template());

  const [settings, db] = await Promise.all([kube.create(configMap(ns, "settings")), kube.create(secret(ns, "db"))]);
  await settled(kube, web, "ready");
  const first = await template();
  expect(first, "what the first pods wait for restarts none").toEqual(waiting);
  await kube.merge(db, { stringData: { password: "changed" } });
  await expect.poll(template).not.toEqual(first);
  const second = await template();
  await kube.merge(settings, { data: { unused: "x" } });
  await kube.delete(db);
  await expect
    .poll(() => statusOf(kube, web))
    .toMatchObject({ state: "updating", usedResources: [{ state: "found" }, { name: "db", state: "missing" }] });
  expect(await template()).toEqual(second);
  await kube.create(secret(ns, "db", {}, { password: "changed" }));
  await settled(kube, web, "ready");
  expect(await template()).toEqual(second);
});

test("a Service that becomes or stops being headless is made again", async ({ kube, ns }) => {
  const web = await kube.create(app(ns, "web", { ...NO_PODS, ports: ["80"] }));
  await settled(kube, web);
  await kube.merge(web, { spec: { expose: "headless" } });
  await settled(kube, web);
  expect((await kube.get(named("Service", ns, "web"))).spec.clusterIP).toBe("None");
  await kube.merge(web, { spec: { expose: null, ports: ["81"] } });
  await settled(kube, web);
  await kube.merge(web, { spec: { ports: ["82"] } });
  await settled(kube, web);
  const remade = await kube.get(named("Service", ns, "web"));
  expect([remade.spec.clusterIP === "None", portsOf(remade)]).toEqual([false, ["82-tcp=82:82/TCP"]]);
});

test.for([
  ["ClusterIP", "Headless", "sessionAffinity", "Unsupported value"],
  ["Headless", "ClusterIP", "sessionAfinity", "unknown field"],
])("a %s Service stays if the %s one would be refused for its %s", async ([from, to, field, why], { kube, ns }) => {
  const web = app(ns, "web", { ...NO_PODS, ports: ["80"], expose: from });
  await unadmitted(kube, web);
  await settled(kube, web);
  const before = await kube.get(named("Service", ns, "web"));
  const patches = [{ kind: "Service", patch: [{ op: "add", path: `/spec/${field}`, value: "Sticky" }] }];
  const spec = { ...web.spec, expose: to, patches };
  expect(Object.values(await refusalOf(kube.merge(web, { spec })))).toEqual([containing(why)]);

  await unadmitted(kube, { ...web, spec });
  await expect.poll(() => statusOf(kube, web)).toMatchObject({ state: "error", errors: [containing(why)] });
  expect(await kube.get(before)).toEqual(before);
});

test("the App's ServiceAccount stays while it is named, and goes only after the last pod that runs as it", async ({
  kube,
  ns,
}) => {
  const web = await kube.create(app(ns, "web"));
  await kube.create(named("ServiceAccount", ns, "other"));
  await settled(kube, web, "ready");
  const account = await kube.get(named("ServiceAccount", ns, "web"));
  async function expectKeptAfter(spec) {
    await kube.merge(web, { spec });
    expect(inventoryOf((await settled(kube, web)).status)["serviceaccounts/web"]).toBe("unchanged");
    expect((await kube.get(account)).metadata.uid).toBe(account.metadata.uid);
  }
  const setting = (path, value) => [{ kind: "Deployment", patch: [{ op: "add", path, value }] }];
  await expectKeptAfter({ serviceAccountName: "web" });
  await expectKeptAfter({
    serviceAccountName: "other",
    patches: setting("/spec/template/spec/serviceAccountName", "web"),
  });
  await expectKeptAfter({ patches: setting("/spec/paused", true) });
  await expect
    .poll(() => statusOf(kube, web))
    .toMatchObject({ message: "0 of 1 pod updated; the Deployment is paused" });
  expect(await kube.get(account)).toBeDefined();

  await kube.merge(web, { spec: { patches: null } });
  await expect.poll(() => kube.get(account)).toBeUndefined();
});

test("the App's ServiceAccount outlasts a run of a cron job that began as it", async ({ kube, ns }) => {
  const web = await kube.create(app(ns, "web", { ...NO_PODS, cronJobs: [JOB] }));
  await kube.create(named("ServiceAccount", ns, "other"));
  await settled(kube, web);
  await ok(kube.kubectl(["create", "job", "run", "--from=cronjob/web-report", "-n", ns]));
  const run = await kube.get(manifest("batch/v1", "Job", ns, "run"));
  const active = [{ apiVersion: "batch/v1", kind: "Job", namespace: ns, name: "run", uid: run.metadata.uid }];
  await kube.merge(named("CronJob", ns, "web-report"), { status: { active } }, { subresource: "status" });
  await kube.merge(web, { spec: { serviceAccountName: "other" } });
  expect(inventoryOf((await settled(kube, web, "ready")).status)["serviceaccounts/web"]).toBe("unchanged");
  await kube.delete(run);
  await expect.poll(() => kube.get(named("ServiceAccount", ns, "web"))).toBeUndefined();
});

test.for([
  ["names another", { serviceAccountName: "other" }],
  ["loses its image", { image: null, provides: { data: { a: "b" } } }],
])("the ServiceAccount of an App that %s outlasts a pod that is shutting down", async ([, spec], { kube, ns }) => {
  const web = await kube.create(app(ns, "web"));
  await kube.create(named("ServiceAccount", ns, "other"));
  await settled(kube, web, "ready");
  const [{ metadata }] = await kube.client.list({ resource: "pods", namespace: ns });
  const pod = await kube.merge(manifest("v1", "Pod", ns, metadata.name), {
    metadata: { finalizers: ["example.com/slow"] },
  });
  await kube.merge(web, { spec });
  await expect.poll(async () => (await kube.get(pod)).metadata.deletionTimestamp).toBeDefined();
  expect(inventoryOf((await settled(kube, web, "ready")).status)["serviceaccounts/web"]).toBe("unchanged");
  await kube.merge(pod, { metadata: { finalizers: null } });
  await expect.poll(() => kube.get(named("ServiceAccount", ns, "web"))).toBeUndefined();
});

test("the App's ServiceAccount outlasts the pod of a removed cron job, until that has ended", async ({ kube, ns }) => {
  const web = await kube.create(app(ns, "web", { ...NO_PODS, cronJobs: [JOB] }));
  await kube.create(named("ServiceAccount", ns, "other"));
  await settled(kube, web);
  const { template } = (await kube.get(named("CronJob", ns, "web-report"))).spec.jobTemplate.spec;
  const pod = await kube.create(manifest("v1", "Pod", ns, "run", {}, template));
  await kube.merge(web, { spec: { serviceAccountName: "other", cronJobs: null } });
  await expect.poll(() => kube.get(named("CronJob", ns, "web-report"))).toBeUndefined();
  expect(inventoryOf((await settled(kube, web, "ready")).status)["serviceaccounts/web"]).toBe("unchanged");
  await kube.merge(pod, { status: { phase: "Succeeded" } }, { subresource: "status" });
  await expect.poll(() => kube.get(named("ServiceAccount", ns, "web"))).toBeUndefined();
});

test.for([
  ["a fixed scale", { scale: { min: 2 } }],
  ["an autoscaled one", { scale: { min: 2, max: 3 } }],
  ["a patch", { patches: [{ kind: "Deployment", patch: [{ op: "add", path: "/spec/replicas", value: 2 }] }] }],
])("removing %s keeps the number of pods", async ([, spec], { kube, ns }) => {
  const web = await kube.create(app(ns, "web", spec));
  await settled(kube, web);
  await kube.merge(web, { spec: { scale: null, patches: null } });
  await settled(kube, web);
  expect((await kube.get(named("Deployment", ns, "web"))).spec.replicas).toBe(2);
});

test("adopt takes another App's claim only once that App is gone", async ({ kube, ns }) => {
  const claiming = (name, volume) =>
    app(ns, name, { ...NO_PODS, volumes: [{ name: volume, path: "/data", size: "1Gi" }] }, { adopt: "always" });
  const [first, second] = [claiming("a", "b-c"), claiming("a-b", "c")];
  const maker = async () =>
    (await kube.get(named("PersistentVolumeClaim", ns, "a-b-c"))).metadata.labels["pratique.dev/owned-by"];
  await settled(kube, await kube.create(first));
  expect(await refusalOf(kube.create(second))).toEqual({ "spec.volumes[0]": containing('belongs to App "a"') });

  await unadmitted(kube, second);
  await expect
    .poll(async () => inventoryOf(await statusOf(kube, second)))
    .toEqual({ "persistentvolumeclaims/a-b-c": "alreadyExists" });
  expect(await maker()).toBe("a");
  await kube.delete(first);
  await settled(kube, second, "ready");
  expect(await maker()).toBe("a-b");
});

test("a renumbered port is put back beside one that was added, and can still be removed", async ({ kube, ns }) => {
  const web = await kube.create(app(ns, "web", { ...NO_PODS, ports: ["http=80"] }));
  await settled(kube, web);
  const webService = named("Service", ns, "web");
  const ports = async () => portsOf(await kube.get(webService)).sort();
  await kube.merge(webService, { spec: { ports: [{ port: 81 }] } });
  await expect.poll(ports).toEqual(["http=80:80/TCP"]);
  const edited = [
    { name: "http", port: 81 },
    { name: "extra", port: 9 },
  ];
  await kube.merge(webService, { spec: { ports: edited } });
  await expect.poll(ports).toEqual(["extra=9:9/TCP", "http=80:80/TCP"]);

  await kube.merge(web, { spec: { ports: ["web=82"] } });
  await settled(kube, web, "ready");
  expect(await ports()).toEqual(["extra=9:9/TCP", "web=82:82/TCP"]);
});

test("a container's port, variable, probe and volume are put back when swapped for others", async ({ kube, ns }) => {
  const web = await kube.create(
    app(ns, "web", {
      ...NO_PODS,
      ports: ["http=80"],
      env: [{ name: "A", value: "a" }],
      readinessProbe: { httpGet: { port: 80 } },
      volumes: [{ name: "data", path: "/data", size: "1Gi" }],
    }),
  );
  await settled(kube, web);
  const deployment = named("Deployment", ns, "web");
  const pod = podOf(await kube.get(deployment));
  const [container] = pod.containers;
  const added = { name: "ADDED", value: "b" };
  const swapped = {
    ...container,
    ports: [{ name: "http", containerPort: 81 }],
    env: [{ name: "A", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } }, added],
    readinessProbe: { tcpSocket: { port: 81 } },
  };
  const spec = { containers: [swapped], volumes: [{ name: "volume-0", emptyDir: {} }] };
  await kube.merge(deployment, { spec: { template: { spec } } });
  await expect
    .poll(async () => podOf(await kube.get(deployment)))
    .toEqual({ ...pod, containers: [{ ...container, env: [...container.env, added] }] });
});
