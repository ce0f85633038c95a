import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import { applyAll, kubeconfigOf, namespaceNamed } from "../dist/sandbox/cluster.js";
import { freePort, startProcess, waitUntil } from "../dist/sandbox/processes.js";
import { crd } from "../test/support/objects.js";

const HERE = join(import.meta.dirname, "peers");
/** The peers are installed here when first needed. They are no dependency of the package. */
const INSTALLED = join(import.meta.dirname, "../.bench");

const accepts = (port) =>
  new Promise((resolve) => {
    const socket = connect(port, "127.0.0.1", () => resolve(socket.destroy().destroyed)).on("error", () =>
      resolve(false),
    );
  });

async function start(rig, name, path, launch) {
  const port = await freePort();
  const child = startProcess({ name, logFile: join(rig.dir, `${name}.log`), ...launch(String(port)) });
  rig.children.push(child);
  await waitUntil(name, () => accepts(port), [child]);
  return { ...child, port, path };
}

export const startBare = (rig) =>
  start(rig, "bare", "/", (port) => ({
    command: process.execPath,
    args: [join(HERE, "bare.js"), port, rig.cert, rig.key],
  }));

/** The path of a program from conda-forge, whose package has the same name. */
export function installed(name, version) {
  const prefix = join(INSTALLED, name);
  if (!existsSync(prefix))
    execFileSync("micromamba", ["create", "-y", "-q", "-p", prefix, "-c", "conda-forge", `${name}=${version}`], {
      stdio: "inherit",
    });
  return join(prefix, "bin", name);
}

export function startOpa(rig) {
  const flags = [
    "--skip-version-check",
    "--log-level=error",
    `--tls-cert-file=${rig.cert}`,
    `--tls-private-key-file=${rig.key}`,
  ];
  const args = (port) => ["run", "--server", `--addr=127.0.0.1:${port}`, ...flags, join(HERE, "opa.rego")];
  return start(rig, "opa", "/", (port) => ({
    command: installed("opa", "1.17"),
    args: args(port),
    env: { GOMAXPROCS: "1" },
  }));
}

export async function startPepr(rig) {
  const prefix = join(INSTALLED, "pepr");
  if (!existsSync(prefix))
    execFileSync("npm", ["install", "--prefix", prefix, "--ignore-scripts", "--loglevel=error", "pepr@1.1.4"], {
      stdio: "inherit",
    });
  const store = crd("PeprStore", "Namespaced", "pepr.dev");
  store.spec.versions[0].schema.openAPIV3Schema = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  await applyAll(rig.cluster, [namespaceNamed("pepr-system"), store]);
  await waitUntil(
    "Pepr's CRD",
    () => rig.cluster.client.list({ resource: "peprstores.pepr.dev" }).then(() => true),
    [],
  );
  const KUBECONFIG = join(rig.dir, "pepr.kubeconfig");
  await writeFile(KUBECONFIG, kubeconfigOf([{ ...rig.cluster.plane, name: "bench" }]));
  const env = {
    KUBECONFIG,
    NODE_PATH: join(prefix, "node_modules"),
    PEPR_MODE: "dev",
    PEPR_API_PATH: "bench",
    LOG_LEVEL: "warn",
    SSL_CERT_PATH: rig.cert,
    SSL_KEY_PATH: rig.key,
  };
  return start(rig, "pepr", "/mutate/bench", (port) => ({
    command: process.execPath,
    args: [join(HERE, "pepr.cjs")],
    env: { ...env, BENCH_PORT: port },
  }));
}
