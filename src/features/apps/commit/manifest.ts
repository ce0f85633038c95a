import { hash } from "node:crypto";
import { canonicalJson, valueAt } from "../../../api/json.ts";
import { project } from "../../../api/projection.ts";
import { FIELD_MANAGER, nameOf, type KubeObject } from "../../../api/object.ts";
import { CLAIMS } from "../resources.ts";
import type { Desired } from "../request.ts";

/** The object with the App as its controller. A claim has no owner, so that its data outlasts the App. */
export function withOwner(app: KubeObject, { ref, object }: Desired): KubeObject {
  const { apiVersion, kind, metadata } = app;
  if (metadata.uid === undefined || ref.resource === CLAIMS) return object;
  const owner = { apiVersion, kind, name: nameOf(app), uid: metadata.uid, controller: true };
  return { ...object, metadata: { ...object.metadata, ownerReferences: [owner] } };
}

/**
 * Stands for what was applied and how it was stored, so it changes when either the App or someone else changes those
 * fields. Comparing the two directly would not do: the API server and other webhooks rewrite values.
 */
export function digestOf(app: KubeObject, desired: Desired, stored: KubeObject): string {
  const applied = withOwner(app, desired);
  return hash("sha256", canonicalJson([applied, project(stored, applied)])).slice(0, 16);
}

/** No stored object has this version, so an apply that carries it can only create. */
const ONLY_IF_ABSENT = "1";

const holdsReplicas = ({ metadata: { managedFields = [] } }: KubeObject): boolean =>
  managedFields.some(({ manager, fieldsV1 }) => manager === FIELD_MANAGER && valueAt(fieldsV1, "f:spec", "f:replicas"));

/** What to apply. It fails, rather than take over an object that has come since `live` was read. */
export function manifestOf(app: KubeObject, desired: Desired, live: KubeObject | undefined): KubeObject {
  const object = withOwner(app, desired);
  // Dropping the number before someone else has taken it over would reset it to 1.
  const keepsReplicas =
    valueAt(object.spec, "replicas") === undefined &&
    (live ? holdsReplicas(live) : desired.initialReplicas !== undefined);
  const replicas = valueAt(live?.spec, "replicas") ?? desired.initialReplicas;
  // An autoscaler may have changed the number since it was read.
  const setsReplicas = keepsReplicas || valueAt(object.spec, "replicas") !== undefined;
  const precondition = live
    ? { uid: live.metadata.uid, resourceVersion: setsReplicas ? live.metadata.resourceVersion : undefined }
    : { resourceVersion: ONLY_IF_ABSENT };
  return {
    ...object,
    metadata: { ...object.metadata, ...precondition },
    ...(keepsReplicas ? { spec: { ...(object.spec as object), replicas } } : {}),
  };
}
