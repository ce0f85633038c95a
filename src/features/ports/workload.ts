import { has, isMalformed, pathOf, valueOf, withAsOn } from "../../api/annotation.ts";
import { DEPLOYMENTS } from "../../api/resources.ts";
import { isRollback } from "../../api/rollback.ts";
import { withAnnotations, type KubeObject } from "../../api/object.ts";
import { containerPorts, EXPOSE, hasNodePorts, portKey, type ServicePort } from "../../api/service-ports.ts";
import { quote, firstFew } from "../../api/text.ts";
import type { Input } from "../../framework/feature.ts";
import { error, warning, type Finding, type Path } from "../../framework/finding.ts";
import { OPEN_PORTS, SERVICE_PORTS } from "./annotations.ts";
import { opensAuto, portsOf, templatePortsOf } from "./workload-ports.ts";

export const usesPorts = (workload: KubeObject): boolean => has(OPEN_PORTS, workload) || has(EXPOSE, workload);

export function mutateWorkload(input: Input): KubeObject {
  const { object, old } = input;
  // Going back to older pods must not take their load balancer away.
  const workload =
    old && input.ref.resource === DEPLOYMENTS && isRollback(input) ? withAsOn(object, old, [EXPOSE]) : object;
  const ports = usesPorts(workload) ? portsOf(workload).value : undefined;
  return withAnnotations(workload, { [SERVICE_PORTS.key]: ports && JSON.stringify(ports) });
}

/** Each pod gets the template's `open-ports`, and is created without waiting for admission. */
export function checkTemplate(workload: KubeObject): Finding[] {
  return (templatePortsOf(workload)?.problems ?? []).map((problem) =>
    error("invalid-value", ["spec", "template", ...pathOf(OPEN_PORTS)], problem),
  );
}

/** A cluster has 2,768 node ports by default. */
const MANY_NODE_PORTS = 100;

/** What to say when a workload's ports are reachable from outside the cluster. */
export function publishingWarnings(path: Path, type: unknown, isAuto: boolean, ports: ServicePort[]): Finding[] {
  if (!hasNodePorts(type) || ports.length === 0) return [];
  const list = firstFew(ports.map(portKey), 20);
  const messages = [
    isAuto && `publishes ${list} outside the cluster; to choose, list ports in ${OPEN_PORTS.key}`,
    ports.length > MANY_NODE_PORTS && `takes ${ports.length} node ports, of the 2,768 that a cluster has by default`,
  ];
  return messages.flatMap((message) => (message ? warning("published", path, message) : []));
}

/** What is wrong with the ports of a workload or a pod, beyond the list's syntax. */
export function checkPorts(object: KubeObject, podSpec: unknown): Finding[] {
  if (isMalformed(OPEN_PORTS, object)) return [];
  const path = pathOf(OPEN_PORTS);
  const { value: ports = [], problems = [] } = portsOf(object, podSpec);
  const names = new Set(containerPorts(podSpec).map(({ name }) => name));
  const mentioned = (valueOf(OPEN_PORTS, object) ?? []).flatMap((item) =>
    item.is === "except-name" ? item.name : item.is === "ports" && typeof item.target === "string" ? item.target : [],
  );
  return [
    ...problems.map((problem) => error("invalid-value", path, problem)),
    // Not an error, since a sidecar that is injected later may bring it.
    ...mentioned
      .filter((name) => !names.has(name))
      .map((name) => warning("unknown-port", path, `no container has a port named ${quote(name)}`)),
    ...publishingWarnings(pathOf(EXPOSE), valueOf(EXPOSE, object), opensAuto(object), ports),
  ];
}
