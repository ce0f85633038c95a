import { sameJson } from "../../../api/json.ts";
import type { PodTemplate } from "../../../api/pod-template.ts";
import { defaultName, portKey, type ServicePort } from "../../../api/service-ports.ts";
import { declaredBy, declaredIn, targetOf } from "../../../framework/port-transition.ts";
import { unpinned, type Rollout, type Routing } from "../../../framework/service-transition.ts";

// A port that gets another number along with its container's is one port whose target moves, under both numbers.

export type Sides = Pick<Rollout, "live" | "wanted" | "mayStay">;

const isUnnamed = (port: ServicePort): boolean => !port.name || port.name === defaultName(port);

/** The one wanted port that takes the place of a stored one. Ports with different names are never taken for the same. */
function successorOf(old: ServicePort, live: Routing, wanted: Routing): ServicePort | undefined {
  const targets = new Map(live.ports.map((port) => [portKey(port), targetOf(port)]));
  const isSame = (port: ServicePort): boolean =>
    targets.has(portKey(port))
      ? targets.get(portKey(port)) === targetOf(old)
      : isUnnamed(old)
        ? isUnnamed(port) || wanted.ports.length === 1
        : port.name === old.name;
  const candidates = wanted.ports.filter((port) => (port.protocol ?? "TCP") === old.protocol && isSame(port));
  return candidates.length === 1 ? candidates[0] : undefined;
}

/** More than this are a range, in which no port follows another. */
const MAX_RENUMBERED = 20;

/**
 * What a stored Service moves from and to. Dropped ports stay while there are old pods, so that clients and routes can
 * move at any time. With node ports none does, since it would keep its node port from the port that takes its place.
 */
export function sidesOfStored(template: PodTemplate, live: Routing, wanted: Routing, hasNodePorts: boolean): Sides {
  const [keys, declared] = [new Set(wanted.ports.map(portKey)), declaredBy(template)];
  const isPinned = !sameJson(unpinned(live.selector), live.selector);
  const left = live.ports.filter((port) => !keys.has(portKey(port)) && (isPinned || !declaredIn(declared, port)));
  const pairs = (left.length > MAX_RENUMBERED ? [] : left).flatMap((old) => {
    const next = successorOf(old, live, wanted);
    return next ? { old, next } : [];
  });
  const arriving = pairs.map(({ old, next }) => ({ ...next, targetPort: targetOf(old) }));
  const from = { ...live, ports: [...arriving, ...live.ports] };
  if (hasNodePorts) return { live: from, wanted };
  const staying = pairs.map(({ old, next }) => {
    const isTaken = wanted.ports.some(({ name }) => name === old.name);
    return { ...old, name: isTaken ? undefined : old.name, targetPort: targetOf(next) };
  });
  return { live: from, wanted: { ...wanted, ports: [...wanted.ports, ...staying] }, mayStay: () => true };
}
