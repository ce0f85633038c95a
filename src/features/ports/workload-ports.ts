import { has, textOf, valueOf } from "../../api/annotation.ts";
import { isRecord } from "../../api/json.ts";
import { DAEMON_SETS } from "../../api/resources.ts";
import type { Labels, Ref, KubeObject } from "../../api/object.ts";
import { withLabels, type Selector } from "../../api/selector.ts";
import { containerPorts, impliesAuto, openingsOf, portKey, servicePorts } from "../../api/service-ports.ts";
import type { Opening, ServicePort } from "../../api/service-ports.ts";
import { isOf, workloadSpec, type Pod, type Workload } from "../../api/types.ts";
import type { Parsed } from "../../api/values.ts";
import { OPEN_PORTS } from "./annotations.ts";

export const podSpecOf = (workload: KubeObject): Pod["spec"] => workloadSpec(workload).template?.spec;

export const ADD_A_PORT = `give a container a port, or set ${OPEN_PORTS.key}`;

export const routeOf = (port: ServicePort): string => `${portKey(port)} ${port.targetPort ?? port.port}`;

export const opensAuto = (workload: KubeObject): boolean =>
  impliesAuto(valueOf(OPEN_PORTS, workload) ?? [{ is: "auto" }]);

/** What a workload opens, or a pod, whose spec must be given. Without `open-ports`, that is `auto`. */
export function openings(object: KubeObject, podSpec: unknown = podSpecOf(object)): Parsed<Opening[]> {
  const items = OPEN_PORTS.parse(textOf(OPEN_PORTS, object) ?? "auto");
  return items.problems ? items : openingsOf(items.value, containerPorts(podSpec));
}

export function portsOf(object: KubeObject, podSpec: unknown = podSpecOf(object)): Parsed<ServicePort[]> {
  const opened = openings(object, podSpec);
  return opened.problems ? opened : servicePorts(opened.value);
}

/** A file may have an empty item in the list. */
const expressionsOf = (workload: KubeObject): Selector =>
  workloadSpec(workload).selector?.matchExpressions?.filter(isRecord) ?? [];

export const podSelectorOf = (workload: KubeObject): Selector => [
  ...withLabels(workloadSpec(workload).selector?.matchLabels ?? {}),
  ...expressionsOf(workload),
];

/** A Service selects by equality alone. For a workload that uses expressions, its pods' own labels come closest. */
export function serviceSelectorOf(workload: KubeObject): Labels {
  const { selector, template } = workloadSpec(workload);
  return (expressionsOf(workload).length > 0 ? template?.metadata?.labels : selector?.matchLabels) ?? {};
}

export function templateOf(workload: KubeObject): Pod {
  const { metadata, spec } = workloadSpec(workload).template ?? {};
  return { apiVersion: "v1", kind: "Pod", metadata: { annotations: metadata?.annotations }, spec };
}

/** The ports that the pod template opens for each pod, if it has a list. */
export function templatePortsOf(workload: KubeObject): Parsed<ServicePort[]> | undefined {
  const pod = templateOf(workload);
  return has(OPEN_PORTS, pod) ? portsOf(pod, pod.spec) : undefined;
}

/** Whether a workload is meant to have no pods. */
export const isScaledToZero = (ref: Ref, workload: Workload): boolean =>
  isOf(DAEMON_SETS, ref, workload)
    ? workload.status?.desiredNumberScheduled === 0 &&
      workload.status.observedGeneration === workload.metadata.generation
    : workload.spec?.replicas === 0;
