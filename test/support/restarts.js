import { randomUUID } from "node:crypto";
import { expect } from "vitest";
import { eventually } from "./clusters.js";
import { configMap, workload } from "./objects.js";

export const RESTARTING = { "restart-on-change": "true" };

export const fromKey = (kind, name, key, more) => ({
  name: key.toUpperCase(),
  valueFrom: { [kind === "Secret" ? "secretKeyRef" : "configMapKeyRef"]: { name, key, ...more } },
});

/** A workload whose container has these fields, such as `env`. `pod` and `spec` add to its pod's spec and its own. */
export function consumer(ns, name, marks, { kind, replicas, image, pod, spec, ...container } = {}) {
  const object = workload(ns, name, marks, { kind, replicas, image });
  const { template } = object.spec;
  Object.assign(template.spec.containers[0], container);
  Object.assign(template.spec, pod);
  Object.assign(object.spec, spec);
  return object;
}

/** What Pratique last put in a workload's pod template to restart it. */
export const hashOn = async (kube, object) =>
  Object.entries((await kube.get(object)).spec.template.metadata.annotations ?? {}).find(([key]) =>
    key.endsWith(".pratique.dev/content-hash"),
  )?.[1];

/** Makes a change, and waits until it has restarted the workload. */
export async function restartedBy(kube, object, change) {
  const before = await hashOn(kube, object);
  await change();
  await eventually(async () => expect(await hashOn(kube, object)).not.toBe(before));
  return hashOn(kube, object);
}

/** Waits until any restart that is due by now has been made, which another workload's shows. */
export async function pastQuietPeriod(kube, ns) {
  const clock = await kube.create(configMap(ns, `clock-${randomUUID()}`));
  const { name } = clock.metadata;
  const witness = await kube.create(consumer(ns, name, RESTARTING, { env: [fromKey("ConfigMap", name, "key")] }));
  await restartedBy(kube, witness, () => kube.merge(clock, { data: { key: "later" } }));
  await kube.delete(witness);
}

/** Makes several writes within one quiet period, however slow the machine is. */
export async function withinQuietPeriod(kube, objects, writes) {
  const delay = (value) => Promise.all(objects.map((one) => kube.annotate(one, { "restart-delay": value })));
  await delay("5m");
  await writes();
  await delay(null);
}

/** How many pod templates a workload's own controller has seen. */
export async function templatesOf(kube, object) {
  const { kind, metadata } = object;
  await eventually(async () => {
    const stored = await kube.get(object);
    expect(stored.status.observedGeneration).toBe(stored.metadata.generation);
  });
  const resource = kind === "Deployment" ? "replicasets.apps" : "controllerrevisions.apps";
  const all = await kube.client.list({ resource, namespace: metadata.namespace });
  return all.filter((one) => one.metadata.ownerReferences[0].name === metadata.name).length;
}

export const restartEvents = async (kube, object) =>
  (await kube.events(object)).filter((one) => one.startsWith("Restart"));
