import { expect } from "vitest";
import { ok } from "../support/kube.js";
import { at, base64, secret, service } from "../support/objects.js";
import { holds, replication, says } from "../support/replications.js";
import { consumer, fromKey, RESTARTING } from "../support/restarts.js";
import { stageNamespace, untilAvailable } from "../support/rollouts.js";
import { startClient } from "./support/client.js";
import { BUSYBOX, test } from "./support/fixtures.js";

/** It answers with the password that it started with, and is never ready on the password "bad". */
const server = (ns) =>
  consumer(ns, "web", RESTARTING, {
    replicas: 1,
    image: BUSYBOX,
    env: [fromKey("Secret", "db", "password")],
    command: [
      "sh",
      "-c",
      "echo $PASSWORD >/tmp/index.html; [ $PASSWORD = bad ] || : >/tmp/ready; exec httpd -f -p 8080 -h /tmp",
    ],
    readinessProbe: { httpGet: { path: "/ready", port: 8080 }, periodSeconds: 1 },
    // httpd is process 1, and ignores SIGTERM. So it serves this long after it has left the Service.
    pod: { terminationGracePeriodSeconds: 5 },
  });

test("a good change restarts dev and then prod with no failed request, and a bad one is reverted in dev", async ({
  kube,
  ns,
}) => {
  const [dev, prod] = await Promise.all(["dev", "prod"].map((env) => stageNamespace(kube, ns, env)));
  const source = await kube.create(secret(ns, "db", {}, { password: "first" }));
  const rollout = { by: "env", order: ["dev", "prod"], wait: "1s", timeout: "2m", onFailure: "Revert" };
  const owner = replication(ns, "db", source, { to: { namespaces: [dev, prod] }, rollout });
  await kube.apply([owner, server(dev), server(prod)]);
  const front = await kube.create(
    service(prod, "web", {}, { selector: { app: "web" }, ports: [{ port: 80, targetPort: 8080 }] }),
  );
  const answers = await startClient(kube, front);
  await expect.poll(answers).toContain("first");
  await untilAvailable(kube, server(dev));

  const podsIn = async (namespace) =>
    JSON.parse((await ok(kube.kubectl(["get", "pods", "-n", namespace, "-l", "app=web", "-o", "json"]))).stdout).items;
  const change = (password) => kube.merge(source, { data: { password: base64(password) } });
  await change("second");
  await expect.poll(answers).toContain("second");
  await says(kube, owner, "ready", "^2 of 2 in sync$");
  await expect.poll(() => podsIn(prod)).toHaveLength(1);
  const [[inDev], [inProd]] = [await podsIn(dev), await podsIn(prod)];
  const readyAt = ({ status }) => Date.parse(status.conditions.find(({ type }) => type === "Ready").lastTransitionTime);
  expect(readyAt(inDev)).toBeLessThan(Date.parse(inProd.metadata.creationTimestamp));

  const stateOfProd = async () => [await kube.get(at(source, prod)), await kube.get(server(prod)), await podsIn(prod)];
  const untouched = await stateOfProd();
  await change("bad");
  const probes = ["get", "events", "-n", dev, "--field-selector=reason=Unhealthy"];
  await expect.poll(async () => (await kube.kubectl(probes)).stdout).toContain("statuscode: 404");
  await kube.merge(owner, { spec: { rollout: { timeout: "1s" } } });
  await says(kube, owner, "error", "was reverted in stage dev: it timed out waiting for 1 workload");
  await holds(kube, at(source, dev), { password: "second" });
  await expect
    .poll(async () => (await kube.get(server(dev))).metadata.annotations["deployment.kubernetes.io/revision"])
    .toBe("4");
  await ok(kube.kubectl(["rollout", "status", "deployment/web", "-n", dev]));
  expect(await stateOfProd()).toEqual(untouched);
  const all = await answers();
  console.log(`${all.length} requests`);
  expect(new Set(all)).toEqual(new Set(["first", "second"]));
  for (const namespace of [dev, prod]) await kube.kubectl(["delete", "namespace", namespace, "--wait=false"]);
});
