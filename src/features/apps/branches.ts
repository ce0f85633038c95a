import { isRecord, valueAt } from "../../api/json.ts";
import { jobConditionOf } from "../../api/job.ts";
import { valueIfFound } from "../../api/read.ts";
import { JOBS, shortName, WORKLOADS } from "../../api/resources.ts";
import { isOf } from "../../api/types.ts";
import type { KubeObject, Ref } from "../../api/object.ts";
import type { Health, State } from "../../api/health.ts";
import type { View } from "../../api/view.ts";
import type { Branch } from "../../framework/feature.ts";
import { inventoryOf } from "./commit/inventory.ts";
import type { Owned, ServiceStatus } from "./crd.ts";
import { APPS } from "./resources.ts";
import { rolloutOf } from "../../api/rollout.ts";
import { healthOf } from "./services/status.ts";

const UNSETTLED: Partial<Record<Owned["state"], State>> = {
  changePending: "updating",
  failed: "error",
  alreadyExists: "error",
};

function liveHealthOf(ref: Ref, live: KubeObject): Health {
  if (!isOf(JOBS, ref, live)) return rolloutOf(ref.resource, live).condition;
  const end = jobConditionOf(live, "Complete", "Failed");
  if (!end) return { state: "updating", message: "has not finished" };
  return end.type === "Failed" ? { state: "error", message: end.message ?? "failed" } : { state: "ready", message: "" };
}

/** An App's objects and services, from its status. A child App has a line of its own. */
export async function branchesOf(view: View, app: KubeObject): Promise<Branch[]> {
  const branches: Branch[] = [];
  for (const { kind, name, state: outcome, message = "" } of inventoryOf(app).values()) {
    const state = UNSETTLED[outcome];
    if (outcome === "deleted" || (kind === APPS && !state)) continue;
    const ref = { resource: kind, namespace: app.metadata.namespace, name };
    const live = [...WORKLOADS, JOBS].includes(kind) && !state ? valueIfFound(await view.get(ref)) : undefined;
    const condition = live ? liveHealthOf(ref, live) : { state: state ?? "ready", message };
    branches.push({ name: shortName(ref), ...condition });
  }
  const services = valueAt(app.status, "services");
  for (const [name, service] of Object.entries((isRecord(services) ? services : {}) as Record<string, ServiceStatus>)) {
    const { state, message } = healthOf(service);
    if (service.child === undefined)
      branches.push({ name: `uses ${name}`, state, message: message || (service.endpoint ?? service.address ?? "") });
  }
  return branches;
}
