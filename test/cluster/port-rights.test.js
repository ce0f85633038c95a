import { expect, onTestFinished } from "vitest";
import { may, tenantWith, test } from "../support/fixtures.js";
import { marksOf, ok, prefixed } from "../support/kube.js";
import { manifest, service, workload } from "../support/objects.js";

const containers = (...ports) => [{ name: "c", image: "c", ports: ports.map((containerPort) => ({ containerPort })) }];

const podsOf = async (kube, ns, prefix) =>
  (await kube.client.list({ resource: "pods", namespace: ns }))
    .filter(({ metadata }) => metadata.name.startsWith(prefix) && !metadata.deletionTimestamp)
    .map((head) => ({ ...head, apiVersion: "v1", kind: "Pod" }));

async function podOf(kube, ns, prefix) {
  await expect.poll(() => podsOf(kube, ns, prefix)).not.toEqual([]);
  return (await podsOf(kube, ns, prefix))[0];
}

/** Someone's LoadBalancer with one pod. `settled` gives its other ports, once it has followed a later write. */
async function published(kube, ns, templateList) {
  const web = workload(
    ns,
    "web",
    { expose: "LoadBalancer", "open-ports": "80:8080" },
    { replicas: 1, ports: { own: 8080 } },
  );
  if (templateList) web.spec.template.metadata.annotations = prefixed({ "open-ports": templateList });
  await kube.create(web);
  const pod = await podOf(kube, ns, "web-");
  const ports = async () => (await kube.get(service(ns, "web")))?.spec.ports.map(({ port }) => port);
  await expect.poll(ports).toContain(80);
  let barrier = 60_000;
  async function settled() {
    await kube.annotate(web, { "open-ports": `80:8080, ${++barrier}` });
    await expect.poll(ports).toContain(barrier);
    return (await ports()).filter((port) => port !== 80 && port !== barrier);
  }
  return { web, pod, ports, settled };
}

/** Has the Job controller make a pod that the workload's own ReplicaSet then adopts, in place of the one that it has. */
async function smuggle(
  kube,
  tenant,
  { metadata: { namespace: ns, labels, ownerReferences } },
  annotations,
  ports = [],
) {
  await kube.merge(manifest("apps/v1", "Deployment", ns, "web"), { spec: { replicas: 2 } });
  const metadata = { labels, annotations: { ...annotations, "controller.kubernetes.io/pod-deletion-cost": "9" } };
  const spec = { template: { metadata, spec: { restartPolicy: "Never", containers: containers(...ports) } } };
  const job = await tenant.create(manifest("batch/v1", "Job", ns, "once", {}, { spec }));
  const pod = await podOf(kube, ns, "once-");
  await kube.merge(
    pod,
    { spec: {}, status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] } },
    { subresource: "status" },
  );
  const target = { kind: "Node", name: "stand-in" };
  const path = `/api/v1/namespaces/${ns}/pods/${pod.metadata.name}/binding`;
  await kube.client.transport.json({ method: "POST", path, body: { metadata: { name: pod.metadata.name }, target } });
  await ok(tenant.orphan(job));
  await expect.poll(() => podsOf(kube, ns, "web-")).toHaveLength(1);
  expect((await kube.get(pod)).metadata.ownerReferences).toMatchObject([{ uid: ownerReferences[0].uid }]);
  return pod;
}

test("a Job's pod opens nothing, even once the workload has adopted it, and the Service says why", async ({
  kube,
  ns,
}) => {
  const { pod, settled } = await published(kube, ns);
  const tenant = await tenantWith(kube, ns, [may("batch", "jobs")]);
  const smuggled = await smuggle(kube, tenant, pod, prefixed({ "open-ports": "22" }));
  expect(await settled()).toEqual([]);
  await expect
    .poll(async () => (await kube.marks(service(ns, "web"))).message)
    .toContain(`did not check the pratique.dev/open-ports of pod/${smuggled.metadata.name}`);
});

test("a seal that is copied into a pod template opens nothing", async ({ kube, ns }) => {
  const { pod, ports, settled } = await published(kube, ns);
  const { annotations } = (await kube.annotate(pod, { "open-ports": "22" })).metadata;
  await expect.poll(ports).toContain(22);
  expect(marksOf(await kube.annotate(pod, { "open-ports": null }))).toEqual({});
  await expect.poll(ports).not.toContain(22);
  await smuggle(kube, await tenantWith(kube, ns, [may("batch", "jobs")]), pod, annotations);
  expect(await settled()).toEqual([]);
});

test("a template's auto opens the template's ports, and not those of a pod that copies it", async ({ kube, ns }) => {
  const { pod, settled } = await published(kube, ns, "auto");
  await smuggle(
    kube,
    await tenantWith(kube, ns, [may("batch", "jobs")]),
    pod,
    prefixed({ "open-ports": "auto" }),
    [22],
  );
  expect(await settled()).toEqual([8080]);
});

test("a pod's list that was checked for one workload does not follow the pod to another", async ({ kube, ns }) => {
  const { settled } = await published(kube, ns);
  await kube.create(workload(ns, "mine", { expose: "ClusterIP" }, { replicas: 1 }));
  const mine = await podOf(kube, ns, "mine-");
  await expect.poll(() => kube.get(service(ns, "mine"))).toBeDefined();
  const tenant = await tenantWith(kube, ns, [may("", "pods"), { ...may("", "services"), resourceNames: ["mine"] }]);
  const { "open-ports-seal": seal } = marksOf(await tenant.annotate(mine, { "open-ports": "22" }));
  expect(seal).toMatch(/^deployment\/mine:/);
  await tenant.merge(mine, { metadata: { labels: { app: "web" }, ownerReferences: null } });
  expect(
    marksOf(await tenant.annotate(mine, { "open-ports-seal": seal.replace("mine", "web") }))["open-ports-seal"],
  ).toBe(seal);
  expect(await settled()).toEqual([]);
});

test("a port that was closed cannot be opened again through the pod's /status", async ({ kube, ns }) => {
  const { pod } = await published(kube, ns);
  const { annotations } = (await kube.annotate(pod, { "open-ports": "22" })).metadata;
  await kube.annotate(pod, { "open-ports": null });
  const tenant = await tenantWith(kube, ns, [may("", "pods/status")]);
  await expect(tenant.merge(pod, { metadata: { annotations } }, { subresource: "status" })).rejects.toThrow(
    "cannot be changed through /status",
  );
});

test.for([undefined, "status"])(
  "a controller's pod cannot pass for one that was created by name (%s)",
  async (subresource, { kube, ns }) => {
    const { pod } = await published(kube, ns, "7000");
    const tenant = await tenantWith(kube, ns, [may("", "pods"), may("", "pods/status")]);
    await expect(tenant.merge(pod, { metadata: { generateName: null } }, { subresource })).rejects.toThrow(
      "metadata.generateName: cannot be removed",
    );
  },
);

test("an adopted pod does not keep open what the workload closes", async ({ kube, ns }) => {
  const { web, pod, ports } = await published(kube, ns);
  await smuggle(kube, await tenantWith(kube, ns, [may("batch", "jobs")]), pod, prefixed({ "open-ports": "80:8080" }));
  await kube.annotate(web, { "open-ports": "443" });
  await expect.poll(ports).toEqual([443]);
});

test("a port keeps the name that an earlier template gave it", async ({ kube, ns }) => {
  const { web, settled } = await published(kube, ns, "http=80:8080");
  const name = async () => (await kube.get(service(ns, "web"))).spec.ports[0].name;
  await expect.poll(name).toBe("http");
  await kube.merge(web, { spec: { paused: true, template: { metadata: { annotations: null } } } });
  await settled();
  expect(await name()).toBe("http");
});

test("a pod that is created by name opens its ports, and one with generateName is told how to", async ({
  kube,
  ns,
}) => {
  const { settled } = await published(kube, ns);
  const pod = (name, list, more) =>
    manifest(
      "v1",
      "Pod",
      ns,
      name,
      { "open-ports": list },
      { metadata: { labels: { app: "web" }, ...more }, spec: { containers: containers() } },
    );
  await kube.create(pod("canary", "7000"));
  const { stderr } = await ok(
    kube.kubectl(["create", "-f", "-"], JSON.stringify(pod(undefined, "7001", { generateName: "extra-" }))),
  );
  expect(stderr).toContain("set it once the pod exists");
  expect(await settled()).toEqual([7000]);
});

test("the pods of an earlier template keep their ports open until they go", async ({ kube, ns }) => {
  const { web, ports, settled } = await published(kube, ns, "7000");
  await expect.poll(ports).toContain(7000);
  const template = { metadata: { annotations: prefixed({ "open-ports": "7001" }) } };
  await kube.merge(web, { spec: { paused: true, template } });
  expect(await settled()).toEqual([7000]);
  await kube.merge(web, { spec: { paused: false } });
  await expect.poll(async () => (await ports()).filter((port) => port < 60_000)).toEqual([80, 7001]);
});

test.for([
  ["a workload", (ns) => workload(ns, "web"), may("apps", "deployments/status"), { expose: "LoadBalancer" }],
  [
    "a Service",
    (ns) => service(ns, "web", {}, { ports: [{ port: 80 }] }),
    may("", "services/status"),
    { "ports-from": "deployment/db" },
  ],
])("the /status of %s takes no annotation of Pratique's", async ([, make, rule, marks], { kube, ns }) => {
  const object = await kube.create(make(ns));
  const tenant = await tenantWith(kube, ns, [rule]);
  const annotate = (annotations) => tenant.merge(object, { metadata: { annotations } }, { subresource: "status" });
  await expect(annotate(prefixed(marks))).rejects.toThrow("cannot be changed through /status");
  expect((await annotate({ other: "fine" })).metadata.annotations.other).toBe("fine");
});

test("a workload that is made again without expose does not get the orphaned Service", async ({ kube, ns }) => {
  const { web, ports } = await published(kube, ns);
  const tenant = await tenantWith(kube, ns, [may("apps", "deployments")]);
  await ok(tenant.orphan(web));
  await expect.poll(() => kube.get(web)).toBeUndefined();
  await tenant.create(workload(ns, "web", {}, { ports: { ssh: 22 } }));
  await expect
    .poll(() => kube.marks(service(ns, "web")))
    .toMatchObject({ state: "error", message: expect.stringContaining("remove the Service's label") });
  expect(await ports()).toEqual([80]);
  await kube.merge(service(ns, "web"), { metadata: { labels: { "pratique.dev/owned-by": null } } });
  await expect.poll(ports).toEqual([22]);
});

test("an edit that slips past admission with the removal of a finalizer changes no port", async ({ kube, ns }) => {
  const { web, ports } = await published(kube, ns);
  const tenant = await tenantWith(kube, ns, [may("apps", "deployments")]);
  await tenant.merge(web, { metadata: { finalizers: ["example.com/a", "example.com/b"] } });
  await tenant.delete(web);
  const annotations = prefixed({ "open-ports": "22" });
  await tenant.merge(web, { metadata: { finalizers: ["example.com/a"], annotations } });
  const touched = await kube.merge(service(ns, "web"), { metadata: { labels: { touched: "yes" } } });
  expect([marksOf(touched)["ports-from"], await ports()]).toEqual(["deployment/web", [80]]);
});

test.for([
  [
    "a container's port under a template's auto",
    { spec: { template: { spec: { containers: containers(22) } } } },
    "patch",
  ],
  ["adopt, while there is nothing to adopt", { metadata: { annotations: prefixed({ adopt: "always" }) } }, "delete"],
])("%s takes a right on the Service", async ([, patch, verb], { kube, ns }) => {
  const { web } = await published(kube, ns, "auto");
  const others = ["create", "patch", "delete"].filter((one) => one !== verb);
  const tenant = await tenantWith(kube, ns, [may("apps", "deployments"), may("", "services", others)]);
  await expect(tenant.merge(web, patch)).rejects.toThrow(`takes "${verb}" on services`);
});

test("opting in takes the right to create a Service, even where one is labelled for the workload", async ({
  kube,
  ns,
}) => {
  const metadata = { labels: { "pratique.dev/owned-by": "web" } };
  await kube.create(manifest("v1", "Service", ns, "web", { "ports-from": "deployment/web" }, { metadata }));
  const tenant = await tenantWith(kube, ns, [may("apps", "deployments"), may("", "services", ["patch"])]);
  await expect(tenant.create(workload(ns, "web", { expose: "LoadBalancer" }))).rejects.toThrow(
    'takes "create" on services',
  );
});

test.for(["kube-system", "pratique-system-jobs"])(
  "in %s expose does nothing and says so, and ports-from works",
  async (where, { kube, ns }) => {
    const web = await kube.create(workload(where, ns, { expose: "NodePort" }, { kind: "StatefulSet" }));
    const follower = await kube.create(
      service(where, `${ns}-own`, { "ports-from": `statefulset/${ns}` }, { ports: [{ name: "own", port: 1 }] }),
    );
    onTestFinished(() => Promise.all([web, follower].map(kube.delete)));
    await expect
      .poll(() => kube.marks(web))
      .toMatchObject({
        state: "error",
        message: expect.stringContaining("write a Service with pratique.dev/ports-from"),
      });
    await expect.poll(async () => (await kube.get(follower)).spec.ports).toHaveLength(2);
    expect(await kube.get(service(where, ns))).toBeUndefined();
  },
);
