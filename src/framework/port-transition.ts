import type { PodTemplate } from "../api/pod-template.ts";
import { containerPorts, defaultName, type Opening, type ServicePort } from "../api/service-ports.ts";

// Where one port of a Service must lead while the pods behind it disagree on their ports.

/** The ports that the containers of a pod, or of a template, declare. Each is there by number and by name. */
export type Declared = Map<string, Opening>;

/** Each is compared with every port of the Service, in every pod, and admission waits for that. */
const MAX_DECLARED = 100;

export const declaredBy = ({ spec }: PodTemplate): Declared =>
  new Map(
    containerPorts(spec)
      .slice(0, MAX_DECLARED)
      .reverse()
      .flatMap((one) => [one.port, one.name ?? one.port].map((target) => [`${target}/${one.protocol}`, one] as const)),
  );

export const targetOf = ({ port, targetPort = port }: ServicePort): number | string => targetPort;

/** The container's port that a Service's port leads to, if it is declared. */
export const declaredIn = (pod: Declared, port: ServicePort): Opening | undefined =>
  pod.get(`${targetOf(port)}/${port.protocol ?? "TCP"}`);

/** A target by number reaches every pod, and one by name only those that have the name. */
function numberIn(pod: Declared, port: ServicePort): number | undefined {
  const target = targetOf(port);
  return typeof target === "number" ? target : declaredIn(pod, port)?.port;
}

const to = (port: ServicePort, targetPort: number | string): ServicePort => ({ ...port, targetPort });

const leadsTo = (ports: ServicePort[], pod: Declared, { port, protocol }: Opening): boolean =>
  ports.some((one) => (one.protocol ?? "TCP") === protocol && numberIn(pod, one) === port);

export interface Sides {
  template: Declared;
  pods: Declared[];
  live: ServicePort[];
  wanted: ServicePort[];
}

/** The port, with a target that reaches each pod where it serves, if there is one. `was` is the port as it is stored. */
export function bridged(sides: Sides, port: ServicePort, was: ServicePort | undefined): ServicePort | undefined {
  const goal = declaredIn(sides.template, port);
  if (!goal) return port;
  const byName = goal.name === undefined ? [] : [to(port, goal.name)];
  function servesOn(pod: Declared): number | undefined {
    const namesake = byName[0] && declaredIn(pod, byName[0]);
    // The name goes first, since an old pod may use the new number for something else. It opens nothing that was closed.
    if (namesake && leadsTo(was ? [was] : sides.live, pod, namesake)) return namesake.port;
    return declaredIn(pod, port)?.port ?? (was && numberIn(pod, was));
  }
  const numbers = sides.pods.map(servesOn);
  const fitting = [port, ...byName, to(port, goal.port)].find((one) =>
    sides.pods.every((pod, i) => numberIn(pod, one) === numbers[i]),
  );
  // No traffic is lost on a port that is new.
  return fitting ?? (was ? undefined : port);
}

/** The container's port behind a stored port, if some pod still has it and the template does not. */
export function lastServed({ template, pods }: Sides, port: ServicePort): Opening | undefined {
  return pods.map((pod) => declaredIn(pod, port)).find((one) => one && !declaredIn(template, to(port, one.port)));
}

/** A port that only old pods have. By name it skips the new ones, or follows them to the number that replaces it. */
export function lingering(sides: Sides, port: ServicePort, { name, port: number }: Opening): ServicePort {
  const { template, pods, wanted } = sides;
  const byName = to(port, name ?? number);
  const successor = declaredIn(template, byName);
  const fits =
    (!successor || leadsTo(wanted, template, successor)) &&
    pods.every((pod) => !declaredIn(pod, to(port, number)) || numberIn(pod, byName) === number);
  const isNameTaken = wanted.some((other) => other.name === port.name);
  return { ...(fits ? byName : to(port, number)), name: isNameTaken ? defaultName(port) : port.name };
}
