// All that the upgrade test takes from dist/ is imported here. None of it is under test.
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { makeAuthority, makeLeaf } from "../../../dist/install/certificates.js";
import { kubeconfigOf, startCluster } from "../../../dist/sandbox/cluster.js";
import { freePort } from "../../../dist/sandbox/processes.js";
import { findPrograms } from "../../../dist/sandbox/programs.js";
import { startStandInNode } from "../../../dist/sandbox/stand-in-node.js";
import { connect } from "../../support/kube.js";

export { startProcess, waitUntil } from "../../../dist/sandbox/processes.js";

const DAY_MS = 86_400_000;

/** The ports and the certificate that one version hands on to the next. */
async function serverAddress(dir) {
  const validity = { notBefore: new Date(Date.now() - DAY_MS), notAfter: new Date(Date.now() + DAY_MS) };
  const authority = await makeAuthority("upgrade test", validity);
  const { cert, key } = await makeLeaf(authority, ["127.0.0.1"], validity);
  const [certFile, keyFile] = [join(dir, "tls.crt"), join(dir, "tls.key")];
  await writeFile(certFile, cert);
  await writeFile(keyFile, key, { mode: 0o600 });
  return { ca: authority.cert, certFile, keyFile, port: await freePort(), probePort: await freePort() };
}

/** A hub and an edge with nothing installed. `kubeconfigWith` gives a kubeconfig's text for one of them. */
export async function startControlPlanes() {
  const programs = await findPrograms(["etcd", "kube-apiserver", "kube-controller-manager"]);
  const dir = await mkdtemp(join(tmpdir(), "pratique-upgrade-"));
  const stoppers = [() => rm(dir, { recursive: true, force: true })];
  async function stop() {
    for (const stopper of stoppers.splice(0).reverse()) await stopper();
  }

  async function open(name) {
    const { plane, client } = await startCluster(name, { dir: join(dir, name), programs });
    stoppers.push(plane.stop, () => client.close());
    stoppers.push(await startStandInNode(client));
    const kubeconfigWith = (token) => kubeconfigOf([{ ...plane, name, token }]);
    const kubeconfig = join(dir, name, "admin.kubeconfig");
    await writeFile(kubeconfig, kubeconfigWith(plane.token), { mode: 0o600 });
    const kube = await connect(kubeconfig, name);
    stoppers.push(() => kube.client.close());
    return { ...kube, kubeconfigWith };
  }

  const opening = [open("local"), open("edge-1"), serverAddress(dir)];
  await Promise.allSettled(opening);
  try {
    const [hub, edge, address] = await Promise.all(opening);
    return { dir, hub, edge, address, stop, onStop: (stopper) => stoppers.push(stopper) };
  } catch (error) {
    await stop();
    throw error;
  }
}
