import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import http from "node:http";
import https from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { ok } from "../../support/kube.js";
import { base64, configMap, secret } from "../../support/objects.js";
import { startProcess, waitUntil } from "./control-planes.js";

export const SYSTEM = "pratique-system";

/** What docs/install.md has an administrator print. */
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

/** Runs a version as its Deployment would: with that one's arguments and ServiceAccount. */
export async function startServer({ dir, hub, address, onStop }, version, manifests) {
  const { serviceAccountName, containers } = manifests.hub.find(({ kind }) => kind === "Deployment").spec.template.spec;
  const [{ args, image }] = containers;
  const name = image.split(":").at(-1);
  const kubeconfig = join(dir, `${name}.kubeconfig`);
  const { stdout: token } = await ok(hub.kubectl(["create", "token", "-n", SYSTEM, serviceAccountName]));
  await writeFile(kubeconfig, hub.kubeconfigWith(token.trim()), { mode: 0o600 });
  const { ca, port, probePort, certFile, keyFile } = address;
  const outsideAPod = [
    ...[`--kubeconfig=${kubeconfig}`, `--tls-cert=${certFile}`, `--tls-key=${keyFile}`],
    ...["--host=127.0.0.1", `--webhook-port=${port}`, `--probe-port=${probePort}`],
  ];
  const child = startProcess({
    name: `the ${name} version`,
    command: process.execPath,
    args: [version.main, ...args, ...outsideAPod],
    env: version.env,
    logFile: join(dir, `${name}.log`),
  });
  onStop(() => child.stop("SIGKILL"));

  const server = {
    stop: child.stop,
    https: (path, options) => request(`https://127.0.0.1:${port}${path}`, { ...options, ca }),
    http: (path, options = {}) => request(`http://127.0.0.1:${probePort}${path}`, options),
    metrics: async () => (await server.http("/metrics")).body,
  };
  const probe = configMap("default", "probe", { stamp: "true" });
  const isCalled = async () => "pratique.dev/hash" in (await hub.create(probe, { dryRun: true })).metadata.annotations;
  await waitUntil("the API server to call Pratique", isCalled, [child]);
  return server;
}
