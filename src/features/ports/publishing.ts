import { valueOf } from "../../api/annotation.ts";
import type { KubeObject } from "../../api/object.ts";
import { hasNodePorts, impliesAuto, portKey, type ServicePort } from "../../api/service-ports.ts";
import { firstFew } from "../../api/text.ts";
import { warning, type Finding, type Path } from "../../framework/finding.ts";
import { OPEN_PORTS } from "./annotations.ts";

/** A cluster has 2,768 node ports by default. */
const MANY_NODE_PORTS = 100;

/** What to say when a workload's ports are reachable from outside the cluster. */
export function publishingWarnings(path: Path, type: unknown, workload: KubeObject, ports: ServicePort[]): Finding[] {
  if (!hasNodePorts(type) || ports.length === 0) return [];
  const items = valueOf(OPEN_PORTS, workload);
  const list = firstFew(ports.map(portKey), 20);
  const messages = [
    (!items || impliesAuto(items)) &&
      `publishes ${list} outside the cluster; to choose, list ports in ${OPEN_PORTS.key}`,
    ports.length > MANY_NODE_PORTS && `takes ${ports.length} node ports, of the 2,768 that a cluster has by default`,
  ];
  return messages.flatMap((message) => (message ? warning("published", path, message) : []));
}
