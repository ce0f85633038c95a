import { DEFAULTS } from "../../dist/api/settings.js";
import { review } from "../../dist/apply/review.js";
import { apps } from "../../dist/features/apps/index.js";
import { suiteOf } from "../../dist/framework/suite.js";
import { expect } from "vitest";
import { eventually } from "./clusters.js";
import { manifest } from "./objects.js";

export const IMAGE = "registry.example/app:1";

/** An App. It has an image, unless `spec` sets that to `undefined`. */
export const app = (ns, name, spec, marks) =>
  manifest("pratique.dev/v1alpha1", "App", ns, name, marks, { spec: { image: IMAGE, ...spec } });

/** An App with no image. */
export const bundle = (ns, name, spec) => app(ns, name, { image: undefined, ...spec });

const API_VERSIONS = {
  App: "pratique.dev/v1alpha1",
  Deployment: "apps/v1",
  StatefulSet: "apps/v1",
  DaemonSet: "apps/v1",
  Job: "batch/v1",
  PodDisruptionBudget: "policy/v1",
  HTTPRoute: "gateway.networking.k8s.io/v1",
  CronJob: "batch/v1",
  Ingress: "networking.k8s.io/v1",
  HorizontalPodAutoscaler: "autoscaling/v2",
};

/** Enough of an object to get it by. */
export const named = (kind, ns, name) => manifest(API_VERSIONS[kind] ?? "v1", kind, ns, name);

/** Writes as Pratique's own account, which admission does not see: as if the App were older than the obstacle. */
export const unadmitted = (kube, object) =>
  kube.apply(object, "--as=system:serviceaccount:pratique-system:pratique", "--server-side");

export const statusOf = async (kube, object) => (await kube.get(object))?.status;

/** The stored App, once its latest spec has been carried out and `state`, if given, is reached. */
export const settled = (kube, object, state) =>
  eventually(async () => {
    const stored = await kube.get(object);
    expect(stored?.status).toMatchObject({ appliedGeneration: stored?.metadata.generation, ...(state && { state }) });
    return stored;
  });

/** An inventory as `{ "deployments/web": "created" }`. */
export const inventoryOf = (status) =>
  Object.fromEntries(
    (status?.ownedResources ?? []).map(({ kind, name, state }) => [`${kind.split(".")[0]}/${name}`, state]),
  );

/** The fields that a write is refused for, each with its message. */
export const refusalOf = (writing) =>
  writing.then(
    () => "accepted",
    (error) =>
      Object.fromEntries(
        error.status?.details?.causes?.map(({ field, message }) => [field, message]) ?? [["", error.message]],
      ),
  );

export const podOf = (deployment) => deployment.spec.template.spec;

/** What admission finds in a write of an App, before it asks the API server anything. */
export const reviewApp = (input) => review(suiteOf([apps(DEFAULTS)]), input);

export const containing = (text) => expect.stringContaining(text);

/** Waits until an App's status matches. */
export const statusComesTo = (kube, object, status) =>
  eventually(async () => expect(await statusOf(kube, object)).toMatchObject(status));

/** The whole objects of a resource in a namespace. */
export async function allOf(kube, resource, namespace) {
  const objects = [];
  await kube.client.eachObject({ resource, namespace }, (object) => objects.push(object));
  return objects;
}

export const profile = (name, spec) => manifest("pratique.dev/v1alpha1", "AppProfile", undefined, name, {}, { spec });

/** The sandbox runs no containers. This waits for the one pod of a step of `beforeRollout`, and gives the means to play it. */
export async function runOf(kube, ns, step) {
  const pod = await eventually(async () => {
    const waiting = (await allOf(kube, "pods", ns)).filter(
      ({ metadata, status }) =>
        metadata.labels["job-name"] && !metadata.deletionTimestamp && status.phase === "Pending",
    );
    expect(waiting.map(({ spec }) => spec.containers[0].name)).toEqual([step]);
    return waiting[0];
  });
  const { image } = pod.spec.containers[0];
  const show = (phase, state) =>
    kube.merge(
      pod,
      { status: { phase, containerStatuses: [{ name: step, image, state }] } },
      { subresource: "status" },
    );
  return {
    pod,
    image,
    job: named("Job", ns, pod.metadata.labels["job-name"]),
    start: () => show("Running", { running: {} }),
    end: (exitCode = 0) => show(exitCode === 0 ? "Succeeded" : "Failed", { terminated: { exitCode } }),
  };
}
