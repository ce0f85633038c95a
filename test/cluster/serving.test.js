import { spawn } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { Agent, request } from "node:https";
import { join } from "node:path";
import { expect, inject, onTestFinished } from "vitest";
import { makeAuthority, makeLeaf } from "../../dist/install/certificates.js";
import { freePort } from "../../dist/sandbox/free-port.js";
import { test } from "../support/fixtures.js";
import { ok, PRATIQUE, run } from "../support/kube.js";
import { scratchFolder } from "../support/scratch.js";

const validity = { notBefore: new Date(Date.now() - 60_000), notAfter: new Date(Date.now() + 3_600_000) };
const authority = await makeAuthority("servers", validity);
const [first, second] = await Promise.all([1, 2].map(() => makeLeaf(authority, ["127.0.0.1"], validity)));
const serialOf = ({ cert }) => new X509Certificate(cert).serialNumber;

/** Another instance on the shared cluster, which no API server calls. */
async function serve(
  flags,
  {
    tls = ["--tls-cert=tls.crt", "--tls-key=tls.key"],
    files = {},
    env = {},
    kubeconfig = inject("sandbox").kubeconfig,
  } = {},
) {
  const cwd = scratchFolder({ "tls.crt": first.cert, "tls.key": first.key, ...files });
  const [port, probePort] = [await freePort(), await freePort()];
  const where = [
    `--kubeconfig=${kubeconfig}`,
    "--host=127.0.0.1",
    `--webhook-port=${port}`,
    `--probe-port=${probePort}`,
  ];
  const args = [PRATIQUE, "serve", "--webhook-only", ...tls, ...where, ...flags];
  const child = spawn(process.execPath, args, { cwd, env });
  onTestFinished(() => child.kill("SIGKILL"));
  const server = {
    child,
    log: "",
    ended: once(child, "close").then(([code]) => code),
    write: (name, text) => writeFileSync(join(cwd, name), text),
    probe: (path) => fetch(`http://127.0.0.1:${probePort}${path}`),
    until: (path, status) => expect.poll(async () => (await server.probe(path)).status).toBe(status),
    call: (path, options) =>
      new Promise((resolve, reject) => {
        request({ host: "127.0.0.1", port, path, ca: authority.cert, agent: false, ...options }, (response) => {
          const { statusCode: status, headers, socket } = response.resume();
          resolve({ status, connection: headers.connection, serial: socket.getPeerCertificate().serialNumber });
        })
          .on("error", reject)
          .end();
      }),
  };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (server.log += chunk));
  return server;
}

test("renewed files are served with no restart, and half-renewed ones change nothing", async () => {
  const server = await serve([], { env: { PRATIQUE_PORT: "tcp://192.0.2.1:443", PRATIQUE_SERVICE_HOST: "192.0.2.1" } });
  await server.until("/readyz", 200);
  expect(await (await server.probe("/metrics")).text()).toMatch(
    /^pratique_certificate_expiry_timestamp_seconds \d{10}$/m,
  );
  expect((await server.probe("/mutate")).status).toBe(404);

  server.write("tls.crt", second.cert);
  await expect.poll(() => server.log).toContain("is not the key of the certificate");
  expect(await server.call("/healthz")).toMatchObject({ status: 200, serial: serialOf(first) });
  server.write("tls.key", second.key);
  await expect.poll(() => server.call("/healthz")).toMatchObject({ status: 200, serial: serialOf(second) });
});

test("instances that start together share one self-made certificate, and leave another server's caBundle alone", async ({
  kube,
  ns,
}) => {
  const configuration = { resource: "mutatingwebhookconfigurations.admissionregistration.k8s.io", name: "pratique" };
  const before = await kube.client.get(configuration);
  const servers = await Promise.all([1, 2].map(() => serve([`--namespace=${ns}`], { tls: [] })));
  for (const server of servers) await server.until("/readyz", 200);
  const { data } = await kube.client.get({ resource: "secrets", namespace: ns, name: "pratique-tls" });
  const [ca, cert] = [data["ca.crt"], data["tls.crt"]].map((text) => Buffer.from(text, "base64"));
  for (const server of servers) {
    expect(await server.call("/healthz", { ca, servername: `pratique.${ns}.svc` })).toMatchObject({
      serial: serialOf({ cert }),
    });
    expect(server.log).not.toMatch(/BEGIN|LS0tLS1/);
  }
  expect(await kube.client.get(configuration)).toEqual(before);
});

test("with --client-ca, only a caller with a certificate from that authority is answered", async () => {
  const cwd = scratchFolder();
  const make = async (name) => {
    const args = ["req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", `/CN=${name}`, "-keyout", "-", "-out", "-"];
    const { stdout } = await ok(run("openssl", args, { cwd }));
    return { cert: stdout, key: stdout };
  };
  const [apiServer, stranger] = await Promise.all(["kube-apiserver", "stranger"].map(make));
  const server = await serve(["--client-ca=callers.pem"], { files: { "callers.pem": apiServer.cert } });
  await server.until("/readyz", 200);
  expect(await server.call("/healthz", apiServer)).toMatchObject({ status: 200 });
  await expect(server.call("/healthz")).rejects.toThrow(/certificate required|ECONNRESET|hang up/);
  await expect(server.call("/healthz", stranger)).rejects.toThrow(/alert|ECONNRESET|hang up/);
});

test("told to stop, it answers while it is called, turns callers away, and flushes its log", async () => {
  const server = await serve(["--shutdown-delay=7s"]);
  await server.until("/readyz", 200);
  const review = { method: "POST", agent: new Agent({ keepAlive: true }) };
  expect(await server.call("/validate", review)).toMatchObject({ connection: "keep-alive" });

  server.child.kill("SIGTERM");
  await server.until("/readyz", 503);
  // Each call puts off the end, so these outlast the delay.
  for (const end = performance.now() + 8000; performance.now() < end;) {
    expect(await server.call("/validate", review)).toMatchObject({ connection: "close" });
    await new Promise((resolve) => setTimeout(resolve, 200));
  }
  expect(await server.ended).toBe(0);
  expect(server.log).toMatch(/"msg":"stopped"}\n$/);
});

test("without its API server it is alive and not ready, and a signal still stops it", async () => {
  const kubeconfig = JSON.stringify({
    clusters: [{ name: "c", cluster: { server: `https://127.0.0.1:${await freePort()}` } }],
    contexts: [{ name: "c", context: { cluster: "c" } }],
  });
  const server = await serve([], { files: { kubeconfig }, kubeconfig: "kubeconfig" });
  await expect.poll(() => server.log).toContain("trying again");
  expect([(await server.probe("/healthz")).status, (await server.probe("/readyz")).status]).toEqual([200, 503]);
  server.child.kill("SIGTERM");
  expect(await server.ended).toBe(0);
});

test.for([
  [["--cert-lifetime=5s"], {}, "--cert-lifetime"],
  [[], { PRATIQUE_SHUTDOWN_DELAY: "soon" }, "PRATIQUE_SHUTDOWN_DELAY"],
  [[], { PRATIQUE_LOGLEVEL: "debug" }, '"PRATIQUE_LOGLEVEL" is unknown; did you mean "PRATIQUE_LOG_LEVEL"?'],
  [["--tls-key=tls.crt"], {}, '--tls-key: "tls.crt" is not an unencrypted private key'],
  [["--client-ca=missing"], {}, '--client-ca: cannot read "missing"'],
])("start-up with %j and %j stops, and names the cause", async ([flags, env, complaint]) => {
  const server = await serve(flags, { env });
  expect(await server.ended).toBe(2);
  expect(server.log).toContain(complaint);
});

test("the account that --for-hub prints gets a token, and may copy Secrets but not run pods", async ({ edge, ns }) => {
  // Its cluster-wide names are those of the sandbox's own account, whose binding must stay as it is.
  const { stdout } = await ok(edge.pratique(["manifests", "--for-hub", "--namespace", ns]));
  await ok(edge.kubectl(["apply", "-f", "-"], stdout.replaceAll("pratique-hub", ns)));
  const may = async (...what) =>
    (await edge.kubectl(["auth", "can-i", ...what, `--as=system:serviceaccount:${ns}:${ns}`])).stdout;
  await expect.poll(() => may("create", "secrets")).toBe("yes\n");
  expect(await may("create", "pods")).toBe("no\n");
  await expect
    .poll(() => edge.client.get({ resource: "secrets", namespace: ns, name: ns }))
    .toHaveProperty("data.token");
});
