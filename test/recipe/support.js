import { chown, mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, vi } from "vitest";
import { parseAllDocuments } from "yaml";
import { JOBS_NAMESPACE, statusOf } from "../support/clusters.js";
import { connect, ok, run } from "../support/kube.js";
import { configMap, manifest, secret } from "../support/objects.js";

const { RECIPE_HOSTS, RECIPE_IMAGE, RECIPE_REPOSITORY } = process.env;
if (!RECIPE_HOSTS) throw new Error("run these tests with test/recipe/hosts; see docs/internals/testing.md");

const here = (...path) => join(import.meta.dirname, ...path);
const knownHosts = await readFile(join(RECIPE_HOSTS, "known_hosts"), "utf8");

export const REPOSITORY = RECIPE_REPOSITORY;
export const VERSION = process.env.RECIPE_VERSION;
export const OLD_VERSION = process.env.RECIPE_OLD_VERSION;
export const STATE_NAMESPACE = "pratique-kubeadm-state";

/** The test's machines, as `hosts` describes them. `run` runs a command on one, and not through SSH. */
export const HOSTS = knownHosts
  .trim()
  .split("\n")
  .map((line, i) => {
    const hosts = (command, ...args) => run(here("hosts"), [command, String(i + 1), ...args]);
    return {
      address: line.split(" ")[0],
      host_key: line.split(" ").slice(1, 3).join(" "),
      run: (...command) => hosts("exec", ...command),
      start: (version = "") => ok(hosts("start", version)),
      install: (version) => ok(hosts("install", version)),
      loadImages: (version) => ok(hosts("images", version)),
      kill: () => ok(hosts("kill")),
    };
  });

/** Which host the module hands out for each name. The files that share a host start it afresh. */
const STOCK = {
  ...{ "control-1": HOSTS[0], "work-1": HOSTS[2], "control-2": HOSTS[3], "control-3": HOSTS[0], api: HOSTS[4] },
  ...{ "trio-1": HOSTS[0], "trio-2": HOSTS[1], "trio-3": HOSTS[2], "trio-4": HOSTS[3] },
  web: HOSTS[10],
};

/** The flags with which ssh logs in to the hosts. */
export const SSH_FLAGS = [
  ...["-F", "none", "-i", join(RECIPE_HOSTS, "key"), "-o", "BatchMode=yes", "-o", "IdentitiesOnly=yes"],
  ...["-o", `UserKnownHostsFile=${join(RECIPE_HOSTS, "known_hosts")}`],
];

/** The folder on the hub's node that the stage snapshot has as its volume. */
export const SNAPSHOT_VOLUME = join(RECIPE_HOSTS, "snapshots");

/** Credentials that know these hosts' keys, and no others. */
export async function credentials(ns, name, hosts) {
  const known_hosts = hosts.map(({ address, host_key }) => `${address} ${host_key}\n`).join("");
  const key = await readFile(join(RECIPE_HOSTS, "key"), "utf8");
  return secret(ns, name, {}, { user: "admin", "ssh-privatekey": key, known_hosts });
}

/** The stages that no later workflow repeats. */
const RUN_TWICE = ["move-endpoint", "cluster-info", "drain", "reset", "cleanup", "destroy", "label-nodes"];

async function snapshotVolume() {
  await mkdir(SNAPSHOT_VOLUME, { recursive: true });
  await chown(SNAPSHOT_VOLUME, 65532, 65532);
  const [both, size] = [{ accessModes: ["ReadWriteOnce"], storageClassName: "snapshots" }, { storage: "1Gi" }];
  const volume = { ...both, capacity: size, hostPath: { path: SNAPSHOT_VOLUME } };
  const claim = { ...both, resources: { requests: size } };
  return [
    manifest("v1", "PersistentVolume", undefined, "snapshots", {}, { spec: volume }),
    manifest("v1", "PersistentVolumeClaim", JOBS_NAMESPACE, "snapshots", {}, { spec: claim }),
  ];
}

/** Applies the recipe as it is shipped, with the test's image, module and site. */
export async function installRecipe(kube, name = "kubeadm", { env, image = RECIPE_IMAGE } = {}) {
  const shipped = await readFile(here("../../recipes/kubeadm/recipe.yaml"), "utf8");
  const objects = parseAllDocuments(shipped).map((document) => document.toJS());
  const recipe = objects.find(({ kind }) => kind === "ClusterRecipe");
  recipe.metadata.name = name;
  const { defaults, stages } = recipe.spec;
  // A second attempt would hide a stage that works only then.
  Object.assign(defaults, { image, attempts: 1 });
  const values = { IMAGE_REPOSITORY: RECIPE_REPOSITORY, ...env };
  for (const variable of defaults.env) variable.value = values[variable.name] ?? variable.value;
  const command = ["sh", "-c", "node /recipe/stage/main.ts && node /recipe/stage/main.ts"];
  for (const stage of RUN_TWICE) stages[stage] = { ...stages[stage], command };
  stages.snapshot = {
    volumes: [{ name: "snapshots", persistentVolumeClaim: { claimName: "snapshots" } }],
    volumeMounts: [{ name: "snapshots", mountPath: "/snapshots" }],
  };
  await kube.apply([...objects, ...(await snapshotVolume())]);

  const filesOf = async (name, ...flags) => {
    const args = ["create", "configmap", name, "--dry-run=client", "--output=json", ...flags];
    return configMap(JOBS_NAMESPACE, name, {}, JSON.parse((await ok(kube.kubectl(args))).stdout).data);
  };
  const variables = `--from-literal=stock.auto.tfvars.json=${JSON.stringify({ stock: STOCK })}`;
  await kube.apply([
    await filesOf("kubeadm-module", `--from-file=${here("module")}`, variables),
    await filesOf("kubeadm-site", `--from-file=${here("site")}`),
  ]);
}

/** Waits for a workflow to end in this phase, with a status that `isNew` accepts. It prints each new message. */
export async function ended(kube, cluster, isNew, phase = "Ready") {
  const began = Date.now();
  let said;
  const hasEnded = async () => {
    const status = await statusOf(kube, cluster);
    const step = status?.message;
    if (step && step !== said) process.stdout.write(`  ${Math.round((Date.now() - began) / 1000)}s ${step}\n`);
    said = step;
    return ["Ready", "Failed"].includes(status?.phase) && isNew(status) && status;
  };
  const status = await vi.waitUntil(hasEnded, { timeout: 1_500_000, interval: 1000 });
  expect(status.phase, `${status.message}\n${status.log ?? ""}`).toBe(phase);
  return status;
}

/** Applies a KubeCluster, and waits for its workflow to end in this phase. */
export async function applied(kube, cluster, phase = "Ready") {
  await kube.apply(cluster);
  const { generation } = (await kube.get(cluster)).metadata;
  return ended(kube, cluster, (status) => status.observedGeneration === generation, phase);
}

export const deleted = (kube, { metadata: { namespace, name } }) =>
  ok(kube.kubectl(["delete", "kubecluster", name, "--namespace", namespace, "--timeout=10m"]));

/** Does something with a built cluster, through its kubeconfig Secret as that is now. */
export async function inside(kube, { metadata: { namespace, name } }, action) {
  const path = join(RECIPE_HOSTS, `${name}.kubeconfig`);
  await writeFile(path, atob((await kube.get(secret(namespace, `${name}-kubeconfig`))).data.kubeconfig));
  const edge = await connect(path, `pratique@${name}`);
  try {
    return await action(edge);
  } finally {
    edge.client.close();
  }
}

export const printed = async (kube, ...args) => (await ok(kube.kubectl(args))).stdout.trim();
