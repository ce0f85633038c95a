import {
  ADOPT,
  has,
  hasTypoOf,
  isMalformed,
  OWNED_BY,
  pathOf,
  textOf,
  valueOf,
  withAsOn,
} from "../../api/annotation.ts";
import { MESSAGE, STATE, type Health } from "../../api/health.ts";
import { sameJson } from "../../api/json.ts";
import { isTerminating, LAST_APPLIED, withAnnotations, type KubeObject, type Ref } from "../../api/object.ts";
import { valueIfFound } from "../../api/read.ts";
import { SERVICES, shortName } from "../../api/resources.ts";
import { EXPOSE, isHeadless, type ServicePort } from "../../api/service-ports.ts";
import { isAdmittedIn, type Settings } from "../../api/settings.ts";
import { quote } from "../../api/text.ts";
import { isServiceName } from "../../api/values.ts";
import { overlay } from "../../api/view.ts";
import { withOwner, foreign } from "../../apply/ownership.ts";
import { forInvalid } from "../../apply/permissions.ts";
import type { Input, InvalidInput, Owned, PlanInput } from "../../framework/feature.ts";
import { error, warning, type Finding } from "../../framework/finding.ts";
import type { Desired, Plan, Ownership } from "../../framework/plan.ts";
import type { Service } from "../../api/types.ts";
import { ADOPTED, exposes, PORTS_FROM, SERVICE_PORTS, SERVICE_SELECTOR, owns } from "./annotations.ts";
import { specPorts } from "./authorship.ts";
import { ONLY_PORTS } from "./only-ports.ts";
import { healthOf, mutateService } from "./service.ts";
import { ADD_A_PORT, portsOf, serviceSelectorOf, templatePortsOf, routeOf } from "./workload-ports.ts";

// The Service of `expose` is a `ports-from` Service that the workload owns. Its ports follow as any other's do, so
// this file only makes it, changes its type and removes it.

/** A Service that is refused should not keep its workload from running. */
export const EXPOSED: Owned = { resource: SERVICES, update: "patch", admission: "warn" };

const path = pathOf(EXPOSE);

type Exposing = PlanInput & { object: KubeObject };

const serviceOf = ({ namespace, name }: Ref): Ref<typeof SERVICES> => ({ resource: SERVICES, namespace, name });

/** Whether someone wrote this Service, before it was taken over or since. */
const hasAuthor = (service: KubeObject): boolean =>
  has(ADOPTED, service) ||
  service.metadata.annotations?.[LAST_APPLIED] !== undefined ||
  service.metadata.managedFields?.some(
    ({ operation, fieldsV1 }) => operation === "Apply" && fieldsV1?.["f:spec"] !== undefined,
  ) === true;

function isIdentical(workload: KubeObject, service: Service): boolean {
  const routes = (ports: ServicePort[]): string[] => ports.map(routeOf).sort();
  const type = isHeadless(service) ? "Headless" : (service.spec?.type ?? "ClusterIP");
  const [stored, wanted] = [specPorts(service), portsOf(workload).value ?? []];
  const spoken = new Map(stored.map((port) => [routeOf(port), port.appProtocol]));
  return (
    type === valueOf(EXPOSE, workload) &&
    sameJson(service.spec?.selector, serviceSelectorOf(workload)) &&
    sameJson(routes(stored), routes(wanted)) &&
    wanted.every((port) => port.appProtocol === undefined || port.appProtocol === spoken.get(routeOf(port)))
  );
}

function ownershipOf(ref: Ref, workload: KubeObject, service: Service): Ownership {
  if (exposes(service, ref)) return { is: "ours" };
  const ownership = foreign(service, () => isIdentical(workload, service));
  const advice = `annotate it with ${PORTS_FROM.key}=${shortName(ref)} instead`;
  return ownership.is === "unowned" ? { ...ownership, advice } : ownership;
}

/** The Service with the workload as its owner, and of the type that it asks for. */
function claimed(ref: Ref, workload: KubeObject, service: Service): KubeObject {
  const type = valueOf(EXPOSE, workload);
  const labels = { ...service.metadata.labels, [OWNED_BY]: ref.name };
  const spec = { ...service.spec, ...(type === "Headless" ? { type: "ClusterIP", clusterIP: "None" } : { type }) };
  // What a Service has when it is taken over is recorded as Pratique's, so that it then follows the workload.
  const takenOver = exposes(service, ref)
    ? {}
    : {
        [ADOPTED.key]: service.metadata.uid && "true",
        [SERVICE_PORTS.key]: JSON.stringify(specPorts(service).map(({ nodePort, ...port }) => port)),
        [SERVICE_SELECTOR.key]: JSON.stringify(service.spec?.selector ?? {}),
      };
  const owned = withOwner(workload, { ...service, metadata: { ...service.metadata, labels }, spec }, EXPOSED);
  return withAnnotations(owned, { ...takenOver, [PORTS_FROM.key]: shortName(ref) });
}

/** The Service as a plain `ports-from` Service, which belongs to nobody. */
function released(service: KubeObject): KubeObject {
  const { [OWNED_BY]: owner, ...labels } = service.metadata.labels ?? {};
  const ownerReferences = service.metadata.ownerReferences?.filter(({ controller }) => !controller);
  return withAsOn({ ...service, metadata: { ...service.metadata, labels, ownerReferences } }, undefined, [ADOPTED]);
}

/** The Service as it would be made, with the ports of the workload as given, which may not be stored yet. */
function fresh(settings: Settings, input: Exposing): Promise<KubeObject> {
  const { ref, object: workload } = input;
  const blank = { apiVersion: "v1", kind: "Service", metadata: { name: ref.name, namespace: ref.namespace } };
  const view = overlay([{ ref, object: workload }], input.view);
  const object = claimed(ref, workload, blank);
  return mutateService(settings, { ...input, view, ref: serviceOf(ref), object, old: undefined });
}

/** The Service's condition is the workload's. A refused update of its ports is known only from what it reports. */
async function healthFor(settings: Settings, input: Exposing, service: KubeObject): Promise<Health> {
  const { ref } = input;
  const health = await healthOf(settings, { ...input, ref: serviceOf(ref), object: service });
  const { state = "updating", message = "" } = health ?? {};
  if (state === "updating" && textOf(STATE, service) === "error")
    return { state: "error", message: `service/${ref.name}: ${textOf(MESSAGE, service) ?? ""}` };
  return { state, message: `service/${ref.name}: ${message}` };
}

/** Anything in the workload that the Service is made from. */
const inputsOf = (workload: KubeObject): unknown[] => [
  ...[EXPOSE, ADOPT].map((annotation) => textOf(annotation, workload)),
  portsOf(workload),
  templatePortsOf(workload),
  serviceSelectorOf(workload),
];

/** Removes the Service of a workload that has opted out. Until that is done it may be open, so the workload says so. */
function planOptOut({ ref, object: workload }: Exposing, service: KubeObject | undefined): Plan | undefined {
  if (!service || !exposes(service, ref) || !owns(workload, service)) return undefined;
  if (hasAuthor(service) && !isTerminating(service))
    return { desired: [{ ref: serviceOf(ref), path, object: released(service), isEdit: true }] };
  return {
    desired: [{ ref: serviceOf(ref), path, object: undefined }],
    findings: [warning("deletes", path, `the annotation is removed, so service/${ref.name} will be deleted`)],
  };
}

export function checkExposure(settings: Settings, { ref, object }: Input): Finding[] {
  if (!valueOf(EXPOSE, object)) return [];
  const instead = `write a Service with ${PORTS_FROM.key}`;
  if (!isAdmittedIn(settings, ref)) {
    const why = `writers' rights are not checked in ${quote(ref.namespace ?? "")}, so it does nothing there`;
    return [error("wrong-namespace", path, `${why}; ${instead}`)];
  }
  if (ref.name === "" || isServiceName(ref.name)) return [];
  const why = `${quote(ref.name)} is no name for a Service (up to 63 letters, digits and "-", starting with a letter)`;
  return [error("invalid-name", path, `${why}; rename the workload, or ${instead}`)];
}

/** The Service follows only a valid `expose`, and a write that repairs one is planned in full. So only new errors count. */
export function exposureRights({ ref, object, old, isNewlyInvalid }: InvalidInput): Finding[] {
  if (!isNewlyInvalid || !has(EXPOSE, object) || (old && sameJson(inputsOf(old), inputsOf(object)))) return [];
  const isExposedAlike = [EXPOSE, ADOPT].every((annotation) => textOf(annotation, object) === textOf(annotation, old));
  const service = serviceOf(ref);
  if (isExposedAlike) return forInvalid([{ verb: "patch", ...service }]);
  const mayExist = has(EXPOSE, old) || has(ADOPT, object);
  return forInvalid([
    { verb: "create", ...service, name: undefined },
    ...(mayExist ? ["patch", "delete"].map((verb) => ({ verb, ...service })) : []),
  ]);
}

export async function planExposure(settings: Settings, input: Exposing): Promise<Plan | undefined> {
  const { ref, object: workload, old, view, isAdmission } = input;
  if (isAdmission && !has(EXPOSE, workload) && !has(EXPOSE, old)) return undefined;
  // `check` reports each of these.
  if (isMalformed(EXPOSE, workload) || !isServiceName(ref.name) || !isAdmittedIn(settings, ref)) return undefined;
  const live = await view.get(serviceOf(ref));
  const service = valueIfFound(live);
  const type = valueOf(EXPOSE, workload);
  if (!type) return hasTypoOf([EXPOSE], workload) ? undefined : planOptOut(input, service);

  const ownership = service && ownershipOf(ref, workload, service);
  const stays = service && (service.spec?.type === "ExternalName" || isHeadless(service) === (type === "Headless"));
  const object = stays ? claimed(ref, workload, service) : await fresh(settings, input);
  const adopt = valueOf(ADOPT, workload) ?? "never";
  const isLimited = ownership?.is === "unowned" && has(ONLY_PORTS, service);
  const obstacle = isLimited
    ? `service/${ref.name} has ${ONLY_PORTS.key}, and would get every port; remove that first`
    : undefined;
  const desired: Desired = { ref: serviceOf(ref), path, object, live, ownership, adopt, obstacle };
  if (!isAdmission) {
    const isInUse = service && ownership?.is === "ours" && !isTerminating(service);
    return { desired: [desired], conditions: isInUse ? [await healthFor(settings, input, service)] : [] };
  }
  const inputs = inputsOf(workload);
  if (old && sameJson(inputsOf(old), inputs)) return { desired: [{ ...desired, inputs }], before: "same" };
  // A headless Service gives its pods names, which takes no port.
  const leadsNowhere = type !== "Headless" && portsOf(workload).value?.length === 0;
  const message = `the workload opens no port, so its Service leads nowhere yet; ${ADD_A_PORT}`;
  return { desired: [{ ...desired, inputs }], findings: leadsNowhere ? [warning("no-ports", path, message)] : [] };
}
