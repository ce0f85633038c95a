import type { V1ServicePort } from "@kubernetes/client-node";
import { instruction } from "./annotation.ts";
import { isRecord, sameJson, valueAt } from "./json.ts";
import { appProtocolWord, MAX_PORTS, type PortItem } from "./port-list.ts";
import type { KubeObject } from "./object.ts";
import { compareText, quote } from "./text.ts";
import type { Json } from "./types.ts";
import { oneOf, refuse, type Parsed } from "./values.ts";

export type ServicePort = Json<V1ServicePort>;

/** A port that something asks for. It has a name and an `appProtocol` only if someone chose them. */
export type Opening = Required<Pick<ServicePort, "port" | "protocol" | "targetPort">> &
  Pick<ServicePort, "name" | "appProtocol">;

/** `80/tcp`: what makes a port the same port. */
export const portKey = ({ port, protocol = "TCP" }: ServicePort): string => `${port}/${protocol.toLowerCase()}`;

export const defaultName = (port: ServicePort): string => portKey(port).replace("/", "-");

export const byProtocolThenPort = (a: ServicePort, b: ServicePort): number =>
  compareText(a.protocol ?? "TCP", b.protocol ?? "TCP") || a.port - b.port;

const records = (list: unknown): Record<string, unknown>[] => (Array.isArray(list) ? list.filter(isRecord) : []);
const textIf = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);

/**
 * The ports of a pod's containers and of its native sidecars, which are init containers that keep running. The spec may
 * be one that an App's patches have made, which the API server has yet to decode.
 */
export function containerPorts(podSpec: unknown): Opening[] {
  if (!isRecord(podSpec)) return [];
  const sidecars = records(podSpec.initContainers).filter((init) => init.restartPolicy === "Always");
  const ports = [...records(podSpec.containers), ...sidecars].flatMap((container) => records(container.ports));
  return ports.flatMap(({ containerPort: port, protocol, name }) =>
    typeof port === "number"
      ? { port, targetPort: port, protocol: textIf(protocol) ?? "TCP", name: textIf(name) || undefined }
      : [],
  );
}

const TOO_MANY = `that makes more than ${MAX_PORTS} ports, the most that a Service takes; open fewer`;

/** Whether a list takes the containers' ports: it says `auto`, or has only exceptions. */
export const impliesAuto = (items: PortItem[]): boolean =>
  items.some((item) => item.is === "auto") || (items.length > 0 && items.every((item) => item.is !== "ports"));

/** What a port list asks for, given the containers that `auto` stands for. */
export function openingsOf(items: PortItem[], containers: Opening[]): Parsed<Opening[]> {
  const listed = new Map<string, Opening>();
  const ranges = items.filter((item) => item.is === "ports");
  // Ranges are walked in order and never twice over, so overlaps cost nothing.
  const reached: Partial<Record<string, number>> = {};
  for (const { from, to, protocol, appProtocol, name, target } of ranges.toSorted((a, b) => a.from - b.from)) {
    const suffix = appProtocol ?? protocol;
    const isPlain = name === undefined && target === undefined;
    for (let port = isPlain ? Math.max(from, (reached[suffix] ?? 0) + 1) : from; port <= to; port++) {
      const opening = { port, protocol, targetPort: target ?? port, name, ...(appProtocol && { appProtocol }) };
      listed.set(`${port}/${suffix} ${opening.targetPort} ${name ?? ""}`, opening);
    }
    if (isPlain) reached[suffix] = Math.max(to, reached[suffix] ?? 0);
    if (listed.size > 2 * MAX_PORTS) return refuse(TOO_MANY);
  }

  const isAuto = impliesAuto(items);
  const given = new Set(ranges.map((range) => range.name));
  const listedKeys = new Set([...listed.values()].filter((one) => one.targetPort === one.port).map(portKey));
  const exceptNames = new Set(items.flatMap((item) => (item.is === "except-name" ? item.name : [])));
  const exceptPorts = items.filter((item) => item.is === "except-ports");
  // A listed port that a container has too takes the container's name, unless the list gives that name away.
  const inherited = containers.filter(
    (one) => !exceptNames.has(one.name ?? "") && (isAuto || (listedKeys.has(portKey(one)) && !given.has(one.name))),
  );
  const excepted = new Map<string | undefined, Uint8Array>();
  for (const { from, to, protocol } of exceptPorts)
    excepted.set(protocol, (excepted.get(protocol) ?? new Uint8Array(65_536)).fill(1, from, to + 1));
  const isExcepted = ({ port, protocol }: Opening): boolean =>
    excepted.get(undefined)?.[port] === 1 || excepted.get(protocol)?.[port] === 1;
  return { value: [...listed.values(), ...inherited].filter((one) => !isExcepted(one)) };
}

/** Merges openings into a Service's ports. Of two names for one port, the earlier stays. */
export function servicePorts(openings: Opening[]): Parsed<ServicePort[]> {
  const problems = new Set<string>();
  const merged = new Map<string, Opening>();
  for (const opening of openings) {
    const earlier = merged.get(portKey(opening)) ?? opening;
    if (earlier.targetPort !== opening.targetPort) {
      problems.add(`port ${portKey(opening)} goes to both ${earlier.targetPort} and ${opening.targetPort}; keep one`);
    }
    const appProtocol = earlier.appProtocol ?? opening.appProtocol;
    if (appProtocol && opening.appProtocol && appProtocol !== opening.appProtocol) {
      const both = [appProtocol, opening.appProtocol].map(appProtocolWord).join(" and ");
      problems.add(`port ${portKey(opening)} is both ${both}; keep one`);
    }
    merged.set(portKey(opening), { ...earlier, name: earlier.name ?? opening.name, appProtocol });
    if (merged.size > MAX_PORTS) return refuse(TOO_MANY);
  }

  const named = new Map<string, string>();
  const ports = [...merged.values()].sort(byProtocolThenPort).map((opening) => {
    const { protocol, appProtocol, port, targetPort, name = defaultName(opening) } = opening;
    const other = named.get(name);
    if (other !== undefined) {
      const suffix = appProtocol ? appProtocolWord(appProtocol) : protocol.toLowerCase();
      const fix = `other=${port}${targetPort === port ? "" : `:${targetPort}`}/${suffix}`;
      problems.add(`the name ${quote(name)} is on both ${other} and ${portKey(opening)}; rename one, as in "${fix}"`);
    }
    named.set(name, portKey(opening));
    return { name, protocol, port, targetPort, ...(appProtocol && { appProtocol }) };
  });
  return problems.size > 0 ? { problems: [...problems] } : { value: ports };
}

/** Holds the place while there are no ports, since a Service must have one. */
export const PLACEHOLDER: ServicePort = { name: "placeholder", protocol: "TCP", port: 65535, targetPort: 65535 };

export const isPlaceholder = (port: ServicePort): boolean => sameJson(port, PLACEHOLDER);

export const isHeadless = (service: KubeObject): boolean => valueAt(service.spec, "clusterIP") === "None";

export const hasNodePorts = (type: unknown): boolean => type === "NodePort" || type === "LoadBalancer";

/** How a workload is published: a type of Service, or `Headless`. */
export const exposure = oneOf("ClusterIP", "Headless", "NodePort", "LoadBalancer");

/** On a workload, it makes a Service that follows the workload's ports, whoever writes those. */
export const EXPOSE = instruction("expose", exposure);
