import { expect } from "vitest";
import { test } from "../support/fixtures.js";
import { portsOf, service, workload } from "../support/objects.js";
import { routes } from "../support/traffic.js";

/** Two pods of a version, which listen on one port. A new pod becomes ready but never available, so a rollout stops there. */
function version(ns, label, marks, port) {
  const web = workload(ns, "web", marks, { replicas: 2 });
  web.spec.template.metadata.labels.version = label;
  web.spec.template.spec.containers[0].ports = [port];
  return { ...web, spec: { ...web.spec, minReadySeconds: label === "v1" ? 0 : 500 } };
}

/** Starts a rollout, and waits until it has two old pods and a new one. */
async function halfway(kube, before, after) {
  const status = async () => (await kube.get(before)).status;
  await kube.apply(before);
  await expect.poll(status).toMatchObject({ availableReplicas: 2 });
  await expect.poll(() => kube.marks(service(before.metadata.namespace, "web"))).toMatchObject({ state: "ready" });
  await kube.apply(after);
  await expect.poll(status).toMatchObject({ readyReplicas: 3, updatedReplicas: 1 });
}

const finish = (kube, web) => kube.merge(web, { spec: { minReadySeconds: 0 } });
const exposed = (list) => ({ expose: "ClusterIP", "open-ports": list });

test("a named port that moves reaches old and new pods, each on its own number", async ({ kube, ns }) => {
  const at = (label, port) => version(ns, label, exposed(`http=80:${port}`), { name: "web", containerPort: port });
  await halfway(kube, at("v1", 8080), at("v2", 9090));
  await expect.poll(() => routes(kube, ns)).toBe("80>v1:8080 80>v2:9090");
  await finish(kube, at("v2", 9090));
  await expect.poll(async () => portsOf(await kube.get(service(ns, "web")))).toEqual(["http=80:9090/TCP"]);
});

test("an unnamed port that moves reaches the old pods, and then the new", async ({ kube, ns }) => {
  const at = (label, port) => version(ns, label, { "open-ports": `http=80:${port}` }, { containerPort: port });
  const file = await kube.create(service(ns, "web", { "ports-from": "deployment/web" }));
  await halfway(kube, at("v1", 8080), at("v2", 9090));
  await expect.poll(async () => (await kube.marks(file)).message).toContain("only the old pods");
  await expect.poll(() => routes(kube, ns)).toBe("80>v1:8080");
  const optOut = ["annotate", "-n", ns, "service/web", "pratique.dev/ports-from-", "--dry-run=server", "-o=json"];
  expect(JSON.parse((await kube.kubectl(optOut)).stdout).spec.selector).toEqual({ app: "web" });

  await kube.merge(at("v2", 9090), { spec: { strategy: { rollingUpdate: { maxSurge: 2 } } } });
  await expect.poll(async () => (await kube.marks(file)).message).toContain("only the new pods");
  await expect.poll(() => routes(kube, ns)).toBe("80>v2:9090");
  await finish(kube, at("v2", 9090));
  await expect.poll(async () => (await kube.get(file)).spec.selector).toEqual({ app: "web" });
});

test("an auto port that is renumbered stays open while old pods have it, unless the list closes it", async ({
  kube,
  ns,
}) => {
  const at = (label, port) => version(ns, label, exposed("auto"), { name: "http", containerPort: port });
  await halfway(kube, at("v1", 8080), at("v2", 9090));
  await expect.poll(() => routes(kube, ns)).toBe("8080>v1:8080 8080>v2:9090 9090>v1:8080 9090>v2:9090");
  await kube.annotate(at("v2", 9090), { "open-ports": "auto, !8080" });
  await expect
    .poll(async () => (await kube.get(service(ns, "web"))).spec.ports.map(({ port }) => port))
    .toEqual([9090]);
});

test("a StatefulSet's Service follows its partition from the old pods to the new", async ({ kube, ns }) => {
  function at(label, port, partition) {
    const { spec, ...web } = version(ns, label, exposed(`80:${port}`), { containerPort: port });
    const own = {
      replicas: 3,
      minReadySeconds: 0,
      serviceName: "web",
      updateStrategy: { rollingUpdate: { partition } },
    };
    return { ...web, kind: "StatefulSet", spec: { ...spec, ...own } };
  }
  await kube.apply(at("v1", 8080, 0));
  await expect.poll(async () => (await kube.get(at("v1"))).status).toMatchObject({ readyReplicas: 3 });
  await expect.poll(() => routes(kube, ns)).toBe("80>v1:8080");
  for (const [partition, expected] of [
    [2, "80>v1:8080"],
    [1, "80>v2:9090"],
  ]) {
    await kube.apply(at("v2", 9090, partition));
    await expect
      .poll(async () => (await kube.get(at("v2"))).status)
      .toMatchObject({ readyReplicas: 3, updatedReplicas: 3 - partition });
    await expect.poll(() => routes(kube, ns)).toBe(expected);
  }
});

test("a label that changes is left out of the selector until the old pods are gone", async ({ kube, ns }) => {
  const selector = { matchExpressions: [{ key: "app", operator: "In", values: ["web"] }] };
  const [v1, v2] = ["v1", "v2"]
    .map((label) => version(ns, label, exposed("auto"), { containerPort: 80 }))
    .map((web) => ({ ...web, spec: { ...web.spec, selector } }));
  await halfway(kube, v1, v2);
  await expect.poll(() => routes(kube, ns)).toBe("80>v1:80 80>v2:80");
  await finish(kube, v2);
  await expect
    .poll(async () => (await kube.get(service(ns, "web"))).spec.selector)
    .toEqual({ app: "web", version: "v2" });
});
