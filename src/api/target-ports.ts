import { nearestOf } from "./nearest.ts";
import { runningContainersOf, type Container, type PodSpec } from "./pod-template.ts";
import { either, quote } from "./text.ts";
import type { Service } from "./types.ts";

/** Each is costly to word. */
const MAX_MISSES = 20;

export interface Miss {
  /** Of the Service's port. */
  index: number;
  /** `port named "http"`, or `port 80`. */
  target: string;
  fix: string;
}

/** What one pod has for Services to target. */
interface Targets {
  /** By protocol. */
  names: Map<string, Set<string>>;
  declared: Set<number>;
  /** A port works without being declared, and one that a container's settings name is likely to be listened on. */
  mentioned: Set<number>;
}

function numbersIn({ command, args, env, readinessProbe, livenessProbe, startupProbe }: Container): number[] {
  const probed = [readinessProbe, livenessProbe, startupProbe].map(
    (one) => (one?.httpGet ?? one?.tcpSocket ?? one?.grpc)?.port,
  );
  return (JSON.stringify([command, args, env, probed]).match(/(?<![\d.])\d+/g) ?? []).map(Number);
}

/** Many Services can select one pod. */
const known = new WeakMap<PodSpec, Targets>();

function targetsOf(pod: PodSpec): Targets {
  let targets = known.get(pod);
  if (targets) return targets;
  const containers = runningContainersOf(pod).map(({ container }) => container);
  const ports = containers.flatMap((container) => container.ports ?? []);
  // An Istio gateway declares its metrics port, and opens the others as Gateway objects tell it to.
  const isGateway = pod.containers?.[0]?.name === "istio-proxy" && pod.containers.length === 1;
  const names = new Map<string, Set<string>>();
  for (const { name, protocol = "TCP" } of ports)
    if (name) names.set(protocol, (names.get(protocol) ?? new Set<string>()).add(name));
  targets = {
    names,
    declared: new Set(isGateway ? [] : ports.map(({ containerPort }) => containerPort)),
    mentioned: new Set(containers.flatMap(numbersIn)),
  };
  known.set(pod, targets);
  return targets;
}

function missOf(target: string | number, protocol: string, pods: Targets[]): Omit<Miss, "index"> | undefined {
  const [first] = pods;
  if (typeof target === "string") {
    if (pods.some(({ names }) => names.get(protocol)?.has(target))) return undefined;
    const near = nearestOf(target, [...(first?.names.get(protocol) ?? [])]);
    const fix = near ? `did you mean ${quote(near)}?` : "give the container's port that name, or target its number";
    return { target: `${protocol === "TCP" ? "" : `${protocol} `}port named ${quote(target)}`, fix };
  }
  if (pods.some(({ declared, mentioned }) => declared.size === 0 || declared.has(target) || mentioned.has(target)))
    return undefined;
  const choices = either([...(first?.declared ?? [])].slice(0, 5).map(String));
  return { target: `port ${target}`, fix: `target ${choices}, or declare the port if it is listened on` };
}

/** The first of the Service's ports that lead to none of these pods. */
export function missedTargets({ spec }: Service, pods: PodSpec[]): Miss[] {
  const targets = pods.map(targetsOf);
  const misses: Miss[] = [];
  for (const [index, { port, targetPort, protocol = "TCP" }] of (spec?.ports ?? []).entries()) {
    const target = targetPort || port;
    // Clients of a headless Service connect to the pods themselves, and its port is often there only for DNS.
    const miss =
      spec?.clusterIP === "None" && typeof target === "number" ? undefined : missOf(target, protocol, targets);
    if (miss && misses.push({ ...miss, index }) === MAX_MISSES) break;
  }
  return misses;
}
