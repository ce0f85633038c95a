import { expect, onTestFinished, test } from "vitest";
import { grantedNamespace } from "../support/fixtures.js";
import { ok } from "../support/kube.js";
import { base64, manifest, namespace, secret } from "../support/objects.js";
import { openSandbox } from "../support/sandbox.js";

test("a cluster that refuses its registration's credentials is reported with the Secret to fix", async () => {
  const sandbox = await openSandbox({ clusters: 2 });
  onTestFinished(() => sandbox.stop());
  const { kube, edge } = sandbox;
  const ns = await grantedNamespace(kube);
  const registration = await kube.get(secret("pratique-system", "edge-1"));
  const good = JSON.parse(Buffer.from(registration.data.kubeconfig, "base64").toString());
  const withToken = (token) => ({
    kubeconfig: base64(JSON.stringify({ ...good, users: [{ name: "edge-1", user: { token } }] })),
  });
  await kube.merge(registration, { data: withToken("expired") });
  const source = await kube.create(secret(ns, "token", { "replicate-to-clusters": "edge-1" }));
  const says = (text) =>
    expect.poll(() => kube.marks(source)).toMatchObject({ state: "error", message: expect.stringMatching(text) });
  const where = 'Secret "edge-1" in pratique-system';
  await says(`edge-1: Unauthorized; renew the credentials in ${where}$`);

  await edge.create(namespace(ns));
  await edge.create(manifest("v1", "ServiceAccount", ns, "powerless"));
  const { stdout } = await ok(edge.kubectl(["create", "token", "powerless", "-n", ns]));
  await kube.merge(registration, { data: withToken(stdout.trim()) });
  await says(`cannot \\w+ resource .*; give the user of ${where} its rights there`);
});
