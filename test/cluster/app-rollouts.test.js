import { expect } from "vitest";
import { allOf, app, containing, IMAGE, inventoryOf, named, podOf, settled, statusComesTo } from "../support/apps.js";
import { eventually } from "../support/clusters.js";
import { quotaOfNo, test } from "../support/fixtures.js";
import { ok } from "../support/kube.js";
import { configMap, manifest, portsOf } from "../support/objects.js";
import { hashOn, restartedBy } from "../support/restarts.js";
import { routes } from "../support/traffic.js";

const deployment = (ns) => named("Deployment", ns, "web");
const imageOf = async (kube, ns) => podOf(await kube.get(deployment(ns))).containers[0].image;

/** A new pod of `v2` becomes ready but never available, so its rollout stops there. */
const version = (ns, label, spec, minReadySeconds = label === "v2" ? 500 : 0) =>
  app(ns, "web", {
    ...spec,
    scale: { min: 2 },
    pod: { labels: { version: label } },
    workload: { minReadySeconds, ...spec.workload },
  });

async function halfway(kube, ns, before, after) {
  await settled(kube, await kube.create(version(ns, "v1", before)), "ready");
  await kube.apply(version(ns, "v2", after));
  await eventually(async () =>
    expect((await kube.get(deployment(ns))).status).toMatchObject({ readyReplicas: 3, updatedReplicas: 1 }),
  );
}

const byVersion = (label) => ({ ports: ["http=80"], service: { selector: { version: label } } });

test.concurrent.for([
  ["a named target", { ports: ["http=80:8080"] }, { ports: ["http=80:9090"] }, "80>v1:8080 80>v2:9090", "80>v2:9090"],
  ["an unnamed target", { ports: ["80:8080"] }, { ports: ["80:9090"] }, "80>v1:8080", "80>v2:9090"],
  ["a port", { ports: ["http=80"] }, { ports: ["http=90"] }, "80>v1:80 80>v2:90 90>v1:80 90>v2:90", "90>v2:90"],
  ["an unnamed port", { ports: [80] }, { ports: [90] }, "80>v1:80 90>v1:80", "90>v2:90"],
  [
    "the Service's name and a target",
    { ports: ["http=80:8080"], service: { name: "earlier" } },
    { ports: ["http=80:9090"], service: null },
    "80>v1:8080 80>v2:9090",
    "80>v2:9090",
  ],
  [
    "a Service's one port, which has no name,",
    { ports: ["http=8080"], service: { ports: [{ port: 80, targetPort: "http" }] } },
    { ports: ["http=9090"], service: { ports: [{ port: 90, targetPort: "http" }] } },
    "80>v1:8080 80>v2:9090 90>v1:8080 90>v2:9090",
    "90>v2:9090",
  ],
  ["a label that the Service selects", byVersion("v1"), byVersion("v2"), "80>v1:80 80>v2:80", "80>v2:80"],
])(
  "while %s changes, traffic reaches each pod where it serves",
  async ([, before, after, during, atEnd], { kube, ns, expect }) => {
    await halfway(kube, ns, before, after);
    await expect.poll(() => routes(kube, ns)).toBe(during);
    const web = version(ns, "v2", after, 0);
    await kube.apply(web);
    await settled(kube, web, "ready");
    await expect.poll(() => routes(kube, ns)).toBe(atEnd);
    const { ports, selector } = (await kube.get(named("Service", ns, "web"))).spec;
    const target = after.service?.ports?.[0].targetPort ?? Number(atEnd.split(":")[1]);
    expect([ports, selector]).toEqual([
      [expect.objectContaining({ targetPort: target })],
      after.service?.selector ?? { "pratique.dev/app": "web" },
    ]);
  },
);

test.concurrent(
  "a port that gets another number keeps its node port, and reaches old and new pods",
  async ({ kube, ns, expect }) => {
    const at = (port) => ({ ports: [`http=${port}`], expose: "NodePort" });
    const nodePorts = async () =>
      (await kube.get(named("Service", ns, "web"))).spec.ports.map(({ nodePort }) => nodePort);
    await settled(kube, await kube.create(version(ns, "v1", at(80))), "ready");
    const before = await nodePorts();
    await kube.apply(version(ns, "v2", at(90)));
    await expect.poll(() => routes(kube, ns)).toBe("90>v1:80 90>v2:90");
    expect(await nodePorts()).toEqual(before);
  },
);

test.concurrent(
  "a child App that is dropped stays until the pods that used it are gone",
  async ({ kube, ns, expect }) => {
    await halfway(kube, ns, { services: { cache: { app: { image: IMAGE } } } }, { services: null });
    expect(inventoryOf((await settled(kube, version(ns, "v2", {}))).status)["apps/web-cache"]).toBe("unchanged");
    await kube.merge(version(ns, "v2", {}), { spec: { workload: null } });
    await expect.poll(() => kube.get(named("App", ns, "web-cache"))).toBeUndefined();
  },
);

test.concurrent.for([
  ["Deployment", "strategy", "Recreate"],
  ["StatefulSet", "updateStrategy", "OnDelete"],
])("a %s's %s can become %s, and go back", async ([kind, field, type], { kube, ns }) => {
  const web = await kube.create(app(ns, "web", { workload: { kind, replicas: 0 } }));
  const strategy = async () => (await settled(kube, web)) && (await kube.get(named(kind, ns, "web"))).spec[field];
  const first = await strategy();
  await kube.merge(web, { spec: { workload: { [field]: { type } } } });
  expect(await strategy()).toEqual({ type });
  await kube.merge(web, { spec: { workload: { [field]: null } } });
  expect(await strategy()).toEqual(first);
});

test.concurrent(
  "what is missing holds back the running pods' template, and nothing else",
  async ({ kube, ns, expect }) => {
    const job = (name, more) => ({ name, schedule: "@yearly", image: IMAGE, envFrom: [], ...more });
    const web = await kube.create(app(ns, "web", { cronJobs: [job("old")] }));
    await settled(kube, web, "ready");
    const envFrom = [{ configMapRef: { name: "settings" } }];
    await kube.merge(web, {
      spec: { image: "web:2", envFrom, ports: [80], scale: { min: 2 }, cronJobs: [job("new")] },
    });
    await statusComesTo(kube, web, {
      state: "updating",
      pods: "2/2",
      message: containing("configmap/settings does not"),
    });
    await expect
      .poll(async () => (await allOf(kube, "cronjobs.batch", ns)).map(({ metadata }) => metadata.name))
      .toEqual(["web-new"]);
    expect([await imageOf(kube, ns), portsOf(await kube.get(named("Service", ns, "web")))]).toEqual([
      IMAGE,
      ["80-tcp=80:80/TCP"],
    ]);

    await kube.create(configMap(ns, "settings"));
    await settled(kube, web, "ready");
    expect(await imageOf(kube, ns)).toBe("web:2");
  },
);

test.concurrent("content rolls the pods by any route, but for keys that a subPath hides", async ({ kube, ns }) => {
  const maps = await Promise.all(["patched", "hidden"].map((name) => kube.create(configMap(ns, name))));
  const patch = [
    {
      op: "add",
      path: "/spec/template/spec/volumes/-",
      value: { name: "all", projected: { sources: [{ configMap: { name: "patched" } }] } },
    },
    { op: "add", path: "/spec/template/spec/containers/0/volumeMounts/-", value: { name: "all", mountPath: "/all" } },
  ];
  const mounts = [{ path: "/etc/key", subPath: "key", configMap: { name: "hidden" } }];
  const web = app(
    ns,
    "web",
    { scale: { min: 0 }, mounts, patches: [{ kind: "Deployment", patch }] },
    { "restart-delay": "0s" },
  );
  await settled(kube, await kube.create(web));
  const first = await hashOn(kube, deployment(ns));
  await kube.merge(maps[1], { data: { other: "x" } });
  await restartedBy(kube, deployment(ns), () => kube.merge(maps[0], { data: { key: "other" } }));
  expect(await restartedBy(kube, deployment(ns), () => kube.merge(maps[0], { data: { key: "value" } }))).toBe(first);
});

test.concurrent("a claim that someone has grown keeps its size, and the App goes on", async ({ kube, ns }) => {
  const storage = { provisioner: "disk.example.com", allowVolumeExpansion: true };
  await kube.create(manifest("storage.k8s.io/v1", "StorageClass", undefined, ns, {}, storage));
  const volumes = [{ name: "data", path: "/data", size: "1Gi", storageClassName: ns }];
  const web = await kube.create(app(ns, "web", { scale: { min: 0 }, volumes }));
  await settled(kube, web);
  const claim = named("PersistentVolumeClaim", ns, "web-data");
  await eventually(async () => {
    await kube.merge(claim, { status: { phase: "Bound", capacity: { storage: "2Gi" } } }, { subresource: "status" });
    await kube.merge(claim, { spec: { resources: { requests: { storage: "2Gi" } } } });
  });
  await kube.merge(web, { spec: { image: "web:2" } });
  await settled(kube, web, "ready");
  expect((await kube.get(claim)).spec.resources.requests.storage).toBe("2Gi");
});

test.concurrent.for([
  ["Pratique's label", {}],
  ["none of Pratique's", { kind: "StatefulSet", selector: { matchLabels: { app: "web" } } }],
])("status says why a pod with %s is not ready, and follows it", async ([, workload], { kube, ns }) => {
  const web = await kube.create(app(ns, "web", { workload, pod: { schedulerName: "none" } }));
  const pod = await eventually(async () => (await allOf(kube, "pods", ns))[0] ?? Promise.reject(new Error("no pod")));
  const show = (status) => kube.merge(pod, { status }, { subresource: "status" });
  await show({ conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable", message: "no GPU" }] });
  await statusComesTo(kube, web, { state: "not ready", message: containing("(Unschedulable): no GPU") });
  await show({
    conditions: null,
    containerStatuses: [{ name: "web", image: IMAGE, state: { waiting: { reason: "ErrImagePull" } } }],
  });
  await statusComesTo(kube, web, { message: containing(`pod/${pod.metadata.name}: container "web" cannot pull`) });
});

test.concurrent("status names the quota that refuses a StatefulSet's pods, or a Job's", async ({ kube, ns }) => {
  await quotaOfNo(
    kube,
    "pods",
    manifest("v1", "Pod", ns, "a", {}, { spec: { containers: [{ name: "a", image: IMAGE }] } }),
  );
  const apps = [
    app(ns, "db", { workload: { kind: "StatefulSet" } }),
    app(ns, "web", { beforeRollout: [{ name: "j" }] }),
  ];
  for (const one of apps) await kube.create(one);
  for (const one of apps) await statusComesTo(kube, one, { message: containing("exceeded quota") });
});

test.concurrent(
  "kubectl rollout undo is warned of, put back whole, and leaves an Event",
  async ({ kube, ns, expect }) => {
    const web = await kube.create(app(ns, "web", { env: [{ name: "OLD", value: "1" }] }));
    await settled(kube, web, "ready");
    await kube.merge(web, { spec: { image: "web:2", env: null } });
    await settled(kube, web, "ready");
    const rollout = async (verb) => (await ok(kube.kubectl(["rollout", verb, "deployment/web", "-n", ns]))).stderr;
    expect(await rollout("undo")).toMatch(/^Warning: .*change the App instead/);
    await expect.poll(() => kube.events(deployment(ns))).toEqual([containing("RollbackReverted")]);
    const [{ image, env }] = podOf(await kube.get(deployment(ns))).containers;
    expect([image, env, await rollout("restart")]).toEqual(["web:2", undefined, ""]);
  },
);
