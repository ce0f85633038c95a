import { GROUP } from "./annotation.ts";
import type { KubeObject } from "./object.ts";

/** How the API serves a kind. */
export interface ApiResource {
  apiVersion: string;
  kind: string;
  namespaced: boolean;
}

export const CONFIG_MAPS = "configmaps";
export const SECRETS = "secrets";
export const SERVICES = "services";
export const SERVICE_ACCOUNTS = "serviceaccounts";
export const PODS = "pods";
export const NAMESPACES = "namespaces";
export const EVENTS = "events";
export const DEPLOYMENTS = "deployments.apps";
export const STATEFUL_SETS = "statefulsets.apps";
export const DAEMON_SETS = "daemonsets.apps";
export const REPLICA_SETS = "replicasets.apps";
export const JOBS = "jobs.batch";
export const CRON_JOBS = "cronjobs.batch";
export const CONTROLLER_REVISIONS = "controllerrevisions.apps";
export const CLAIMS = "persistentvolumeclaims";
export const PERSISTENT_VOLUMES = "persistentvolumes";
export const NODES = "nodes";
export const QUOTAS = "resourcequotas";
export const LIMIT_RANGES = "limitranges";
export const AUTOSCALERS = "horizontalpodautoscalers.autoscaling";
export const DISRUPTION_BUDGETS = "poddisruptionbudgets.policy";
export const INGRESSES = "ingresses.networking.k8s.io";
export const HTTP_ROUTES = "httproutes.gateway.networking.k8s.io";
export const STORAGE_CLASSES = "storageclasses.storage.k8s.io";
export const PRIORITY_CLASSES = "priorityclasses.scheduling.k8s.io";
export const RUNTIME_CLASSES = "runtimeclasses.node.k8s.io";
export const ENDPOINT_SLICES = "endpointslices.discovery.k8s.io";
export const LEASES = "leases.coordination.k8s.io";
export const ACCESS_REVIEWS = "subjectaccessreviews.authorization.k8s.io";

/** How a read says that a kind is not installed. */
export const NOT_SERVED = "the cluster does not serve";

export const WORKLOADS = [DEPLOYMENTS, STATEFUL_SETS, DAEMON_SETS];

/** `deployments.apps` as its resource and its group. */
export function partsOf(resource: string): { resource: string; group: string } {
  const dot = resource.indexOf(".");
  return dot === -1 ? { resource, group: "" } : { resource: resource.slice(0, dot), group: resource.slice(dot + 1) };
}

export const resourceNamed = (plural: string, group: string): string => (group ? `${plural}.${group}` : plural);

export const isOwnResource = (resource: string): boolean => partsOf(resource).group === GROUP;

/** The kind of an object, by the plural that Kubernetes would give it. Only a CRD can choose another. */
export function resourceOf({ apiVersion, kind }: Pick<KubeObject, "apiVersion" | "kind">): string {
  const singular = kind.toLowerCase();
  const stem = singular.replace(/([^aeiou])y$/, "$1ie").replace(/(s|x|ch|sh)$/, "$1e");
  const group = apiVersion.includes("/") ? apiVersion.slice(0, apiVersion.indexOf("/")) : "";
  return resourceNamed(singular === "endpoints" ? singular : `${stem}s`, group);
}

const served = (apiVersion: string, kinds: string[], namespaced = true): [string, ApiResource][] =>
  kinds.map((kind) => [resourceOf({ apiVersion, kind }), { apiVersion, kind, namespaced }]);

export const OWN_VERSION = `${GROUP}/v1alpha1`;

/** A kind that a feature brings. */
export const ownResource = (kind: string, { namespaced = true } = {}): ApiResource => ({
  apiVersion: OWN_VERSION,
  kind,
  namespaced,
});

/** Kinds that every cluster serves alike, so they need no discovery. */
export const BUILT_IN: ReadonlyMap<string, ApiResource> = new Map([
  ...served("v1", ["ConfigMap", "Secret", "Service", "Pod", "Event", "ServiceAccount", "PersistentVolumeClaim"]),
  ...served("v1", ["Namespace", "Node", "PersistentVolume"], false),
  ...served("v1", ["LimitRange", "ResourceQuota"]),
  ...served("apps/v1", ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ControllerRevision"]),
  ...served("storage.k8s.io/v1", ["StorageClass"], false),
  ...served("scheduling.k8s.io/v1", ["PriorityClass"], false),
  ...served("node.k8s.io/v1", ["RuntimeClass"], false),
  ...served("batch/v1", ["Job", "CronJob"]),
  ...served("autoscaling/v2", ["HorizontalPodAutoscaler"]),
  ...served("policy/v1", ["PodDisruptionBudget"]),
  ...served("networking.k8s.io/v1", ["Ingress"]),
  ...served("discovery.k8s.io/v1", ["EndpointSlice"]),
  ...served("coordination.k8s.io/v1", ["Lease"]),
  ...served("authorization.k8s.io/v1", ["SubjectAccessReview"], false),
  ...served("apiextensions.k8s.io/v1", ["CustomResourceDefinition"], false),
]);

/** `deployment/web`, as kubectl takes it. */
export function shortName({ resource, name }: { resource: string; name: string }): string {
  // kubectl takes a plural too, so one that is more than an "s" stays.
  const own = isOwnResource(resource) ? partsOf(resource).resource.replace(/(?<!ie|se|xe|he)s$/, "") : undefined;
  return `${own ?? BUILT_IN.get(resource)?.kind.toLowerCase() ?? resource}/${name}`;
}

/** Kinds whose `/status` accepts annotations. That needs fewer rights, and leaves a Deployment's generation alone. */
export const takesAnnotationsThroughStatus = (resource: string): boolean =>
  resource === SERVICES || WORKLOADS.includes(resource);
