import { has, valueOf } from "../../api/annotation.ts";
import { sameJson, valueAt } from "../../api/json.ts";
import { SERVICES, shortName } from "../../api/resources.ts";
import { type Ref, type KubeObject } from "../../api/object.ts";
import { isHeadless, portKey, type ServicePort } from "../../api/service-ports.ts";
import { foreign } from "../../apply/ownership.ts";
import { LAST_APPLIED } from "../../framework/annotation-size.ts";
import type { Ownership } from "../../framework/plan.ts";
import { ADOPTED, EXPOSE, exposes, PORTS_FROM } from "./annotations.ts";
import { specPorts } from "./authorship.ts";
import { podSpecOf, portsOf, serviceSelectorOf } from "./workload-ports.ts";

export const serviceOf = ({ namespace, name }: Ref): Ref => ({ resource: SERVICES, namespace, name });

export const owns = (workload: KubeObject, service: KubeObject): boolean =>
  service.metadata.ownerReferences?.some(({ uid }) => uid === workload.metadata.uid) === true;

/** Whether someone wrote this Service, before it was taken over or since. */
export const hasAuthor = (service: KubeObject): boolean =>
  has(ADOPTED, service) ||
  service.metadata.annotations?.[LAST_APPLIED] !== undefined ||
  service.metadata.managedFields?.some(
    ({ operation, fieldsV1 }) => operation === "Apply" && fieldsV1?.["f:spec"] !== undefined,
  ) === true;

function isIdentical(workload: KubeObject, service: KubeObject): boolean {
  const routes = (ports: ServicePort[]): string[] =>
    ports.map((port) => `${portKey(port)} ${port.targetPort ?? port.port}`).sort();
  const type = isHeadless(service) ? "Headless" : (valueAt(service.spec, "type") ?? "ClusterIP");
  return (
    type === valueOf(EXPOSE, workload) &&
    sameJson(valueAt(service.spec, "selector"), serviceSelectorOf(workload)) &&
    sameJson(routes(specPorts(service)), routes(portsOf(workload, podSpecOf(workload)).value ?? []))
  );
}

export function ownershipOf(ref: Ref, workload: KubeObject, service: KubeObject): Ownership {
  if (exposes(service, ref)) return { is: "ours" };
  const ownership = foreign(service, () => isIdentical(workload, service));
  const advice = `annotate it with ${PORTS_FROM.key}=${shortName(ref)} instead`;
  return ownership.is === "unowned" ? { ...ownership, advice } : ownership;
}
