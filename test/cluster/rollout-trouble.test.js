import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { proxyToEdge, startController } from "../support/controllers.js";
import { grantedNamespace } from "../support/fixtures.js";
import { base64, configMap, secret } from "../support/objects.js";
import { says } from "../support/replications.js";
import { consumer, fromKey, hashOn, pastQuietPeriod, restartedBy, RESTARTING } from "../support/restarts.js";
import { playPods, released, stageNamespace } from "../support/rollouts.js";
import { openSandbox } from "../support/sandbox.js";

let sandbox, kube, edge;
beforeAll(async () => ({ kube, edge } = sandbox = await openSandbox({ clusters: 2, controller: false })));
afterAll(() => sandbox?.stop());

const STEADY = { flags: ["--api-timeout=8s"] };

/** A rollout whose stage `canary` is all of edge-1, by the label of its registration, and whose `prod` is on the hub. */
async function throughEdge(fault) {
  await kube.merge(secret("pratique-system", "edge-1"), { metadata: { labels: { env: "canary" } } });
  const { proxy, restore } = await proxyToEdge(sandbox);
  proxy.fault = fault;
  const controller = await startController(sandbox, STEADY);
  const ns = await grantedNamespace(kube);
  onTestFinished(playPods(kube, ns));
  await stageNamespace(edge, ns, "prod", "there");
  const to = { namespaces: [`${ns}-*`], clusters: ["local", "edge-1"] };
  const it = await released(kube, ns, { envs: ["prod"], rollout: { order: ["canary", "prod"] }, spec: { to } });
  onTestFinished(() => kube.delete(it.owner).then(restore));
  return { ns, it, proxy, controller };
}

test("an edge that is cut off in its stage halts the rollout, which the metrics show", async () => {
  const { ns, it, proxy, controller } = await throughEdge(() => undefined);
  await it.set({ wait: "1h" });
  await it.change("second");
  await it.until({ stage: "canary", wasHealthy: true });
  proxy.fault = () => "reset";
  proxy.resetWatches();
  const cutOff = [{ cluster: "edge-1", message: expect.stringContaining("cannot be read") }];
  await it.until({ waitingFor: cutOff });
  await it.set({ wait: "0s", timeout: "1s" });
  await it.until({ phase: "Halted", stage: "canary", reason: "Timeout", failed: cutOff });
  const halted = `pratique_replication_rollouts{source_namespace="${ns}",name="db",phase="Halted",stage="canary"}`;
  await expect.poll(() => controller.metric(halted)).toBe(1);
  expect([await it.passwordIn("there", edge), await it.passwordIn("prod")]).toEqual(["second", "first"]);

  proxy.fault = () => undefined;
  await it.set({ timeout: "2m" });
  await it.change("third");
  await it.until({ phase: "Complete" });
  await expect.poll(() => controller.metric("pratique_replication_rollouts")).toBe(0);
});

test("at an edge whose workloads the hub may not read, no restart is verified, and the status says so", async () => {
  const name = "pratique-hub";
  const ref = { resource: "clusterroles.rbac.authorization.k8s.io", name };
  const role = await edge.client.get(ref);
  await edge.merge(role, { rules: role.rules.filter(({ apiGroups }) => !apiGroups.includes("apps")) });
  onTestFinished(() => edge.merge(role, { rules: role.rules }));
  const { it, controller } = await throughEdge(() => undefined);
  await it.change("second");
  await it.until({ phase: "Complete" });
  await says(kube, it.owner, "ready", "no restart was verified in edge-1, whose workloads the hub may not read");
  expect(await controller.metric('pratique_restarts_total{kind="deployments.apps"}')).toBe(1);
});

test("a change that is made while no controller runs is caught up, and neither a new start nor a new key restarts anything", async () => {
  const ns = await grantedNamespace(kube);
  const [settings, db] = [await kube.create(configMap(ns, "settings")), await kube.create(secret(ns, "db"))];
  const [changed, same] = await Promise.all([
    kube.create(consumer(ns, "changed", RESTARTING, { env: [fromKey("ConfigMap", "settings", "key")] })),
    kube.create(consumer(ns, "same", RESTARTING, { env: [fromKey("Secret", "db", "password")] })),
  ]);
  await kube.merge(settings, { data: { key: "2" } });
  await sandbox.webhook.stop();
  await kube.delete(secret("pratique-system", "pratique-key"));
  await sandbox.installation.waitToBeCalled(await sandbox.installation.start("webhook"));
  await restartedBy(kube, changed, () => startController(sandbox, STEADY));
  await pastQuietPeriod(kube, ns);
  expect(await hashOn(kube, same)).toBeUndefined();
  await restartedBy(kube, same, () => kube.merge(db, { data: { password: base64("2") } }));
});
