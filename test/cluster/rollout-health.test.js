import { describe, expect } from "vitest";
import { app, named, settled } from "../support/apps.js";
import { eventually } from "../support/clusters.js";
import { ok } from "../support/kube.js";
import { base64, namespace, secret } from "../support/objects.js";
import { says, textsOf } from "../support/replications.js";
import { fromKey, hashOn, RESTARTING, templatesOf } from "../support/restarts.js";
import { released, stageNamespace, STUCK, test, timedOut, untilAvailable, userOfDb } from "../support/rollouts.js";

const waitingFor = (text) => ({ waitingFor: [{ message: expect.stringContaining(text) }] });

const setReady = (kube, pod, status) =>
  kube.merge(pod, { status: { conditions: [{ type: "Ready", status }] } }, { subresource: "status" });

describe.concurrent("a stage", () => {
  test("waits for a StatefulSet and an App to restart", async ({ kube, ns }) => {
    const it = await released(kube, ns, { rollout: { manual: ["prod"] } });
    const dev = `${ns}-dev`;
    const [api, db] = [
      app(dev, "api", { image: "app:1", env: [fromKey("Secret", "db", "password")] }),
      userOfDb(dev, "db", undefined, { kind: "StatefulSet" }),
    ];
    await kube.apply([api, db]);
    await Promise.all([settled(kube, api, "ready"), untilAvailable(kube, db)]);
    const before = await hashOn(kube, named("Deployment", dev, "api"));
    await kube.delete(userOfDb(dev));
    await it.change("second");
    expect(await it.until({ phase: "AwaitingApproval" })).not.toHaveProperty("timeOnly");
    expect(await hashOn(kube, named("Deployment", dev, "api"))).not.toBe(before);
    expect((await kube.get(db)).status).toMatchObject({
      observedGeneration: 2,
      updatedReplicas: 1,
      availableReplicas: 1,
    });
  });

  test("is not held up by what was broken, paused or blocked before, and says that no restart was verified", async ({
    kube,
    ns,
  }) => {
    const it = await released(kube, ns, { texts: { user: "app" } });
    const dev = `${ns}-dev`;
    await kube.merge(userOfDb(dev), { spec: { paused: true } });
    await kube.create(userOfDb(dev, "broken", undefined, { pod: { schedulerName: "nobody" } }));
    await kube.create(userOfDb(dev, "none", undefined, { replicas: 0 }));
    const bystanders = [
      userOfDb(dev, "plain", {}),
      userOfDb(dev, "other-key", undefined, { env: [fromKey("Secret", "db", "user")] }),
      userOfDb(dev, "on-delete", undefined, { kind: "StatefulSet", spec: { updateStrategy: { type: "OnDelete" } } }),
    ];
    await Promise.all(bystanders.map(async (one) => untilAvailable(kube, await kube.create(one))));
    await kube.create(namespace(`other-${ns}`, {}, { env: "dev" }));
    await kube.create(secret(`other-${ns}`, "db"));
    await kube.annotate(namespace(ns), { "allow-replicate-to": `${ns}-*, other-${ns}` });
    await kube.merge(it.owner, { spec: { to: { namespaces: [`${ns}-*`, `other-${ns}`] } } });
    await says(kube, it.owner, "error", "in the way");
    await it.change("second");
    await it.until({ phase: "Complete", timeOnly: ["stage dev, where no available workload restarts for it"] });
    expect(await it.passwords()).toEqual(["second", "second"]);
  });

  test("excuses what breaks after it has passed, and what stays broken on the last good content", async ({
    kube,
    ns,
  }) => {
    const it = await released(kube, ns, { rollout: { manual: ["prod"], onFailure: "Revert" } });
    const broken = (name) => kube.create(userOfDb(`${ns}-dev`, name, undefined, { pod: { schedulerName: "nobody" } }));
    await it.change("second");
    await it.until({ phase: "AwaitingApproval" });
    await templatesOf(kube, await broken("early"));
    await it.change("bad");
    await it.until(STUCK);
    await broken("late");
    await it.set({ timeout: "1s" });
    await it.until({ phase: "Reverted" });
    await eventually(async () => expect(await it.progress()).not.toHaveProperty("baselines"));
    await it.set({ timeout: "2m" });
    await it.change("third");
    await it.until({ phase: "AwaitingApproval" });
  });

  test("counts a Deployment that is available without all of its pods", async ({ kube, ns }) => {
    const it = await released(kube, ns);
    const strategy = { rollingUpdate: { maxUnavailable: 1 } };
    const short = await kube.create(userOfDb(`${ns}-dev`, "short", {}, { replicas: 2, spec: { strategy } }));
    const available = (n) => eventually(async () => expect((await kube.get(short)).status.availableReplicas).toBe(n));
    await available(2);
    const pods = await kube.client.list({ resource: "pods", namespace: `${ns}-dev` });
    await setReady(
      kube,
      named("Pod", `${ns}-dev`, pods.find(({ metadata }) => metadata.labels.app === "short").metadata.name),
      "False",
    );
    await available(1);
    await it.change("second");
    await it.until({ phase: "Complete" });
  });

  test("counts a workload again once it has been well", async ({ kube, ns }) => {
    const it = await released(kube, ns, { rollout: { wait: "1h" } });
    const db = await kube.create(userOfDb(`${ns}-dev`, "db", {}, { kind: "StatefulSet" }));
    const pod = named("Pod", `${ns}-dev`, "db-0");
    await untilAvailable(kube, db);
    await setReady(kube, pod, "False");
    await eventually(async () => expect((await kube.get(db)).status.availableReplicas).toBe(0));
    await it.change("second");
    await it.until({ wasHealthy: true, baselines: [{ broken: [expect.any(String)] }] });
    await setReady(kube, pod, "True");
    await it.until({ baselines: [{ broken: [] }] });
    await setReady(kube, pod, "False");
    expect(await it.until(waitingFor("0 of 1 pod available"))).not.toHaveProperty("healthySince");
  });

  test("is not passed by a rollback of the workload that fails it, or by deleting or remaking that", async ({
    kube,
    ns,
  }) => {
    const it = await released(kube, ns);
    const web = userOfDb(`${ns}-dev`);
    await it.change("bad");
    await it.until(STUCK);
    await ok(kube.kubectl(["rollout", "undo", "deployment/web", "-n", `${ns}-dev`]));
    await it.until(waitingFor("was rolled back"));
    await says(kube, web, "paused", "a restart was rolled back, so its pods may have earlier content");
    await kube.annotate(web, { "restart-on-change": null });
    await it.until(waitingFor("none is left"));
    await kube.annotate(web, RESTARTING);
    await kube.merge(it.source, { data: { other: base64("new") } });
    await eventually(async () => expect(await textsOf(kube, secret(`${ns}-dev`, "db"))).toHaveProperty("other"));
    await it.until(waitingFor("none is left"));
    await kube.delete(web);
    await kube.create(web);
    expect(await timedOut(it, waitingFor("0 of 1 pod available"))).toMatchObject({ phase: "Halted" });

    // Nor does another name for the stage excuse what the revision has broken.
    await it.set({ order: ["development", "prod"] });
    await kube.merge(namespace(`${ns}-dev`), { metadata: { labels: { env: "development" } } });
    await it.until({ phase: "Progressing", stage: "development", ...waitingFor("0 of 1 pod available") });
    expect(await it.passwords()).toEqual(["bad", "first"]);
  });

  test("is not passed by deleting the replica on which a workload fails", async ({ kube, ns }) => {
    const it = await released(kube, ns, { texts: { user: "app" } });
    const other = await stageNamespace(kube, ns, "dev", "other");
    await untilAvailable(
      kube,
      await kube.create(userOfDb(other, "api", undefined, { env: [fromKey("Secret", "db", "user")], pod: {} })),
    );
    await kube.merge(it.source, { data: { user: base64("new"), password: base64("bad") } });
    await it.until(STUCK);
    await kube.delete(secret(`${ns}-dev`, "db"));
    await eventually(async () => expect(await it.passwordIn("dev")).toBe("bad"));
    expect(await timedOut(it)).toMatchObject({ phase: "Halted", stage: "dev" });
  });
});
