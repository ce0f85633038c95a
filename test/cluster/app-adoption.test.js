import { expect } from "vitest";
import { app, containing, IMAGE, named, podOf, refusalOf, settled, statusComesTo } from "../support/apps.js";
import { test } from "../support/fixtures.js";
import { configMap, portsOf, service } from "../support/objects.js";
import { consumer, restartedBy, templatesOf } from "../support/restarts.js";
import { untilAvailable } from "../support/rollouts.js";

const adopting = (ns, spec) => app(ns, "web", { containerName: "app", ...spec }, { adopt: "always" });
const AT_DATA = { volumeMounts: [{ name: "data", mountPath: "/data/" }] };
const onVolume = (ns, source) =>
  consumer(ns, "web", {}, { ...AT_DATA, pod: { volumes: [{ name: "data", ...source }] } });
const CLAIM = { persistentVolumeClaim: { claimName: "precious" } };

test.concurrent("adoption is refused where it would leave a second container", async ({ kube, ns }) => {
  await kube.create(consumer(ns, "web"));
  expect(await refusalOf(kube.create(adopting(ns, { containerName: undefined })))).toEqual({
    spec: containing("write containerName: app"),
  });
});

test.concurrent(
  "adoption is refused where the pods would get another volume in place of their data",
  async ({ kube, ns }) => {
    await kube.create(onVolume(ns, CLAIM));
    const swaps = [
      { volumes: [{ name: "data", path: "/data", size: "1Gi" }] },
      { mounts: [{ path: "/data", emptyDir: {} }] },
      { mounts: [{ path: "/other", name: "data", persistentVolumeClaim: { claimName: "other" } }] },
    ];
    for (const spec of swaps)
      expect(await refusalOf(kube.create(adopting(ns, spec)))).toEqual({ spec: containing('the claim "precious"') });
    const kept = { mounts: [{ path: "/data/", name: "data", ...CLAIM }] };
    expect(await refusalOf(kube.create(adopting(ns, kept), { dryRun: true }))).toBe("accepted");
  },
);

test.concurrent(
  "adoption is refused where a default would replace the account, the name label or the Service's type",
  async ({ kube, ns }) => {
    const theirs = consumer(ns, "web", {}, { pod: { serviceAccountName: "writer" } });
    theirs.spec.template.metadata.labels["app.kubernetes.io/name"] = "store";
    await kube.apply([theirs, service(ns, "web", {}, { type: "LoadBalancer", ports: [{ port: 80 }] })]);
    const refusalFor = (spec) => refusalOf(kube.create(adopting(ns, { ports: [80], ...spec }), { dryRun: true }));
    expect(await refusalFor()).toEqual({
      spec: containing("write serviceAccountName: writer"),
      "spec.ports": containing("write expose: LoadBalancer"),
    });
    const given = { serviceAccountName: "writer", expose: "LoadBalancer" };
    expect(await refusalFor(given)).toEqual({ spec: containing("lose the label app.kubernetes.io/name=store") });
    expect(await refusalFor({ ...given, pod: { labels: { "app.kubernetes.io/name": "store" } } })).toBe("accepted");
  },
);

test.concurrent("an adopted workload that is scaled while its template waits keeps its data", async ({ kube, ns }) => {
  const theirs = onVolume(ns, { emptyDir: {} });
  await kube.create({ ...theirs, spec: { ...theirs.spec, replicas: 1 } });
  const web = await kube.create(adopting(ns));
  await settled(kube, web, "ready");
  await kube.merge(web, { spec: { envFrom: [{ configMapRef: { name: "later" } }], scale: { min: 2 } } });
  await statusComesTo(kube, web, { pods: "2/2" });
  await kube.create(configMap(ns, "later"));
  await settled(kube, web, "ready");
  expect(podOf(await kube.get(theirs))).toMatchObject({ containers: [AT_DATA], volumes: [{ name: "data" }] });
});

test.concurrent(
  "an adopted StatefulSet keeps its serviceName, also where that is one of the extra Services",
  async ({ kube, ns }) => {
    const theirs = await kube.create(consumer(ns, "web", {}, { kind: "StatefulSet", spec: { serviceName: "peers" } }));
    const web = await kube.create(
      adopting(ns, { workload: { kind: "StatefulSet" }, extraServices: [{ name: "peers", clusterIP: "None" }] }),
    );
    await settled(kube, web);
    await kube.merge(web, { spec: { image: "web:2" } });
    await settled(kube, web, "ready");
    expect((await kube.get(theirs)).spec.serviceName).toBe("peers");
  },
);

test.concurrent("what an App repeats and later drops goes, and what it never mentioned stays", async ({ kube, ns }) => {
  const repeated = {
    env: [{ name: "DEBUG", value: "1" }],
    args: ["--verbose"],
    readinessProbe: { httpGet: { port: 8080 } },
  };
  const theirs = onVolume(ns, CLAIM);
  const [container] = podOf(theirs).containers;
  Object.assign(container, repeated, { env: [...repeated.env, { name: "THEIRS", value: "1" }] });
  podOf(theirs).containers.push({ name: "logs", image: IMAGE });
  await kube.apply([theirs, service(ns, "web", {}, { selector: { app: "web" }, ports: [{ name: "http", port: 80 }] })]);
  const beside = {
    sidecars: [{ name: "logs", image: IMAGE, native: false }],
    mounts: [{ path: "/tmp", emptyDir: {} }],
  };
  await kube.apply(adopting(ns, { ...repeated, ...beside, ports: ["http=80:8080"] }));
  await settled(kube, adopting(ns));

  await kube.apply(adopting(ns, { ports: ["http=81:8080"] }));
  await settled(kube, adopting(ns));
  const { containers, volumes } = podOf(await kube.get(theirs));
  expect(containers).toMatchObject([{ env: [{ name: "THEIRS" }], ...AT_DATA }]);
  expect([containers[0].args, containers[0].readinessProbe, volumes]).toEqual([
    undefined,
    undefined,
    podOf(theirs).volumes,
  ]);
  expect(portsOf(await kube.get(named("Service", ns, "web")))).toEqual(["http=81:8080/TCP"]);
});

test.concurrent.for(["Deployment", "StatefulSet"])(
  "a %s that an App repeats is taken over with no restart, even while content is missing, and then follows its content",
  async (kind, { kube, ns, expect }) => {
    const envFrom = [{ configMapRef: { name: "settings" } }];
    const theirs = await kube.create(consumer(ns, "web", {}, { kind, replicas: 1, envFrom }));
    await untilAvailable(kube, theirs);
    const workload = { kind, selector: theirs.spec.selector };
    const web = await kube.create(adopting(ns, { workload, envFrom, ports: ["http=8080"], serviceAccountName: "" }));
    await expect.poll(async () => (await kube.get(theirs)).metadata.ownerReferences).toHaveLength(1);
    const settings = await kube.create(configMap(ns, "settings"));
    await settled(kube, web, "ready");
    expect((await kube.get(theirs)).spec.template).toEqual(theirs.spec.template);
    await restartedBy(kube, theirs, () => kube.merge(settings, { data: { key: "other" } }));
    expect(await templatesOf(kube, theirs)).toBe(2);
  },
);
