import { resourceOf, type ApiResource } from "./resources.ts";

/** A kind that comes with Kubernetes. */
export interface BuiltInKind extends ApiResource {
  group: string;
  /** Whether a supported release of Kubernetes serves it in this version. */
  isServedAs(version: string): boolean;
}

/** The core group's name is empty. */
export function groupVersionOf(apiVersion: string): { group: string; version: string } {
  const slash = apiVersion.indexOf("/");
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}

const PRERELEASE = /^v\d+(alpha|beta)\d+$/;

/** `others` matches its other versions: a kind that became stable in 1.29 or later may still be served as a beta. */
function kindsOf(apiVersion: string, namespaced: string[], clusterScoped: string[], others?: RegExp): BuiltInKind[] {
  const { group, version } = groupVersionOf(apiVersion);
  const isServedAs = (given: string): boolean => given === version || (others?.test(given) ?? false);
  return [...namespaced, ...clusterScoped].map((kind) => ({
    apiVersion,
    group,
    kind,
    namespaced: namespaced.includes(kind),
    isServedAs,
  }));
}

/** Wider than the kinds that need no discovery, since not every cluster serves all of these. */
export const BUILT_IN_KINDS: readonly BuiltInKind[] = [
  ...kindsOf(
    "v1",
    ["ConfigMap", "Secret", "Service", "ServiceAccount", "Endpoints", "Event", "Binding"],
    ["Namespace"],
  ),
  ...kindsOf("v1", ["Pod", "PodTemplate", "ReplicationController"], ["Node", "ComponentStatus"]),
  ...kindsOf("v1", ["PersistentVolumeClaim", "LimitRange", "ResourceQuota"], ["PersistentVolume"]),
  ...kindsOf("apps/v1", ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ControllerRevision"], []),
  ...kindsOf("batch/v1", ["Job", "CronJob"], []),
  ...kindsOf("autoscaling/v2", ["HorizontalPodAutoscaler"], [], /^v1$/),
  ...kindsOf("policy/v1", ["PodDisruptionBudget", "Eviction"], []),
  ...kindsOf("admissionregistration.k8s.io/v1", [], ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"]),
  ...["MutatingAdmissionPolicy", "ValidatingAdmissionPolicy"].flatMap((policy) =>
    kindsOf("admissionregistration.k8s.io/v1", [], [policy, `${policy}Binding`], PRERELEASE),
  ),
  ...kindsOf("apiextensions.k8s.io/v1", [], ["CustomResourceDefinition"]),
  ...kindsOf("apiregistration.k8s.io/v1", [], ["APIService"]),
  ...kindsOf("authentication.k8s.io/v1", [], ["TokenReview", "SelfSubjectReview"]),
  ...kindsOf("authorization.k8s.io/v1", ["LocalSubjectAccessReview"], ["SubjectAccessReview"]),
  ...kindsOf("authorization.k8s.io/v1", [], ["SelfSubjectAccessReview", "SelfSubjectRulesReview"]),
  ...kindsOf("certificates.k8s.io/v1", [], ["CertificateSigningRequest"]),
  ...kindsOf("certificates.k8s.io/v1beta1", [], ["ClusterTrustBundle"], /^v1(alpha1)?$/),
  ...kindsOf("coordination.k8s.io/v1", ["Lease"], []),
  ...kindsOf("discovery.k8s.io/v1", ["EndpointSlice"], []),
  ...kindsOf("events.k8s.io/v1", ["Event"], []),
  ...kindsOf("flowcontrol.apiserver.k8s.io/v1", [], ["FlowSchema", "PriorityLevelConfiguration"], /^v1beta3$/),
  ...kindsOf("networking.k8s.io/v1", ["Ingress", "NetworkPolicy"], ["IngressClass"]),
  ...kindsOf("networking.k8s.io/v1", [], ["IPAddress", "ServiceCIDR"], PRERELEASE),
  ...kindsOf("node.k8s.io/v1", [], ["RuntimeClass"]),
  ...kindsOf("rbac.authorization.k8s.io/v1", ["Role", "RoleBinding"], ["ClusterRole", "ClusterRoleBinding"]),
  ...kindsOf("resource.k8s.io/v1", ["ResourceClaim", "ResourceClaimTemplate"], [], PRERELEASE),
  ...kindsOf("resource.k8s.io/v1", [], ["DeviceClass", "ResourceSlice"], PRERELEASE),
  ...kindsOf("scheduling.k8s.io/v1", [], ["PriorityClass"]),
  ...kindsOf("storage.k8s.io/v1", ["CSIStorageCapacity"], ["StorageClass", "CSIDriver", "CSINode", "VolumeAttachment"]),
  ...kindsOf("storage.k8s.io/v1", [], ["VolumeAttributesClass"], PRERELEASE),
];

const BY_RESOURCE = new Map(BUILT_IN_KINDS.map((one) => [resourceOf(one), one]));

/** The built-in kind that an object is of, in whichever version. */
export function builtInKindOf(type: { apiVersion: string; kind: string }): BuiltInKind | undefined {
  const builtIn = BY_RESOURCE.get(resourceOf(type));
  return builtIn?.kind === type.kind ? builtIn : undefined;
}
