import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import http from "node:http";
import https from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { freePort } from "../../../dist/sandbox/free-port.js";
import { ok } from "../../support/kube.js";
import { base64, configMap, secret } from "../../support/objects.js";
import { startProcess, waitUntil } from "./control-planes.js";

export const SYSTEM = "pratique-system";

/** What docs/guides/install.md has an administrator print. */
export async function manifestsOf(version) {
  const [crds, hub, edge] = await Promise.all(
    [["--crds"], [], ["--for-hub"]].map((flags) => version.manifests(...flags)),
  );
  return { crds, hub, edge };
}

export async function applyCrds({ hub }, { crds }) {
  await hub.apply(crds, "--server-side");
  const names = crds.map(({ metadata }) => `crd/${metadata.name}`);
  await waitUntil(
    "the CRDs",
    async () => (await hub.kubectl(["wait", "--for=condition=Established", ...names])).code === 0,
    [],
  );
}

/** The pods run nothing, so the API server is sent to a process on loopback. All else is applied as it was printed. */
function onLoopback(object, { port, ca }) {
  const webhooks = object.webhooks?.map((webhook) => ({
    ...webhook,
    clientConfig: { url: `https://127.0.0.1:${port}${webhook.clientConfig.service.path}`, caBundle: base64(ca) },
  }));
  return { ...object, webhooks };
}

export async function applyManifests({ hub, edge, address }, manifests) {
  await Promise.all([
    hub.apply(manifests.hub.map((object) => onLoopback(object, address))),
    edge.apply(manifests.edge),
  ]);
}

export async function registerEdge({ hub, edge }) {
  const stored = () => edge.get(secret(SYSTEM, "pratique-hub"));
  await waitUntil("the hub's token", async () => "token" in (await stored()).data, []);
  const kubeconfig = edge.kubeconfigWith(atob((await stored()).data.token));
  const metadata = { labels: { "pratique.dev/cluster": "edge-1", env: "prod" } };
  await hub.create(secret(SYSTEM, "edge-1", {}, { kubeconfig }, { metadata }));
}

async function request(url, { ca, method = "GET", body }) {
  const options = { ca, method, agent: false, headers: { "content-type": "application/json" } };
  const [response] = await once((ca ? https : http).request(url, options).end(body), "response");
  return { status: response.statusCode, body: await text(response) };
}

/** Runs a version as a pod of this Deployment would: with its arguments and ServiceAccount. */
async function startPod({ dir, hub, address, onStop }, version, deployment) {
  const { serviceAccountName, containers } = deployment.spec.template.spec;
  const [{ args, image, ports }] = containers;
  const name = `${image.split(":").at(-1)}-${deployment.metadata.name}`;
  const kubeconfig = join(dir, `${name}.kubeconfig`);
  const { stdout: token } = await ok(hub.kubectl(["create", "token", "-n", SYSTEM, serviceAccountName]));
  await writeFile(kubeconfig, hub.kubeconfigWith(token.trim()), { mode: 0o600 });
  const isWebhook = ports.some((port) => port.name === "webhook");
  const probePort = isWebhook ? address.probePort : await freePort();
  const https = [`--tls-cert=${address.certFile}`, `--tls-key=${address.keyFile}`, `--webhook-port=${address.port}`];
  const outsideAPod = [`--kubeconfig=${kubeconfig}`, "--host=127.0.0.1", `--probe-port=${probePort}`];
  const child = startProcess({
    name,
    command: process.execPath,
    args: [version.main, ...args, ...outsideAPod, ...(isWebhook ? https : [])],
    env: version.env,
    logFile: join(dir, `${name}.log`),
  });
  onStop(() => child.stop("SIGKILL"));
  const http = (path, options = {}) => request(`http://127.0.0.1:${probePort}${path}`, options);
  await waitUntil(name, async () => (await http("/readyz")).status === 200, [child]);
  return { child, http };
}

/** Runs a pod of each of a version's Deployments. `metrics` gives what a scrape of their Service would. */
export async function startServer(clusters, version, manifests) {
  const { hub, address } = clusters;
  const deployments = manifests.hub.filter(({ kind }) => kind === "Deployment");
  const pods = await Promise.all(deployments.map((deployment) => startPod(clusters, version, deployment)));
  const probe = configMap("default", "probe", { stamp: "true" });
  const isCalled = async () => "pratique.dev/hash" in (await hub.create(probe, { dryRun: true })).metadata.annotations;
  await waitUntil(
    "the API server to call Pratique",
    isCalled,
    pods.map(({ child }) => child),
  );
  return {
    stop: (signal) => Promise.all(pods.map(({ child }) => child.stop(signal))),
    https: (path, options) => request(`https://127.0.0.1:${address.port}${path}`, { ...options, ca: address.ca }),
    http: pods[0].http,
    metrics: async () => (await Promise.all(pods.map(({ http }) => http("/metrics")))).map(({ body }) => body).join(""),
  };
}
