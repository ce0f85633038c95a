import { sameJson } from "./json.ts";
import type { KubeObject, ManagedFieldsEntry } from "./object.ts";
import { workloadSpec } from "./types.ts";

/** The Deployment controller keeps this, and `kubectl rollout undo` leaves it alone. A manifest has none. */
export const DEPLOYMENT_REVISION = "deployment.kubernetes.io/revision";

interface Write {
  object: KubeObject;
  old?: KubeObject;
  fieldManager?: string;
}

/** Of kubectl's commands, only `rollout undo` writes under its bare name. */
export const isOfRollback = ({ manager = "", operation, subresource }: ManagedFieldsEntry): boolean =>
  /^kubectl(\.exe)?$/.test(manager) && operation === "Update" && !subresource;

export const undoneAt = (workload: KubeObject | undefined): string | undefined =>
  workload?.metadata.managedFields?.find(isOfRollback)?.time;

/** `kubectl rollout undo` brings back an old revision's annotations with a Deployment's template. */
export const isRollback = ({ object, old, fieldManager }: Write): boolean =>
  fieldManager === undefined &&
  (undoneAt(object) ?? "") > (undoneAt(old) ?? "") &&
  !sameJson(workloadSpec(object).template, workloadSpec(old).template);
