import { has, textOf } from "../../api/annotation.ts";
import { isRecord, valueAt } from "../../api/json.ts";
import { DAEMON_SETS } from "../../api/resources.ts";
import type { Labels, Ref, KubeObject } from "../../api/object.ts";
import { withLabels, type Selector } from "../../api/selector.ts";
import { containerPorts, openingsOf, servicePorts, type Opening, type ServicePort } from "../../api/service-ports.ts";
import type { Parsed } from "../../api/values.ts";
import { OPEN_PORTS } from "./annotations.ts";

export const podSpecOf = (workload: KubeObject): unknown => valueAt(workload.spec, "template", "spec");

export const ADD_A_PORT = `give a container a port, or set ${OPEN_PORTS.key}`;

/** What a workload or a pod opens. Without `open-ports`, that is `auto`. */
export function openings(object: KubeObject, podSpec: unknown): Parsed<Opening[]> {
  const items = OPEN_PORTS.parse(textOf(OPEN_PORTS, object) ?? "auto");
  return items.problems ? items : openingsOf(items.value, containerPorts(podSpec));
}

export function portsOf(object: KubeObject, podSpec: unknown): Parsed<ServicePort[]> {
  const opened = openings(object, podSpec);
  return opened.problems ? opened : servicePorts(opened.value);
}

const labelsAt = (root: unknown, ...path: string[]): Labels => {
  const labels = valueAt(root, ...path);
  return isRecord(labels) ? (labels as Labels) : {};
};

function expressionsOf(workload: KubeObject): Selector {
  const expressions = valueAt(workload.spec, "selector", "matchExpressions");
  return Array.isArray(expressions) ? (expressions.filter(isRecord) as unknown as Selector) : [];
}

export const podsOf = (workload: KubeObject): Selector => [
  ...withLabels(labelsAt(workload.spec, "selector", "matchLabels")),
  ...expressionsOf(workload),
];

/** A Service selects by equality alone. For a workload that uses expressions, its pods' own labels come closest. */
export function serviceSelectorOf(workload: KubeObject): Labels {
  const path = expressionsOf(workload).length > 0 ? ["template", "metadata", "labels"] : ["selector", "matchLabels"];
  return labelsAt(workload.spec, ...path);
}

export const templateOf = (workload: KubeObject): KubeObject => {
  const metadata = { annotations: labelsAt(workload.spec, "template", "metadata", "annotations") };
  return { apiVersion: "v1", kind: "Pod", metadata, spec: podSpecOf(workload) };
};

/** The ports that the pod template opens for each pod, if it has a list. */
export function templatePortsOf(workload: KubeObject): Parsed<ServicePort[]> | undefined {
  const pod = templateOf(workload);
  return has(OPEN_PORTS, pod) ? portsOf(pod, pod.spec) : undefined;
}

/** Whether a workload is meant to have no pods. */
export function isScaledToZero({ resource }: Ref, { metadata, spec, status }: KubeObject): boolean {
  if (resource !== DAEMON_SETS) return valueAt(spec, "replicas") === 0;
  return (
    valueAt(status, "desiredNumberScheduled") === 0 && valueAt(status, "observedGeneration") === metadata.generation
  );
}
