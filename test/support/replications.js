import { expect } from "vitest";
import { eventually } from "./clusters.js";
import { manifest } from "./objects.js";

/** A Replication of this object, with the rest of its spec. In another namespace than the object's, it is a request. */
export function replication(ns, name, { kind, metadata }, spec = {}) {
  const source = { kind, name: metadata.name, namespace: metadata.namespace === ns ? undefined : metadata.namespace };
  return manifest("pratique.dev/v1alpha1", "Replication", ns, name, {}, { spec: { source, ...spec } });
}

/** The state and message of a source or, once they are about its latest spec, of a Replication or an App. */
async function healthOf(kube, owner) {
  if (!["Replication", "App"].includes(owner.kind)) return kube.marks(owner);
  const { status, metadata } = await kube.get(owner);
  return status.observedGeneration === metadata.generation ? status : {};
}

/** Waits for a state, with a message that matches. */
export const says = (kube, owner, state, message = "") =>
  eventually(async () => {
    const health = await healthOf(kube, owner);
    expect(health, health.message).toMatchObject({ state, message: expect.stringMatching(message) });
  });

/** An object's data as text, or `undefined` if there is no such object. */
export async function textsOf(kube, object) {
  const stored = await kube.get(object);
  const decode = (value) => (stored.kind === "Secret" ? Buffer.from(value, "base64").toString() : value);
  return stored && Object.fromEntries(Object.entries(stored.data ?? {}).map(([key, value]) => [key, decode(value)]));
}

export const holds = (kube, object, texts) =>
  eventually(async () => expect(await textsOf(kube, object)).toEqual(texts));

export const TLS = { type: "kubernetes.io/tls" };
export const KEY_PAIR = { "tls.crt": "a certificate", "tls.key": "a very private key" };
