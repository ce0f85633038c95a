import { PROBE_PORT, WEBHOOK_PORT } from "../api/installed.ts";
import type { KubeObject } from "../api/object.ts";
import { labelled, LABELS, NAME } from "./names.ts";

/** Files that the server is given, each by a flag. */
export interface Mount {
  name: string;
  /** The volume's source, such as `{ secret: { secretName } }`. */
  source: object;
  /** File names, by flag. */
  files: Record<string, string>;
}

interface WorkloadOptions {
  namespace: string;
  image: string;
  /** Flags for `pratique serve`. */
  flags: string[];
  mounts: Mount[];
}

export const SERVER_LABELS = { ...LABELS, "app.kubernetes.io/component": "server" };

export const REPLICAS = 2;

// The server has one busy thread, so this limit on CPU never throttles a review.
export const RESOURCES = { requests: { cpu: "100m", memory: "192Mi" }, limits: { cpu: "2", memory: "512Mi" } };

const NON_ROOT = { runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532 };

function container({ image, flags, mounts }: WorkloadOptions): object {
  const folderOf = (name: string): string => `/etc/pratique/${name}`;
  const fileFlags = mounts.flatMap(({ name, files }) =>
    Object.entries(files).map(([flag, file]) => `${flag}=${folderOf(name)}/${file}`),
  );
  const volumeMounts = mounts.map(({ name }) => ({ name, mountPath: folderOf(name), readOnly: true }));
  const httpGet = (path: string): object => ({ path, port: "metrics" });
  return {
    name: NAME,
    image,
    args: ["serve", `--probe-port=${PROBE_PORT}`, ...flags, ...fileFlags],
    env: [
      { name: "PRATIQUE_NAMESPACE", valueFrom: { fieldRef: { fieldPath: "metadata.namespace" } } },
      // The image's entrypoint sizes the heap by it.
      { name: "MEMORY_LIMIT_MIB", valueFrom: { resourceFieldRef: { resource: "limits.memory", divisor: "1Mi" } } },
    ],
    ports: [
      { name: "webhook", containerPort: WEBHOOK_PORT },
      { name: "metrics", containerPort: PROBE_PORT },
    ],
    startupProbe: { httpGet: httpGet("/healthz"), periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 120 },
    readinessProbe: { httpGet: httpGet("/readyz"), periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 3 },
    livenessProbe: { httpGet: httpGet("/healthz"), periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6 },
    resources: RESOURCES,
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
    terminationMessagePolicy: "FallbackToLogsOnError",
    ...(mounts.length > 0 ? { volumeMounts } : {}),
  };
}

function podSpec(options: WorkloadOptions): object {
  const volumes = options.mounts.map(({ name, source }) => ({ name, ...source }));
  return {
    serviceAccountName: NAME,
    // Kubernetes would describe the Service in variables that start with PRATIQUE_, as the server's own do.
    enableServiceLinks: false,
    terminationGracePeriodSeconds: 45,
    securityContext: { ...NON_ROOT, seccompProfile: { type: "RuntimeDefault" } },
    nodeSelector: { "kubernetes.io/os": "linux" },
    topologySpreadConstraints: ["kubernetes.io/hostname", "topology.kubernetes.io/zone"].map((topologyKey) => ({
      topologyKey,
      maxSkew: 1,
      whenUnsatisfiable: "ScheduleAnyway",
      labelSelector: { matchLabels: SERVER_LABELS },
      matchLabelKeys: ["pod-template-hash"],
    })),
    containers: [container(options)],
    ...(volumes.length > 0 ? { volumes } : {}),
  };
}

/** The server's pods, and what keeps them reachable. */
export function workloadOf(options: WorkloadOptions): KubeObject[] {
  const object = (apiVersion: string, kind: string, spec: object): KubeObject =>
    labelled(apiVersion, kind, { name: NAME, namespace: options.namespace, labels: SERVER_LABELS }, { spec });
  const selector = { matchLabels: SERVER_LABELS };
  return [
    object("networking.k8s.io/v1", "NetworkPolicy", {
      podSelector: selector,
      // Neither API servers that call nor those that are called have addresses that hold in every cluster.
      policyTypes: ["Ingress"],
      ingress: [
        { ports: [{ port: WEBHOOK_PORT, protocol: "TCP" }] },
        { ports: [{ port: PROBE_PORT, protocol: "TCP" }], from: [{ namespaceSelector: {} }] },
      ],
    }),
    object("v1", "Service", {
      selector: SERVER_LABELS,
      ports: [
        { name: "webhook", port: 443, targetPort: "webhook" },
        { name: "metrics", port: PROBE_PORT, targetPort: "metrics" },
      ],
    }),
    object("apps/v1", "Deployment", {
      replicas: REPLICAS,
      selector,
      strategy: { type: "RollingUpdate", rollingUpdate: { maxUnavailable: 0, maxSurge: 1 } },
      template: { metadata: { labels: SERVER_LABELS }, spec: podSpec(options) },
    }),
    object("policy/v1", "PodDisruptionBudget", {
      selector,
      maxUnavailable: 1,
      unhealthyPodEvictionPolicy: "AlwaysAllow",
    }),
  ];
}
