import { valueAt, withValueAt } from "../../../api/json.ts";
import type { KubeObject } from "../../../api/object.ts";
import { SERVICES, shortName } from "../../../api/resources.ts";
import { isHeadless, portKey, type ServicePort } from "../../../api/service-ports.ts";
import { workloadSpec, type Service } from "../../../api/types.ts";
import { isOwnApply } from "../../../apply/managed-fields.ts";
import { duringRollout, type Routing } from "../../../framework/service-transition.ts";
import type { Rendered, Request } from "../request.ts";

/** How long old pods run on once new ones are ready, where a Service has to move from the ones to the others. */
const HANDOVER_SECONDS = 5;

/** A patch can give a port any shape, and the write is then refused. */
const isPort = (port: unknown): boolean =>
  typeof valueAt(port, "port") === "number" && typeof (valueAt(port, "protocol") ?? "") === "string";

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

/** Has each Service go on reaching the pods that serve, and gives those that are not yet as they will be in the end. */
export async function keepTraffic(request: Request): Promise<Rendered[]> {
  const { workload, desired, setting } = request;
  const read = workload && (await request.read(workload.ref.resource));
  if (!workload || read?.is !== "found") return [];
  const { template = {} } = workloadSpec(workload.object);
  const services = desired.filter(({ ref }) => ref.resource === SERVICES);
  const changed = services.map(async (service) => {
    const stored = await request.read(SERVICES, service.ref.name);
    const [all, wanted] = [stored.is === "found" && routingOf(stored.value), routingOf(service.object)];
    if (stored.is !== "found" || !all || !wanted) return [];
    const live = withoutOthers(stored.value, all, wanted);
    const transition = await duringRollout(setting.view, {
      workload: read.value,
      template,
      live,
      wanted,
      mayStay: () => true,
    });
    if (transition.is === "unknown") {
      const message = `could not read the pods behind ${shortName(service.ref)}: ${transition.why}`;
      request.waits.push({ code: "unchecked", path: service.path, message });
      service.isHeld = workload.isHeld = true;
      return [];
    }
    if (transition.value === wanted) return [];
    const { selector, ports, pinnedTo } = transition.value;
    service.object = { ...service.object, spec: { ...(service.object.spec as object), selector, ports } };
    if (pinnedTo && Number(valueAt(workload.object.spec, "minReadySeconds") ?? 0) < HANDOVER_SECONDS)
      workload.object = withValueAt(workload.object, ["spec", "minReadySeconds"], HANDOVER_SECONDS);
    return [service];
  });
  return (await Promise.all(changed)).flat();
}
