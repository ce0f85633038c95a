import { expect } from "vitest";
import { may, test, userWith } from "../support/fixtures.js";
import { ok } from "../support/kube.js";
import { manifest, portsOf, service, workload } from "../support/objects.js";

/** An exposed Deployment with two pods, and a function that gives its Service's ports. */
async function twoPods(kube, ns, ports) {
  const web = await kube.create(workload(ns, "web", { expose: "ClusterIP" }, { replicas: 2, ports }));
  const list = () => kube.client.list({ resource: "pods", namespace: ns });
  await expect.poll(list).toHaveLength(2);
  await expect.poll(() => kube.get(web)).toMatchObject({ status: { readyReplicas: 2 } });
  await expect.poll(() => kube.marks(web)).toMatchObject({ state: "ready" });
  const pods = (await list()).map(({ metadata }) => manifest("v1", "Pod", ns, metadata.name));
  return { web, pods, open: async () => portsOf(await kube.get(service(ns, "web"))) };
}

test("an exposed workload that opens no port is told so, unless its Service is headless", async ({ kube, ns }) => {
  const bare = (name, expose) => workload(ns, name, { expose }, { ports: {} });
  const advice = "give a container a port, or set pratique.dev/open-ports";
  expect((await kube.apply(bare("web", "ClusterIP"))).stderr).toContain(advice);
  await expect.poll(async () => (await kube.marks(bare("web"))).message).toContain(advice);
  expect((await kube.apply(bare("names", "Headless"))).stderr).toBe("");
});

test("a port is open while any live pod has it open", async ({ kube, ns }) => {
  const {
    pods: [a, b],
    open,
  } = await twoPods(kube, ns, {});
  expect(await open()).toEqual(["placeholder=65535:65535/TCP"]);
  await ok(kube.kubectl(["annotate", "-n", ns, "pod", a.metadata.name, "pratique.dev/open-ports=7000-7001, 53/UDP"]));
  await kube.annotate(b, { "open-ports": "7001, 7002" });
  await expect
    .poll(open)
    .toEqual(["7000-tcp=7000:7000/TCP", "7001-tcp=7001:7001/TCP", "7002-tcp=7002:7002/TCP", "53-udp=53:53/UDP"]);
  await kube.annotate(a, { "open-ports": null });
  await expect.poll(open).toEqual(["7001-tcp=7001:7001/TCP", "7002-tcp=7002:7002/TCP"]);
  await kube.delete(b);
  await expect.poll(open).toEqual(["placeholder=65535:65535/TCP"]);
});

test("a pod's list gives an application protocol for as long as the pod has it", async ({ kube, ns }) => {
  const { pods } = await twoPods(kube, ns);
  const spoken = async () => (await kube.get(service(ns, "web"))).spec.ports.map((port) => port.appProtocol);
  await kube.annotate(pods[0], { "open-ports": "7000/ws, 8080/http" });
  await expect.poll(spoken).toEqual(["kubernetes.io/ws", "http"]);
  await kube.annotate(pods[0], { "open-ports": null });
  await expect.poll(spoken).toEqual([undefined]);
});

test("a pod that has ended holds no port open, and a write to the Service closes none", async ({ kube, ns }) => {
  const {
    pods: [pod],
    open,
  } = await twoPods(kube, ns);
  await kube.annotate(pod, { "open-ports": "7000" });
  await expect.poll(open).toHaveLength(2);
  expect((await kube.merge(service(ns, "web"), { metadata: { labels: { a: "b" } } })).spec.ports).toHaveLength(2);
  await kube.merge(pod, { status: { phase: "Failed" } }, { subresource: "status" });
  await expect.poll(open).toEqual(["http=8080:8080/TCP"]);
});

test.for([
  ["clashes with the workload's", "8080:9000", "port 8080/tcp goes to both 8080 and 9000"],
  ["takes the union past 1,000", "1-1000", "more than 1000 ports"],
])("a pod's port that %s is reported, and the last good ports stay", async ([, list, why], { kube, ns }) => {
  const {
    web,
    pods: [pod],
    open,
  } = await twoPods(kube, ns);
  await kube.annotate(pod, { "open-ports": "7000" });
  await expect.poll(open).toHaveLength(2);
  await kube.annotate(pod, { "open-ports": list });
  for (const object of [web, service(ns, "web")]) {
    await expect
      .poll(() => kube.marks(object))
      .toMatchObject({ state: "error", message: expect.stringMatching(`pod/${pod.metadata.name}: .*${why}`) });
  }
  expect(await open()).toEqual(["7000-tcp=7000:7000/TCP", "http=8080:8080/TCP"]);
  await kube.annotate(pod, { "open-ports": "" });
  await expect.poll(() => kube.marks(web)).toMatchObject({ state: "ready" });
  expect(await open()).toEqual(["http=8080:8080/TCP"]);
});

test("a pod's list is checked, and opening a port takes the right to change the Service", async ({ kube, ns }) => {
  const {
    pods: [pod],
  } = await twoPods(kube, ns);
  await expect(kube.annotate(pod, { "open-ports": "8/icmp" })).rejects.toThrow("a Service cannot carry");
  const annotate = [
    "annotate",
    "-n",
    ns,
    "pod",
    pod.metadata.name,
    "pratique.dev/open-ports=22",
    await userWith(kube, ns, "app", [may("", "pods")]),
  ];
  expect((await kube.kubectl(annotate)).stderr).toContain('takes "patch" on services "web"');
  await userWith(kube, ns, "app", [{ ...may("", "services", ["patch"]), resourceNames: ["web"] }]);
  await expect.poll(async () => (await kube.kubectl(annotate)).code).toBe(0);
});

test("a pod template's list is checked like a pod's, and another controller's pods open nothing", async ({
  kube,
  ns,
}) => {
  const {
    web,
    pods: [pod],
    open,
  } = await twoPods(kube, ns);
  const as = await userWith(kube, ns, "dev", [may("apps", "deployments")]);
  const template = (list) => ({
    metadata: { labels: { app: "web" }, annotations: { "pratique.dev/open-ports": list } },
  });
  await expect(kube.merge(web, { spec: { template: template("90-80") } })).rejects.toThrow(
    "spec.template.metadata.annotations",
  );
  const patch = JSON.stringify({ spec: { template: template("22") } });
  expect((await kube.kubectl(["patch", "-n", ns, "deployment/web", "-p", patch, as])).stderr).toContain(
    'takes "patch" on services',
  );

  const spec = { template: { ...template("22"), spec: { ...web.spec.template.spec, restartPolicy: "Never" } } };
  await kube.create(manifest("batch/v1", "Job", ns, "intruder", {}, { spec }));
  await expect.poll(() => kube.client.list({ resource: "pods", namespace: ns })).toHaveLength(3);
  await kube.annotate(pod, { "open-ports": "7000" });
  await expect.poll(open).toEqual(["7000-tcp=7000:7000/TCP", "http=8080:8080/TCP"]);
});
