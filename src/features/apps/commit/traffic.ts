import { sameJson, valueAt, withValueAt } from "../../../api/json.ts";
import type { KubeObject } from "../../../api/object.ts";
import type { PodTemplate } from "../../../api/pod-template.ts";
import { SERVICES, shortName } from "../../../api/resources.ts";
import { defaultName, isHeadless, portKey, type ServicePort } from "../../../api/service-ports.ts";
import { workloadSpec, type Service } from "../../../api/types.ts";
import { isOwnApply } from "../../../apply/managed-fields.ts";
import { declaredBy, declaredIn, targetOf } from "../../../framework/port-transition.ts";
import { duringRollout, unpinned, type Rollout, type Routing } from "../../../framework/service-transition.ts";
import type { Rendered, Request } from "../request.ts";
import { inventoryOf } from "./inventory.ts";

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

type Sides = Pick<Rollout, "live" | "wanted" | "mayStay">;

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

/**
 * Where one port takes the place of another, both stay open and lead to the same pods, so that clients and routes can
 * move at any time. Any other port that is dropped stays only for the pods that have it.
 */
function sidesOfStored(template: PodTemplate, live: Routing, wanted: Routing): Sides {
  const [keys, targets] = [
    new Set(wanted.ports.map(portKey)),
    new Map(live.ports.map((port) => [portKey(port), targetOf(port)])),
  ];
  const [old, ...more] = live.ports.filter((port) => !keys.has(portKey(port)));
  const isLeft = old && (!declaredIn(declaredBy(template), old) || !sameJson(unpinned(live.selector), live.selector));
  const [next, ...rivals] = wanted.ports.filter(
    (port) =>
      isLeft &&
      (port.protocol ?? "TCP") === old.protocol &&
      (targets.get(portKey(port)) ?? targetOf(old)) === targetOf(old),
  );
  if (!old || !next || more.length + rivals.length > 0) return { live, wanted, mayStay: () => true };
  const name = wanted.ports.some((port) => port.name === old.name) ? defaultName(old) : (old.name ?? defaultName(old));
  return {
    live: { ...live, ports: [...live.ports, { ...next, targetPort: targetOf(old) }] },
    wanted: {
      ...wanted,
      ports: [
        ...wanted.ports.map((port) => ({ name: defaultName(port), ...port })),
        { ...old, name, targetPort: targetOf(next) },
      ],
    },
  };
}

async function sidesOf(request: Request, service: Rendered, template: PodTemplate): Promise<Sides | undefined> {
  const [stored, wanted] = [await request.read(SERVICES, service.ref.name), routingOf(service.object)];
  if (!wanted || stored.is === "unknown") return undefined;
  if (stored.is === "missing") return sidesOfNew(request, wanted);
  const live = routingOf(stored.value);
  return live && sidesOfStored(template, withoutOthers(stored.value, live, wanted), wanted);
}

/** Has each Service go on reaching the pods that serve, and gives those that are not yet as they will be in the end. */
export async function keepTraffic(request: Request): Promise<Rendered[]> {
  const { workload, desired, setting } = request;
  const read = workload && (await request.read(workload.ref.resource));
  if (!workload || read?.is !== "found") return [];
  const { template = {} } = workloadSpec(workload.object);
  const services = desired.filter(({ ref }) => ref.resource === SERVICES);
  const changed = services.map(async (service) => {
    const sides = await sidesOf(request, service, template);
    const transition = sides && (await duringRollout(setting.view, { workload: read.value, template, ...sides }));
    if (transition?.is === "unknown") {
      const message = `could not read the pods behind ${shortName(service.ref)}: ${transition.why}`;
      request.waits.push({ code: "unchecked", path: service.path, message });
      service.isHeld = workload.isHeld = true;
    }
    if (transition?.is !== "found" || transition.value === sides?.wanted) return [];
    const { selector, ports, pinnedTo } = transition.value;
    service.object = { ...service.object, spec: { ...(service.object.spec as object), selector, ports } };
    if (pinnedTo && Number(valueAt(workload.object.spec, "minReadySeconds") ?? 0) < HANDOVER_SECONDS)
      workload.object = withValueAt(workload.object, ["spec", "minReadySeconds"], HANDOVER_SECONDS);
    return [service];
  });
  return (await Promise.all(changed)).flat();
}
