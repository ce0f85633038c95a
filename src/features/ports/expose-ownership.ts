import { ADOPT, has, valueOf } from "../../api/annotation.ts";
import { sameJson, valueAt } from "../../api/json.ts";
import { SERVICES, shortName } from "../../api/resources.ts";
import { controllerOf, type Ref, type KubeObject } from "../../api/object.ts";
import { isHeadless, portKey, type ServicePort } from "../../api/service-ports.ts";
import { quote } from "../../api/text.ts";
import { LAST_APPLIED } from "../../framework/annotation-size.ts";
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

/** Why this Service cannot be the workload's, if it cannot. */
export function obstacle(ref: Ref, workload: KubeObject, service: KubeObject): string | undefined {
  if (exposes(service, ref)) return undefined;
  const owner = controllerOf(service);
  const taken = `a Service named ${quote(ref.name)} exists`;
  if (owner) return `${taken}, and belongs to ${owner.kind} ${quote(owner.name)}; rename one of them`;
  const adopt = valueOf(ADOPT, workload) ?? "never";
  if (adopt === "always" || (adopt === "identical" && isIdentical(workload, service))) return undefined;
  const differs = adopt === "identical" ? " with another type, selector or ports" : "";
  return `${taken}${differs}; annotate it with ${PORTS_FROM.key}=${shortName(ref)} instead, or take it over with ${ADOPT.key}=always`;
}
