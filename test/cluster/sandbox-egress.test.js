import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished } from "vitest";
import { kubeconfigOf } from "../../dist/sandbox/cluster.js";
import { grantedNamespace, test } from "../support/fixtures.js";
import { configMap, manifest, secret, service } from "../support/objects.js";
import { openSandbox } from "../support/sandbox.js";

// Every address here leads to a listener on loopback, by a way that the sandbox cannot tell from one that leads outside.

async function listener() {
  const server = createServer((socket) => {
    seen.connections++;
    socket.destroy();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  const seen = { port: server.address().port, connections: 0 };
  return seen;
}

/** Installs a webhook for the ConfigMaps of one namespace, and gives the failure of a write that calls it. */
async function failureOfWebhook(kube, ns, clientConfig) {
  const webhook = {
    name: "test.example.com",
    clientConfig,
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": ns } },
    rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["configmaps"] }],
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
  };
  const kind = ["admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"];
  const configuration = await kube.create(manifest(...kind, undefined, ns, {}, { webhooks: [webhook] }));
  onTestFinished(() => kube.delete(configuration));
  const failure = () => kube.create(configMap(ns, "probe"), { dryRun: true }).catch(({ message }) => message);
  await expect.poll(failure).toMatch(/failed calling webhook/);
  return failure();
}

test("a webhook behind a Service is not dialled", async ({ kube, ns }) => {
  const seen = await listener();
  await kube.create(service(ns, "hook", {}, { type: "ExternalName", externalName: "localhost" }));
  const failure = await failureOfWebhook(kube, ns, { service: { namespace: ns, name: "hook", port: seen.port } });
  expect([failure, seen.connections]).toEqual([expect.stringContaining("sandbox-has-no-cluster-network"), 0]);
});

test("a webhook's URL is dialled only if it names loopback", async ({ kube, ns }) => {
  const seen = await listener();
  const failure = await failureOfWebhook(kube, ns, { url: `https://LOCALHOST:${seen.port}` });
  expect([failure, seen.connections]).toEqual([expect.stringContaining("proxyconnect"), 0]);
});

test("a registered cluster is dialled only if it names loopback", async () => {
  // Other tests replicate to every cluster that the shared sandbox has.
  const { kube, stop } = await openSandbox({ features: ["replication"] });
  onTestFinished(stop);
  const [ns, seen] = [await grantedNamespace(kube), await listener()];
  const kubeconfig = kubeconfigOf([
    { name: ns, server: `https://[::ffff:127.0.0.1]:${seen.port}`, ca: "", token: "t" },
  ]);
  const metadata = { labels: { "pratique.dev/cluster": ns } };
  await kube.create(secret("pratique-system", ns, {}, { kubeconfig }, { metadata }));
  const source = await kube.create(configMap(ns, "far", { "replicate-to-clusters": ns }));
  await expect.poll(async () => (await kube.marks(source)).message).toContain("its server must be on loopback");
  expect(seen.connections).toBe(0);
});
