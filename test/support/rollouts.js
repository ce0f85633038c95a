import pLimit from "p-limit";
import { expect } from "vitest";
import { Watch } from "../../dist/kube/watch.js";
import { eventually } from "./clusters.js";
import { grantedNamespace, test as base } from "./fixtures.js";
import { at, base64, manifest, namespace, secret } from "./objects.js";
import { replication, says, textsOf } from "./replications.js";
import { consumer, fromKey, RESTARTING } from "./restarts.js";

const SCHEDULER = "played";

/**
 * Plays the kubelet for the pods of `userOfDb` in the namespaces that start with `prefix`. A pod reads the Secret `db`
 * once, as it starts, and is never ready if the password starts with "bad". Gives the way to stop.
 */
export function playPods(kube, prefix, onStart = () => {}) {
  async function start({ namespace, name }) {
    const pod = await kube.get(manifest("v1", "Pod", namespace, name));
    if (pod?.spec.schedulerName !== SCHEDULER || pod.status.phase !== "Pending" || pod.metadata.deletionTimestamp)
      return;
    const { password } = (await textsOf(kube, secret(namespace, "db"))) ?? {};
    if (password === undefined) throw new Error("it waits for its Secret");
    const conditions = [
      {
        type: "Ready",
        status: password.startsWith("bad") ? "False" : "True",
        lastTransitionTime: new Date().toISOString(),
      },
    ];
    const stored = await kube.merge(pod, { status: { phase: "Running", conditions } }, { subresource: "status" });
    onStart(stored, password);
  }
  let isStopped = false;
  const inTurn = pLimit(1);
  const add = (metadata) =>
    inTurn(() => isStopped || start(metadata)).catch(() => setTimeout(add, 200, metadata).unref());
  const seen = ({ metadata }) => metadata.namespace.startsWith(prefix) && add(metadata);
  const watch = new Watch(kube.client, { resource: "pods" }, { seen });
  return () => {
    isStopped = true;
    watch.stop();
  };
}

/** A workload with one pod that takes its password from the Secret `db`. */
export const userOfDb = (ns, name = "web", marks = RESTARTING, more = {}) =>
  consumer(ns, name, marks, {
    replicas: 1,
    env: [fromKey("Secret", "db", "password")],
    pod: { schedulerName: SCHEDULER },
    ...more,
  });

export const untilAvailable = (kube, workload) =>
  eventually(async () => {
    const { status, metadata } = await kube.get(workload);
    expect(status).toMatchObject({ observedGeneration: metadata.generation, replicas: 1, availableReplicas: 1 });
  });

/** Creates the namespace `NS-ENV` with the label `env`, and gives its name. */
export const stageNamespace = async (kube, ns, env, suffix = env) =>
  (await kube.create(namespace(`${ns}-${suffix}`, {}, { env }))).metadata.name;

/**
 * The Secret `db` of `ns` with the password "first", released to a new namespace for each of `envs`. Each has an
 * available Deployment `web` that restarts for it. `rollout` and `spec` add to the Replication.
 */
export async function released(kube, ns, { envs = ["dev", "prod"], rollout, spec, texts } = {}) {
  const names = await Promise.all(envs.map((env) => stageNamespace(kube, ns, env)));
  const source = await kube.create(secret(ns, "db", {}, { password: "first", ...texts }));
  const owner = await kube.create(
    replication(ns, "db", source, {
      to: { namespaces: [`${ns}-*`] },
      rollout: { by: "env", order: envs, wait: "0s", timeout: "2m", ...rollout },
      ...spec,
    }),
  );
  await says(kube, owner, "ready");
  await Promise.all(names.map(async (name) => untilAvailable(kube, await kube.create(userOfDb(name)))));
  const progress = async () => (await kube.get(owner)).status.rollout;
  const passwordIn = async (suffix, cluster = kube) =>
    (await textsOf(cluster, at(source, `${ns}-${suffix}`)))?.password;
  return {
    source,
    owner,
    progress,
    passwordIn,
    passwords: () => Promise.all(envs.map((env) => passwordIn(env))),
    /** Sets the password, and waits until the status is about that. */
    async change(password) {
      const { metadata } = await kube.merge(source, { data: { password: password && base64(password) } });
      await eventually(async () => expect((await progress()).sourceVersion).toBe(metadata.resourceVersion));
    },
    /** Waits for these fields of `status.rollout`, and gives it. */
    until: (fields) =>
      eventually(async () => {
        const { status } = await kube.get(owner);
        expect(status.rollout, status.message).toMatchObject(fields);
        return status.rollout;
      }),
    /** Changes `spec.rollout`. */
    set: (fields) => kube.merge(owner, { spec: { rollout: fields } }),
    approve: (value) => kube.annotate(owner, { approve: value }),
  };
}

/** The Secret in which a Replication's last good content is kept. */
export async function lastGoodOf(kube, { metadata: { namespace, name } }) {
  const all = await kube.client.list({ resource: "secrets", namespace: "pratique-system" });
  const kept = all.find(
    (one) => one.metadata.annotations?.["rollouts.pratique.dev/replication"] === `${namespace}/${name}`,
  );
  return kept && kube.get(secret("pratique-system", kept.metadata.name));
}

/** A test on the shared sandbox, for whose namespaces the kubelet is played. */
export const test = base.extend({
  ns: async ({ kube }, use) => {
    const ns = await grantedNamespace(kube);
    const stop = playPods(kube, ns);
    await use(ns);
    stop();
  },
});

export const STUCK = {
  waitingFor: [{ workload: "deployment/web", message: expect.stringContaining("1 old pod still running") }],
};

/** Lets a stage that is known to be stuck time out at once. */
export async function timedOut(it, fields = STUCK) {
  await it.until(fields);
  await it.set({ timeout: "1s" });
  const progress = await it.until({ reason: "Timeout" });
  await it.set({ timeout: "2m" });
  return progress;
}
