import { valueAt, withValueAt } from "../../../api/json.ts";
import type { KubeObject } from "../../../api/object.ts";
import type { PodTemplate } from "../../../api/pod-template.ts";
import { SERVICES, shortName } from "../../../api/resources.ts";
import { defaultName, hasNodePorts, isHeadless, portKey, type ServicePort } from "../../../api/service-ports.ts";
import { workloadSpec, type Service } from "../../../api/types.ts";
import { isOwnApply } from "../../../apply/managed-fields.ts";
import { duringRollout, type Routing } from "../../../framework/service-transition.ts";
import type { Rendered, Request } from "../request.ts";
import { inventoryOf } from "./inventory.ts";
import { sidesOfStored, type Sides } from "./renumbered.ts";

/** How long old pods run on once new ones are ready, where a Service has to move from the ones to the others. */
const HANDOVER_SECONDS = 5;

/** A patch can give a port any shape, and the write is then refused. */
const isPort = (port: unknown): boolean =>
  typeof valueAt(port, "port") === "number" && typeof (valueAt(port, "protocol") ?? "") === "string";

export const isOnNodes = ({ spec }: KubeObject): boolean => hasNodePorts(valueAt(spec, "type"));

function routingOf(service: KubeObject): Routing | undefined {
  const { selector = {}, ports } = (service as Service).spec ?? {};
  // Clients of a headless Service choose the port themselves, and each pod needs its name from the start.
  return Array.isArray(ports) && ports.every(isPort) && !isHeadless(service) ? { selector, ports } : undefined;
}

/** Ports that others have added are theirs to keep or drop. */
function withoutOthers(service: KubeObject, { selector, ports }: Routing, wanted: Routing): Routing {
  const own = valueAt(service.metadata.managedFields?.find(isOwnApply)?.fieldsV1, "f:spec", "f:ports");
  const keys = new Set(wanted.ports.map(portKey));
  const isOwn = ({ port, protocol }: ServicePort): boolean =>
    valueAt(own, `k:${JSON.stringify({ port, protocol })}`) !== undefined;
  return { selector, ports: ports.filter((port) => keys.has(portKey(port)) || isOwn(port)) };
}

/** A Service that is new starts from where the App's others lead, as one that is renamed must. */
async function sidesOfNew(request: Request, wanted: Routing): Promise<Sides> {
  const others = [...inventoryOf(request.app).values()].filter(({ kind }) => kind === SERVICES);
  const reads = await Promise.all(others.map(({ name }) => request.read(SERVICES, name)));
  const stored = reads.flatMap((read) => (read.is === "found" ? (routingOf(read.value) ?? []) : []));
  return {
    wanted,
    live: { selector: stored[0]?.selector ?? wanted.selector, ports: stored.flatMap(({ ports }) => ports) },
  };
}

async function sidesOf(request: Request, service: Rendered, template: PodTemplate): Promise<Sides | undefined> {
  const [stored, wanted] = [await request.read(SERVICES, service.ref.name), routingOf(service.object)];
  if (!wanted || stored.is === "unknown") return undefined;
  if (stored.is === "missing") return sidesOfNew(request, wanted);
  const live = routingOf(stored.value);
  const isPublished = [stored.value, service.object].some(isOnNodes);
  return live && sidesOfStored(template, withoutOthers(stored.value, live, wanted), wanted, isPublished);
}

/** Has each Service go on reaching the pods that serve, and gives those that are not yet as they will be in the end. */
export async function keepTraffic(request: Request): Promise<Rendered[]> {
  const { workload, desired, context } = request;
  const read = workload && (await request.read(workload.ref.resource));
  if (!workload || read?.is !== "found") return [];
  const { template = {} } = workloadSpec(workload.object);
  const services = desired.filter(({ ref }) => ref.resource === SERVICES);
  const changed = services.map(async (service) => {
    const sides = await sidesOf(request, service, template);
    const transition = sides && (await duringRollout(context.view, { workload: read.value, template, ...sides }));
    if (transition?.is === "unknown") {
      const message = `could not read the pods behind ${shortName(service.ref)}: ${transition.why}`;
      request.waits.push({ code: "unchecked", path: service.path, message });
      service.isHeld = workload.isHeld = true;
    }
    if (transition?.is !== "found" || transition.value === sides?.wanted) return [];
    const { selector, ports: all, pinnedTo } = transition.value;
    // Only a Service's one port can do without a name.
    const ports = all.length > 1 ? all.map((port) => ({ ...port, name: port.name || defaultName(port) })) : all;
    service.object = { ...service.object, spec: { ...(service.object.spec as object), selector, ports } };
    if (pinnedTo && Number(valueAt(workload.object.spec, "minReadySeconds") ?? 0) < HANDOVER_SECONDS)
      workload.object = withValueAt(workload.object, ["spec", "minReadySeconds"], HANDOVER_SECONDS);
    return [service];
  });
  return (await Promise.all(changed)).flat();
}
