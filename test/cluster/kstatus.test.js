import { expect } from "vitest";
import { app, IMAGE, settled, unadmitted } from "../support/apps.js";
import { freezeDeletions, test } from "../support/fixtures.js";
import { service, workload } from "../support/objects.js";

/** What kstatus makes of the fields that it reads on any kind. */
function kstatusOf({ metadata, status = {} } = {}) {
  if ((status.observedGeneration ?? metadata?.generation) !== metadata?.generation) return "InProgress";
  const holds = (type) => status.conditions?.some((one) => one.type === type && one.status === "True");
  return holds("Reconciling") ? "InProgress" : holds("Stalled") ? "Failed" : "Current";
}

test.for(["Deployment", "StatefulSet"])(
  "the Service of a %s with no pods is Current, and not Ready",
  async (kind, { kube, ns }) => {
    const web = await kube.create(workload(ns, "web", { expose: "ClusterIP" }, { kind }));
    await expect
      .poll(() => kube.marks(service(ns, "web")))
      .toMatchObject({ state: "not ready", message: expect.stringContaining("scaled to zero") });
    const idle = await kube.get(service(ns, "web"));
    expect([kstatusOf(idle), idle.status.conditions]).toMatchObject(["Current", [{ type: "Ready", status: "False" }]]);
    await kube.merge(web, { spec: { replicas: 1 } });
    await expect.poll(() => kube.marks(service(ns, "web"))).toMatchObject({ state: "ready" });
  },
);

test("so is that of a DaemonSet which no node should run", async ({ kube, ns }) => {
  const agent = workload(ns, "agent", { expose: "Headless" }, { kind: "DaemonSet" });
  agent.spec.template.spec.nodeSelector = { gpu: "yes" };
  await kube.create(agent);
  await expect
    .poll(() => kube.marks(service(ns, "agent")))
    .toMatchObject({ message: expect.stringContaining("scaled to zero") });
});

test("an App whose child is scaled to zero is ready", async ({ kube, ns }) => {
  const services = { preview: { app: { image: IMAGE, ports: ["80"], scale: { min: 0 } } } };
  expect(kstatusOf(await settled(kube, await kube.create(app(ns, "shop", { services })), "ready"))).toBe("Current");
});

test("an App that never ran is Failed, and one that waits is in progress", async ({ kube, ns }) => {
  await kube.create(service(ns, "blocked", {}, { ports: [{ port: 80 }] }));
  await unadmitted(kube, app(ns, "blocked", { ports: ["80"] }));
  await expect.poll(async () => kstatusOf(await kube.get(app(ns, "blocked")))).toBe("Failed");
  const waiting = await kube.create(app(ns, "waiting", { envFrom: [{ secretRef: { name: "late" } }] }));
  await expect
    .poll(async () => (await kube.get(waiting)).status)
    .toMatchObject({ observedGeneration: 1, appliedGeneration: 0 });
  expect(kstatusOf(await kube.get(waiting))).toBe("InProgress");
});

test("a workload with no annotation left says that its Service could not be deleted, until it is", async ({
  kube,
  ns,
}) => {
  const web = await kube.create(workload(ns, "web", { expose: "NodePort" }));
  await expect.poll(() => kube.get(service(ns, "web"))).toBeDefined();
  await kube.merge(service(ns, "web"), { metadata: { finalizers: ["example.com/balancer"] } });
  const lift = await freezeDeletions(kube, service(ns, "web"));
  await kube.annotate(web, { expose: null });
  await expect
    .poll(() => kube.marks(web))
    .toMatchObject({ state: "error", message: expect.stringMatching(/could not delete service.web.*freeze/) });
  await lift();
  await kube.merge(web, { metadata: { labels: { poke: "1" } } });
  await expect
    .poll(() => kube.marks(web))
    .toMatchObject({ state: "updating", message: expect.stringContaining("finalizers") });
  await kube.merge(service(ns, "web"), { metadata: { finalizers: null } });
  await expect.poll(() => kube.marks(web)).toEqual({});
});

test("a Service whose pods are wanted and not ready is in progress", async ({ kube, ns }) => {
  const web = workload(ns, "web", { expose: "ClusterIP" }, { replicas: 1 });
  web.spec.template.spec.serviceAccountName = "missing";
  await kube.create(web);
  await expect.poll(() => kube.marks(service(ns, "web"))).toMatchObject({ state: "not ready" });
  expect(kstatusOf(await kube.get(service(ns, "web")))).toBe("InProgress");
});
