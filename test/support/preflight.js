import { once } from "node:events";
import { createServer } from "node:https";
import { onTestFinished, vi } from "vitest";
import { refOf } from "./kube.js";
import { authority, certificateFor, withBody } from "./loopback.js";
import { base64, manifest, namespace } from "./objects.js";
import { LABEL, web } from "./preflight-objects.js";

export * from "./preflight-objects.js";

/** The findings that kubectl has printed. */
export function findingsIn(output) {
  const lines = output.matchAll(
    /^(Warning: |\* |The \w+ "[^"]*" is invalid: )(?:([a-z]+[.[]\S*|spec): )?(.*) \[([a-z-]+)\]$/gm,
  );
  return [...lines].map(([, head, field = "", message, code]) => ({
    severity: head === "Warning: " ? "warning" : "error",
    field,
    code,
    message,
  }));
}

/** The same, each as `SEVERITY CODE FIELD`. */
export const briefly = (output) =>
  findingsIn(output).map(({ severity, code, field }) => `${severity} ${code} ${field}`.trim());

/** Labels a namespace, and waits until the API server knows it and the namespace can have pods. */
export async function label(kube, ns, level, labels) {
  await kube.merge(namespace(ns), { metadata: { labels: { [LABEL]: level, ...labels } } });
  await vi.waitUntil(() => kube.get(manifest("v1", "ServiceAccount", ns, "default")), { timeout: 45_000 });
  const probe = web(ns, { name: "probe", container: { image: "probe:" } });
  async function isChecked() {
    let said = "";
    const write = { do: "create", ref: refOf(probe), object: probe, dryRun: true };
    await kube.client.write(write, { onWarnings: (all) => (said += all) }).catch(({ message }) => (said += message));
    return said.includes("bad-image");
  }
  await vi.waitUntil(isChecked, { timeout: 45_000 });
}

/**
 * Another webhook on a namespace's pods, until the test ends. `answer` is given each pod that is not `plain`, and gives
 * the fields of the response, or nothing for no answer at all.
 */
export async function podWebhook(kube, ns, answer, { type = "Mutating", ...fields } = {}) {
  let calls = 0;
  const listener = withBody((_, response, body) => {
    const { request: review, ...head } = JSON.parse(body);
    calls++;
    const answered = review.object.metadata.name === "plain" ? {} : answer(review.object, review);
    if (answered) response.end(JSON.stringify({ ...head, response: { uid: review.uid, allowed: true, ...answered } }));
  });
  const server = createServer(await certificateFor("127.0.0.1"), listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const webhook = {
    name: "pods.example.com",
    clientConfig: { url: `https://127.0.0.1:${server.address().port}`, caBundle: base64(authority.cert) },
    rules: [{ operations: ["CREATE"], apiGroups: [""], apiVersions: ["v1"], resources: ["pods"] }],
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": ns } },
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
    ...fields,
  };
  const kind = `${type}WebhookConfiguration`;
  const configuration = await kube.create(
    manifest("admissionregistration.k8s.io/v1", kind, undefined, ns, {}, { webhooks: [webhook] }),
  );
  onTestFinished(async () => {
    await kube.delete(configuration);
    server.close().closeAllConnections();
  });
  const plain = manifest("v1", "Pod", ns, "plain", {}, { spec: web(ns).spec.template.spec });
  await vi.waitUntil(() => kube.create(plain, { dryRun: true }).then(() => calls > 0), { timeout: 45_000 });
  return server;
}

export const patching = (...operations) => ({ patchType: "JSONPatch", patch: base64(JSON.stringify(operations)) });
