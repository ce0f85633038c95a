import { instruction, OWNED_BY, record, textOf, valueOf } from "../../api/annotation.ts";
import type { PartialObjectMetadata, Ref } from "../../api/object.ts";
import { portList } from "../../api/port-list.ts";
import { DAEMON_SETS, DEPLOYMENTS, shortName, STATEFUL_SETS } from "../../api/resources.ts";
import { quote } from "../../api/text.ts";
import { isDnsName, refuse } from "../../api/values.ts";

const WORKLOAD_WORDS = [
  [/^(deploy|deployments?)(\.apps)?$/, DEPLOYMENTS],
  [/^(sts|statefulsets?)(\.apps)?$/, STATEFUL_SETS],
  [/^(ds|daemonsets?)(\.apps)?$/, DAEMON_SETS],
] as const;

export type WorkloadRef = Ref<(typeof WORKLOAD_WORDS)[number][1]>;

export const OPEN_PORTS = instruction("open-ports", portList);
export const PORTS_FROM = instruction("ports-from", (text) => {
  const [word = "", name = "", ...rest] = text.trim().toLowerCase().split("/");
  const resource = WORKLOAD_WORDS.find(([pattern]) => pattern.test(word))?.[1];
  if (resource && isDnsName(name) && rest.length === 0) return { value: { resource, name } };
  return refuse(`${quote(text)} does not name a workload; write deployment/NAME, statefulset/NAME or daemonset/NAME`);
});

/** On a pod, the proof that admission checked its `open-ports`, and for which workloads. */
export const OPEN_PORTS_SEAL = record("open-ports-seal");
/** On a workload, its computed ports. On a Service, the ports that Pratique added, as opposed to its author's. */
export const SERVICE_PORTS = record("service-ports");
/** On a Service, the selector that Pratique filled in. */
export const SERVICE_SELECTOR = record("service-selector");
/** On a Service that `expose` took over. Pratique did not make it, and so does not delete it on opting out. */
export const ADOPTED = record("adopted");

/** Whether this is the Service that `expose` made for that workload. It needs no UID, so it outlasts a restore. */
export const exposes = (service: PartialObjectMetadata, workload: Ref): boolean =>
  service.metadata.labels?.[OWNED_BY] === workload.name && textOf(PORTS_FROM, service) === shortName(workload);

export const owns = (workload: PartialObjectMetadata, service: PartialObjectMetadata): boolean =>
  service.metadata.ownerReferences?.some(({ uid }) => uid === workload.metadata.uid) === true;

export function workloadOf(ref: Ref, service: PartialObjectMetadata): WorkloadRef | undefined {
  const workload = valueOf(PORTS_FROM, service);
  return workload && { ...workload, namespace: ref.namespace };
}

/** The workload whose `expose` this Service answers, while it still owns it. */
export function exposerOf(ref: Ref, service: PartialObjectMetadata): Ref | undefined {
  const workload = workloadOf(ref, service);
  const isOwned = service.metadata.ownerReferences?.some((owner) => owner.controller && owner.name === workload?.name);
  return workload && isOwned && exposes(service, workload) ? workload : undefined;
}
