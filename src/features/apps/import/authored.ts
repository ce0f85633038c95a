import { edit } from "../../../api/content.ts";
import { isRecord, parseJsonOrNothing, valueAt, withValueAt } from "../../../api/json.ts";
import { LAST_APPLIED, type KubeObject, type ObjectMeta } from "../../../api/object.ts";
import { DEPLOYMENT_REVISION } from "../../../api/rollback.ts";
import { RESTARTED_AT } from "../../../api/rollout.ts";
import { MANAGED_BY } from "../ownership.ts";
import { cpuMetrics } from "../steps/autoscaler.ts";
import { withoutBlanks, withoutDefaults, type Fields } from "./defaults.ts";

const SERVER_SET = ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"];

/** Kubernetes' own records, and the marks by which a tool knows what it may delete. An App would keep putting them back. */
const RECORDS = [
  LAST_APPLIED,
  DEPLOYMENT_REVISION,
  "deprecated.daemonset.template.generation",
  "autoscaling.alpha.kubernetes.io/conditions",
  "autoscaling.alpha.kubernetes.io/current-metrics",
  MANAGED_BY,
  "meta.helm.sh/release-name",
  "meta.helm.sh/release-namespace",
  "argocd.argoproj.io/tracking-id",
  ...["kustomize", "helm"].flatMap((tool) => [`${tool}.toolkit.fluxcd.io/name`, `${tool}.toolkit.fluxcd.io/namespace`]),
];

/** The finalizers of the controllers that make load balancers. */
const LOAD_BALANCER = /^(service\.kubernetes\.io|service\.k8s\.aws|gke\.networking\.io)\//;

/** A map without these keys, or nothing if it has no others. */
export function without<T>(map: T, keys: string[]): T | undefined {
  if (!isRecord(map)) return map;
  const rest = Object.entries(map).filter(([key]) => !keys.includes(key));
  return rest.length > 0 ? (Object.fromEntries(rest) as T) : undefined;
}

function metadataOf({ labels, annotations, finalizers, ...rest }: ObjectMeta): ObjectMeta {
  return {
    ...without(rest, [...SERVER_SET, "namespace"]),
    labels: without(labels, RECORDS),
    annotations: without(annotations, RECORDS),
    finalizers: Array.isArray(finalizers) ? finalizers.filter((one) => !LOAD_BALANCER.test(one)) : finalizers,
  };
}

/**
 * An exported Service does not show which addresses and node ports its author chose, unless kubectl has recorded that.
 * Otherwise those of a NodePort Service stay, since its clients know them.
 */
function withoutAllocated({ metadata }: KubeObject, spec: Fields): unknown {
  if (!metadata.uid && !metadata.resourceVersion && !metadata.creationTimestamp) return spec;
  const applied = valueAt(parseJsonOrNothing(metadata.annotations?.[LAST_APPLIED]), "spec");
  const allocated = ["clusterIPs", "healthCheckNodePort"];
  if (spec.clusterIP !== "None") allocated.push("clusterIP");
  if (applied || [spec.ipFamilies].flat()[0] !== "IPv6") allocated.push("ipFamilies");
  const chosen = new Set([valueAt(applied, "ports")].flat().map((port) => valueAt(port, "nodePort")));
  const isChosen = (port: unknown): boolean =>
    applied ? chosen.has(valueAt(port, "nodePort")) : spec.type === "NodePort";
  const bare = without(
    spec,
    allocated.filter((field) => !valueAt(applied, field)),
  );
  return edit(bare, ["ports"], (ports) =>
    Array.isArray(ports) ? ports.map((port: unknown) => (isChosen(port) ? port : without(port, ["nodePort"]))) : ports,
  );
}

function asAutoscalerV2({ targetCPUUtilizationPercentage: cpu, ...spec }: Fields): Fields {
  return cpu === undefined ? spec : { ...spec, metrics: cpuMetrics(cpu) };
}

/** The API server copies either name of the account to the other, and gives a volume with no source an emptyDir. */
function inOneSpelling(pod: unknown): unknown {
  if (!isRecord(pod)) return pod;
  const { serviceAccount, serviceAccountName, volumes, ...rest } = pod;
  const sourced = (volume: unknown): unknown =>
    isRecord(volume) && !without(volume, ["name"]) ? { ...volume, emptyDir: {} } : volume;
  return {
    ...rest,
    serviceAccountName: serviceAccountName || serviceAccount,
    volumes: Array.isArray(volumes) ? volumes.map(sourced) : volumes,
  };
}

/** The least that an author could write for an object, apart from its namespace. Its fields may have any type. */
export function asAuthored(object: KubeObject): KubeObject {
  // An App that had the time of the last restart would put it back after the next.
  const { status, ...given } = withValueAt(withoutBlanks(object) as KubeObject, RESTARTED_AT, undefined);
  let { apiVersion, spec } = given;
  if (isRecord(spec) && apiVersion === "autoscaling/v1") [apiVersion, spec] = ["autoscaling/v2", asAutoscalerV2(spec)];
  if (isRecord(spec) && given.kind === "Service") spec = withoutAllocated(given, spec);
  spec = withoutDefaults(given.kind, edit(spec, ["template", "spec"], inOneSpelling));
  return withoutBlanks({ ...given, apiVersion, metadata: metadataOf(given.metadata), spec }) as KubeObject;
}
