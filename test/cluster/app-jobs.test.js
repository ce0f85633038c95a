import { expect } from "vitest";
import { allOf, app, containing, IMAGE, named, podOf, runOf, settled, statusComesTo } from "../support/apps.js";
import { eventually } from "../support/clusters.js";
import { test } from "../support/fixtures.js";
import { listOf, ok } from "../support/kube.js";

const MIGRATE = { name: "migrate", command: ["migrate"], workload: { backoffLimit: 0 } };
const imageIn = async (kube, object, pick = (stored) => stored) => {
  const stored = await kube.get(object);
  return stored && podOf(pick(stored)).containers[0].image;
};
const imageOf = (kube, ns) => imageIn(kube, named("Deployment", ns, "web"));
const jobsIn = async (kube, ns) => (await allOf(kube, "jobs.batch", ns)).map(({ metadata }) => metadata.name);

async function running(kube, ns, spec) {
  const web = await kube.create(app(ns, "web", { beforeRollout: [MIGRATE], ...spec }));
  await (await runOf(kube, ns, "migrate")).end();
  await settled(kube, web, "ready");
  return web;
}

test.concurrent(
  "Jobs run in order before the first pods, which also wait for a service",
  async ({ kube, ns, expect }) => {
    const services = { db: { ref: "db", wait: true } };
    const web = await kube.create(
      app(ns, "web", { ports: [80], services, beforeRollout: [MIGRATE, { name: "seed" }] }),
    );
    await statusComesTo(kube, web, { state: "pending", message: containing("spec.services.db.wait") });
    await expect.poll(() => kube.get(named("Service", ns, "web"))).toBeDefined();
    expect(await jobsIn(kube, ns)).toEqual([]);

    const db = await kube.create(app(ns, "db", { ports: [5432] }));
    await (await runOf(kube, ns, "migrate")).end();
    const seed = await runOf(kube, ns, "seed");
    expect(await imageOf(kube, ns)).toBeUndefined();
    await seed.end();
    await settled(kube, web, "ready");

    // What is not in the template runs no Job, nor does deleting one, and running pods wait for no service.
    await Promise.all([kube.delete(db), kube.delete(seed.job)]);
    await kube.merge(web, { spec: { scale: { min: 2 } } });
    await statusComesTo(kube, web, { appliedGeneration: 2, pods: "2/2" });
    expect(await jobsIn(kube, ns)).toEqual([containing("web-migrate-")]);
  },
);

test.concurrent(
  "a failed Job is named, the old pods and cron jobs stay, and deleting it tries again",
  async ({ kube, ns }) => {
    const web = await running(kube, ns, {
      ports: [80],
      routes: [{}],
      cronJobs: [{ name: "report", schedule: "@yearly" }],
    });
    const images = async () => [
      await imageOf(kube, ns),
      await imageIn(kube, named("CronJob", ns, "web-report"), ({ spec }) => spec.jobTemplate),
    ];
    const next = { ...app(ns, "web", web.spec), spec: { ...web.spec, image: "web:2" } };
    const { output } = await ok(kube.pratique(["plan", "-f", "-"], listOf(next)));
    expect([output, output.includes("warning")]).toEqual([
      expect.stringMatching(/deployment\/web[^]*\+.*web:2/),
      false,
    ]);
    await kube.merge(web, { spec: { image: "web:2" } });
    const failing = await runOf(kube, ns, "migrate");
    await failing.end(3);
    await statusComesTo(kube, web, {
      state: "error",
      pods: "1/1",
      errors: [expect.stringMatching(/^spec.beforeRollout\[0\]: job.* failed.*exit code 3/)],
    });
    expect([failing.image, await images()]).toEqual(["web:2", [IMAGE, IMAGE]]);
    const tree = async () => (await ok(kube.pratique(["status", "app/web", "-n", ns]))).stdout;
    expect(await tree()).toMatch(new RegExp(`─ job/${failing.job.metadata.name} +error `));

    await kube.delete(failing.job);
    const retry = await runOf(kube, ns, "migrate");
    await eventually(async () => expect(await tree()).toMatch(/─ job\/web-migrate-\w+ +updating +has not finished/));
    await retry.end();
    await settled(kube, web, "ready");
    expect([await images(), await jobsIn(kube, ns)]).toEqual([["web:2", "web:2"], [failing.job.metadata.name]]);

    // Nothing that serves gives way to what only the new pods would have.
    const routed = async () =>
      (await kube.get(named("Ingress", ns, "web"))).spec.rules[0].http.paths[0].backend.service.port;
    await kube.merge(web, { spec: { ports: [90], cronJobs: [{ name: "renamed", schedule: "@yearly" }] } });
    await runOf(kube, ns, "migrate");
    expect([await routed(), await images()]).toEqual([{ number: 80 }, ["web:2", "web:2"]]);
  },
);

test.concurrent(
  "a newer spec replaces a Job that never started, and waits for one that has",
  async ({ kube, ns, expect }) => {
    const web = await running(kube, ns, {
      beforeRollout: [{ ...MIGRATE, sidecars: [{ name: "proxy", image: IMAGE }] }],
    });
    await kube.merge(web, { spec: { image: "web:typo" } });
    const stuck = await runOf(kube, ns, "migrate");
    const initContainerStatuses = [{ name: "proxy", image: IMAGE, state: { running: {} } }];
    await kube.merge(stuck.pod, { status: { initContainerStatuses } }, { subresource: "status" });
    await kube.merge(web, { spec: { image: "web:2" } });
    await expect.poll(() => jobsIn(kube, ns)).toEqual([expect.not.stringContaining(stuck.job.metadata.name)]);
    const second = await runOf(kube, ns, "migrate");
    await second.start();
    await kube.merge(web, { spec: { image: "web:3" } });
    await statusComesTo(kube, web, {
      message: containing(`waiting for job/${second.job.metadata.name}, of an earlier spec`),
    });
    expect(await jobsIn(kube, ns)).toEqual([second.job.metadata.name]);

    await second.end();
    const third = await runOf(kube, ns, "migrate");
    expect([second.image, third.image, await imageOf(kube, ns)]).toEqual(["web:2", "web:3", IMAGE]);
  },
);

test.concurrent("a rollback is put back with no Job, even if the last one is gone", async ({ kube, ns, expect }) => {
  const web = await running(kube, ns);
  await kube.merge(web, { spec: { image: "web:2" } });
  const run = await runOf(kube, ns, "migrate");
  await run.end();
  await settled(kube, web, "ready");
  await kube.delete(run.job);
  await ok(kube.kubectl(["rollout", "undo", "deployment/web", "-n", ns]));
  await expect.poll(() => imageOf(kube, ns)).toBe("web:2");
  expect(await jobsIn(kube, ns)).toEqual([]);
});
