import { isRecord, sameJson, valueAt } from "../../../api/json.ts";
import { cpuMetrics } from "../steps/autoscaler.ts";

export type Fields = Record<string, unknown>;

/** Gives a value without its defaults, or nothing if all of it is one. The value may have any type. */
type Strip = (value: unknown, parent: Fields) => unknown;

/** For each field its default, or how to find that. */
type Table = Record<string, Strip | string | number | boolean>;

const defaultsTo =
  (...defaults: unknown[]): Strip =>
  (value) =>
    defaults.some((one) => sameJson(one, value)) ? undefined : value;

/** For a map, or each map of a list, that means something even when it is empty. */
function kept(table: Table): (value: unknown) => unknown {
  const strips = new Map(
    Object.entries(table).map(([key, is]) => [key, typeof is === "function" ? is : defaultsTo(is)]),
  );
  return function strip(value): unknown {
    if (Array.isArray(value)) return value.map(strip);
    if (!isRecord(value)) return value;
    const members = Object.entries(value).map(([key, member]) => {
      const own = strips.get(key);
      return [key, own ? own(member, value) : member];
    });
    return Object.fromEntries(members.filter(([, member]) => member !== undefined));
  };
}

const EMPTY = defaultsTo({});

/** For a map that the API server stores alike whether it is empty or absent. */
function optional(table: Table): Strip {
  const strip = kept(table);
  return (value, parent) => EMPTY(strip(value), parent);
}

const IMAGE =
  /^(?:[a-z0-9.-]+:\d+\/)?[a-z0-9]+(?:(?:[./_]|-+)[a-z0-9]+)*(?::(\w[\w.-]{0,127}))?(@sha256:[0-9a-f]{64})?$/;

/** The default follows from the tag. Where the image is unusual, the policy stays. */
const pullPolicy =
  (field: string): Strip =>
  (policy, parent) => {
    const [matched, tag, digest] = IMAGE.exec(String(parent[field])) ?? [];
    const standard = (tag ?? digest ?? "latest") === "latest" ? "Always" : "IfNotPresent";
    return policy === "" || (matched && policy === standard) ? undefined : policy;
  };

const METADATA = optional({ labels: EMPTY, annotations: EMPTY });
const SELECTOR = kept({ matchLabels: EMPTY });
const RESOURCES = optional({ limits: EMPTY, requests: EMPTY });
const HANDLER = { httpGet: kept({ path: "/", scheme: "HTTP", host: "" }), grpc: kept({ service: "" }) };
const FIELD_REFS = { fieldRef: kept({ apiVersion: "v1" }), resourceFieldRef: kept({ divisor: "0" }) };

const PROBE = kept({
  ...HANDLER,
  initialDelaySeconds: 0,
  timeoutSeconds: 1,
  periodSeconds: 10,
  successThreshold: 1,
  failureThreshold: 3,
});

const CONTAINER = kept({
  imagePullPolicy: pullPolicy("image"),
  workingDir: "",
  terminationMessagePath: "/dev/termination-log",
  terminationMessagePolicy: "File",
  stdin: false,
  stdinOnce: false,
  tty: false,
  resources: RESOURCES,
  ports: kept({ name: "", protocol: "TCP", hostPort: 0, hostIP: "" }),
  env: kept({ value: "", valueFrom: kept({ ...FIELD_REFS, fileKeyRef: kept({ optional: false }) }) }),
  envFrom: kept({ prefix: "" }),
  volumeMounts: kept({ readOnly: false, subPath: "", subPathExpr: "" }),
  livenessProbe: PROBE,
  readinessProbe: PROBE,
  startupProbe: PROBE,
  lifecycle: kept({ postStart: kept(HANDLER), preStop: kept(HANDLER) }),
});

const CLAIM = kept({
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  metadata: METADATA,
  spec: kept({ volumeMode: "Filesystem" }),
  status: defaultsTo({}, { phase: "Pending" }),
});

const FILES = { defaultMode: 0o644, items: kept(FIELD_REFS) };

const VOLUME = kept({
  configMap: kept(FILES),
  secret: kept(FILES),
  downwardAPI: kept(FILES),
  projected: kept({
    ...FILES,
    sources: kept({ downwardAPI: kept(FILES), serviceAccountToken: kept({ expirationSeconds: 3600 }) }),
  }),
  emptyDir: kept({ medium: "" }),
  hostPath: kept({ type: "" }),
  persistentVolumeClaim: kept({ readOnly: false }),
  ephemeral: kept({ volumeClaimTemplate: CLAIM }),
  image: kept({ pullPolicy: pullPolicy("reference") }),
  iscsi: kept({ iscsiInterface: "default" }),
  rbd: kept({ pool: "rbd", user: "admin", keyring: "/etc/ceph/keyring" }),
  azureDisk: kept({ cachingMode: "ReadWrite", kind: "Shared", fsType: "ext4", readOnly: false }),
  scaleIO: kept({ storageMode: "ThinProvisioned", fsType: "xfs" }),
});

const POD = kept({
  containers: CONTAINER,
  initContainers: CONTAINER,
  volumes: VOLUME,
  restartPolicy: "Always",
  dnsPolicy: "ClusterFirst",
  schedulerName: "default-scheduler",
  terminationGracePeriodSeconds: 30,
  securityContext: EMPTY,
  nodeSelector: EMPTY,
  serviceAccountName: "",
  priorityClassName: "",
  hostNetwork: false,
  hostPID: false,
  hostIPC: false,
});

const WORKLOAD = {
  replicas: 1,
  revisionHistoryLimit: 10,
  minReadySeconds: 0,
  selector: SELECTOR,
  template: kept({ metadata: METADATA, spec: POD }),
};

const rolling = (rollingUpdate: Table): Strip =>
  optional({ type: "RollingUpdate", rollingUpdate: optional(rollingUpdate) });

const BY_PARTITION = rolling({ partition: 0, maxUnavailable: 1 });

/** A StatefulSet that names the type alone is stored with no partition, and so differs from one that names nothing. */
const statefulStrategy: Strip = (strategy, parent) =>
  valueAt(strategy, "type") && !valueAt(strategy, "rollingUpdate")
    ? strategy
    : BY_PARTITION(strategy, parent) && strategy;

const per15s = (type: string, value: number): object => ({ type, value, periodSeconds: 15 });

const SPECS: Record<string, (spec: unknown) => unknown> = {
  Deployment: kept({
    ...WORKLOAD,
    progressDeadlineSeconds: 600,
    paused: false,
    strategy: rolling({ maxSurge: "25%", maxUnavailable: "25%" }),
  }),
  StatefulSet: kept({
    ...WORKLOAD,
    serviceName: "",
    podManagementPolicy: "OrderedReady",
    updateStrategy: statefulStrategy,
    persistentVolumeClaimRetentionPolicy: optional({ whenDeleted: "Retain", whenScaled: "Retain" }),
    volumeClaimTemplates: CLAIM,
  }),
  DaemonSet: kept({ ...WORKLOAD, updateStrategy: rolling({ maxSurge: 0, maxUnavailable: 1 }) }),
  Service: kept({
    type: defaultsTo("ClusterIP", ""),
    clusterIP: "",
    clusterIPs: defaultsTo(["None"]),
    ipFamilyPolicy: "SingleStack",
    sessionAffinity: "None",
    sessionAffinityConfig: optional({ clientIP: optional({ timeoutSeconds: 10_800 }) }),
    internalTrafficPolicy: "Cluster",
    externalTrafficPolicy: "Cluster",
    allocateLoadBalancerNodePorts: true,
    publishNotReadyAddresses: false,
    ports: kept({
      name: "",
      protocol: "TCP",
      nodePort: 0,
      targetPort: (to, port) => defaultsTo(port.port, 0)(to, port),
    }),
  }),
  HorizontalPodAutoscaler: kept({
    minReplicas: 1,
    metrics: defaultsTo(cpuMetrics(80)),
    behavior: kept({
      scaleUp: optional({
        stabilizationWindowSeconds: 0,
        selectPolicy: "Max",
        policies: defaultsTo([per15s("Pods", 4), per15s("Percent", 100)]),
      }),
      scaleDown: optional({ selectPolicy: "Max", policies: defaultsTo([per15s("Percent", 100)]) }),
    }),
  }),
  PodDisruptionBudget: kept({ selector: SELECTOR }),
};

/** Kubernetes stores neither. */
export function withoutBlanks(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutBlanks);
  if (!isRecord(value)) return value;
  const given = Object.entries(value).filter(([, member]) => (member ?? null) !== null && !sameJson(member, []));
  return Object.fromEntries(given.map(([key, member]) => [key, withoutBlanks(member)]));
}

/** A spec of this kind without what the API server would fill in just so. */
export const withoutDefaults = (kind: string, spec: unknown): unknown => SPECS[kind]?.(spec) ?? spec;
