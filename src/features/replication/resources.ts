import { ownResource, partsOf, resourceOf } from "../../api/resources.ts";

export const REPLICATION = ownResource("Replication");
export const REPLICATIONS = resourceOf(REPLICATION);

export const GENERATED_RESOURCES = [
  "pods",
  "endpoints",
  "events",
  "nodes",
  "replicasets.apps",
  "controllerrevisions.apps",
  "endpointslices.discovery.k8s.io",
  "events.events.k8s.io",
  "leases.coordination.k8s.io",
];

/** Why a kind cannot be in `--replicate-kinds`, if it cannot. */
export function whyNotReplicable(resource: string): string | undefined {
  if (partsOf(resource).group === "rbac.authorization.k8s.io") return "copying RBAC would hand out rights";
  if (resource === "namespaces") return "a Namespace holds the grant that replication depends on";
  if (resource === REPLICATIONS) return "a copy would read a source in its namespace with nobody's rights";
  return GENERATED_RESOURCES.includes(resource) ? "Kubernetes generates those itself" : undefined;
}
