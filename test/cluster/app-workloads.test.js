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
  statusComesTo,
  unadmitted,
} from "../support/apps.js";
import { may, tenantWith, test, userWith } from "../support/fixtures.js";
import { ok } from "../support/kube.js";
import { portsOf } from "../support/objects.js";

const STATEFUL = { kind: "StatefulSet" };
const VOLUMES = [{ name: "data", path: "/data", size: "1Gi" }];
const job = (more) => ({ name: "job", ...more });

test("a StatefulSet gets a claim for each pod, its Services and its budget, and consumers get its address", async ({
  kube,
  ns,
}) => {
  const db = app(ns, "db", {
    workload: { ...STATEFUL, podManagementPolicy: "Parallel", labels: { tier: "data" } },
    scale: { min: 2 },
    volumes: VOLUMES,
    init: [{ name: "chown", image: IMAGE, mounts: [{ path: "/d", name: "data" }] }],
    ports: ["sql=5432", "metrics=9090/http"],
    expose: "Headless",
    service: { name: "db-pods", ports: ["sql"] },
    extraServices: [{ name: "db-metrics", ports: ["web=80:metrics/http"] }],
    disruption: { maxUnavailable: 1 },
  });
  const web = app(ns, "web", { args: ["@{services.db.endpoint}"], services: { db: { ref: "db" } } });
  await kube.apply([db, web]);
  expect((await settled(kube, db, "ready")).status.pods).toBe("2/2");
  const get = (kind, name) => kube.get(named(kind, ns, name));
  expect(await get("StatefulSet", "db")).toMatchObject({
    metadata: { labels: { tier: "data" } },
    spec: { serviceName: "db-pods" },
  });
  expect(await get("PersistentVolumeClaim", "data-db-1")).toBeDefined();
  expect(portsOf(await get("Service", "db-pods"))).toEqual(["sql=5432:5432/TCP"]);
  expect((await get("Service", "db-metrics")).spec.ports).toMatchObject([
    { port: 80, targetPort: "metrics", appProtocol: "http" },
  ]);
  expect((await get("PodDisruptionBudget", "db")).spec.selector).toEqual({ matchLabels: { "pratique.dev/app": "db" } });
  await settled(kube, web, "ready");
  expect(podOf(await get("Deployment", "web")).containers[0].args).toEqual([`db-pods.${ns}.svc.cluster.local:5432`]);
});

test("a DaemonSet gets ready with a pod on each node", async ({ kube, ns }) => {
  const agent = await kube.create(app(ns, "agent", { workload: { kind: "DaemonSet" } }));
  await statusComesTo(kube, agent, { state: "ready", pods: "1/1" });
});

test("a typo inside a Kubernetes shape is refused by its path in the App", async ({ kube, ns }) => {
  const typos = {
    "spec.pod.toleration": { pod: { toleration: [] } },
    "spec.pod.affinity.nodeAfinity": { pod: { affinity: { nodeAfinity: {} } } },
    "spec.workload.stratgy": { workload: { stratgy: {} } },
    "spec.workload.podManagementPolicy": { workload: { podManagementPolicy: "Parallel" } },
    "spec.service.sessionAfinity": { ports: [80], service: { sessionAfinity: "None" } },
    "spec.extraServices[0].ports[0].nodeport": { extraServices: [{ name: "x", ports: [{ port: 1, nodeport: 1 }] }] },
    "spec.ports[0].hostport": { ports: [{ containerPort: 1, hostport: 1 }] },
    "spec.mounts[0].emptydir": { mounts: [{ path: "/a", emptydir: {} }] },
    "spec.init[0].lifecycle.prestop": { init: [{ name: "i", image: IMAGE, lifecycle: { prestop: {} } }] },
    "spec.sidecars[0].imagePullPolicy": {
      sidecars: [{ name: "s", image: IMAGE, native: false, imagePullPolicy: "always" }],
    },
    "spec.disruption.unhealthyPolicy": { disruption: { minAvailable: 1, unhealthyPolicy: "x" } },
    "spec.scale.behavior.scaledown": { scale: { max: 2, behavior: { scaledown: {} } } },
    "spec.cronJobs[0].pod.hostname2": { cronJobs: [job({ schedule: "@daily", pod: { hostname2: "x" } })] },
    "spec.cronJobs[0].workload.jobTemplate.spec.backofLimit": {
      cronJobs: [job({ schedule: "@daily", workload: { jobTemplate: { spec: { backofLimit: 1 } } } })],
    },
    "spec.beforeRollout[0].workload.backofLimit": { beforeRollout: [job({ workload: { backofLimit: 1 } })] },
    "spec.services.db.app.pod.dnsPolicy": {
      services: { db: { app: { image: IMAGE, pod: { dnsPolicy: "Cluster" } } } },
    },
  };
  const refusals = await Promise.all(Object.values(typos).map((spec) => refusalOf(kube.create(app(ns, "web", spec)))));
  expect(refusals.map((refusal) => Object.keys(refusal).join())).toEqual(Object.keys(typos));
});

test("a change of kind or of an immutable field is refused by the App's field, and what runs stays", async ({
  kube,
  ns,
}) => {
  const db = app(ns, "db", { workload: STATEFUL, volumes: VOLUMES, ports: [1], scale: { min: 0 } });
  await unadmitted(kube, db);
  await settled(kube, db);
  const changes = {
    "spec.workload.kind": { workload: { kind: "Deployment" } },
    "spec.workload.selector": { workload: { selector: { matchLabels: { a: "b" } } } },
    "spec.workload.podManagementPolicy": { workload: { podManagementPolicy: "Parallel" } },
    "spec.volumes": { volumes: [{ ...VOLUMES[0], size: "2Gi" }] },
    "spec.service.name": { service: { name: "other" } },
  };
  for (const [field, spec] of Object.entries(changes))
    expect(Object.keys(await refusalOf(kube.merge(db, { spec })))).toEqual([field]);

  await unadmitted(kube, { ...db, spec: { ...db.spec, workload: { kind: "Deployment" } } });
  await statusComesTo(kube, db, { state: "error", errors: [containing("spec.workload.kind: cannot be changed")] });
  expect(await kube.get(named("Deployment", ns, "db"))).toBeUndefined();
  expect(await kube.get(named("StatefulSet", ns, "db"))).toBeDefined();
});

test("an App can go from its own ServiceAccount to the namespace's default", async ({ kube, ns }) => {
  const web = await kube.create(app(ns, "web", { scale: { min: 0 } }));
  await settled(kube, web);
  await kube.merge(web, { spec: { serviceAccountName: "" } });
  await expect.poll(() => kube.get(named("ServiceAccount", ns, "web"))).toBeUndefined();
  expect(podOf(await kube.get(named("Deployment", ns, "web")))).not.toHaveProperty("serviceAccountName");
});

test("kubectl scale works for whoever may scale the workload, within the App's rules", async ({ kube, ns }) => {
  const web = await kube.create(app(ns, "web"));
  await settled(kube, web);
  const apps = [may("pratique.dev", "apps", ["get"]), may("pratique.dev", "apps/scale")];
  const scale = (replicas, ...flags) =>
    kube.kubectl(["scale", "app/web", "-n", ns, `--replicas=${replicas}`, ...flags]);
  expect((await scale(2, await userWith(kube, ns, `${ns}-a`, apps))).stderr).toContain('"patch" on deployments.apps');
  const scaler = await userWith(kube, ns, `${ns}-b`, [may("apps", "deployments/scale", ["patch"]), ...apps]);
  for (const replicas of [2, 0]) {
    await ok(scale(replicas, scaler));
    await statusComesTo(kube, web, {
      state: "ready",
      pods: `${replicas}/${replicas}`,
      selector: "pratique.dev/app in (web)",
    });
  }
  await kube.merge(web, { spec: { scale: { min: 1, max: 3 } } });
  expect((await scale(4)).stderr).toContain("spec.scale.max: 3 is less than min, 4");
});

test("each new kind of object takes the writer's right to create it", async ({ kube, ns }) => {
  const rules = [
    may("pratique.dev", "apps"),
    may("apps", "deployments"),
    may("", "serviceaccounts"),
    may("", "services"),
  ];
  const tenant = await tenantWith(kube, ns, rules);
  const needs = {
    "statefulsets.apps": { workload: STATEFUL },
    "daemonsets.apps": { workload: { kind: "DaemonSet" } },
    "poddisruptionbudgets.policy": { disruption: { minAvailable: 1 } },
    "jobs.batch": { beforeRollout: [job()] },
    secrets: { secrets: { db: { keys: ["password"] } } },
    "httproutes.gateway.networking.k8s.io": { ports: [80], routes: [{ gateway: "public" }] },
  };
  for (const [resource, spec] of Object.entries(needs))
    await expect(tenant.create(app(ns, "web", spec))).rejects.toThrow(`takes "create" on ${resource}`);
  const web = await tenant.create(app(ns, "web", { scale: { min: 0 } }));
  expect(Object.keys(inventoryOf((await settled(kube, web)).status))).toEqual([
    "deployments/web",
    "serviceaccounts/web",
  ]);
});

test("an offer takes the right to change StatefulSets once an App of the namespace is one", async ({ kube, ns }) => {
  const tenant = await tenantWith(kube, ns, [
    may("pratique.dev", "apps"),
    may("apps", "deployments"),
    may("batch", "cronjobs"),
  ]);
  const offer = app(ns, "db", { image: undefined, provides: { data: { url: "x" } } });
  expect(await refusalOf(tenant.create(offer, { dryRun: true }))).toBe("accepted");
  await kube.create(
    app(ns, "web", { workload: STATEFUL, args: ["@{services.db.data.url}"], services: { db: { ref: "db" } } }),
  );
  await expect(tenant.create(offer)).rejects.toThrow('"patch" on statefulsets.apps');
});
