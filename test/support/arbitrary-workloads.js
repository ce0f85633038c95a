import fc from "fast-check";

const pick = fc.constantFrom;
const some = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
const all = (fields) => fc.record(fields, { noNullPrototype: true });
const merged = (...parts) => fc.tuple(...parts).map((maps) => Object.assign({}, ...maps));
const few = (items, maxLength = 3) => fc.shuffledSubarray(items, { maxLength: Math.min(maxLength, items.length) });

/** Each is special to YAML, to kubectl or to an App's expressions. */
const WORDS = ["", "yes", "n", "1e3", "0X1F", "010", "1_0", "~", "a: b", "/a?b=c,d", "x:", "[x]", "# no", "- x", " x "];
const text = pick(...WORDS, "@{a.b}", "@@{", "$(A)", "a\nb\n", " a\n\n", "é\u2028\u0085", "2001-01-01", "<<", "=");
const marks = some({
  labels: some({ team: pick("a", "1", "no", "") }),
  annotations: some({ "example.com/note": text }),
});

const probe = merged(
  pick(
    { httpGet: { port: 80 } },
    { httpGet: { port: 80, path: "/", scheme: "HTTP" } },
    { httpGet: { port: 80, path: "/a?b", scheme: "HTTPS" } },
    { grpc: { port: 80, service: "" } },
    { exec: { command: ["true"] } },
  ),
  some({ periodSeconds: pick(10, 1), timeoutSeconds: pick(1, 10), failureThreshold: pick(3, 1) }),
);

const source = fc.oneof(
  all({ value: text }),
  pick({}, { valueFrom: { secretKeyRef: { name: "s", key: "k", optional: false } } }),
  pick({ valueFrom: { fieldRef: { apiVersion: "v1", fieldPath: "metadata.name" } } }),
  pick({ valueFrom: { resourceFieldRef: { resource: "limits.cpu", divisor: "0" } } }),
);

const named = (names, fields) => few(names).chain((chosen) => fc.tuple(...chosen.map((name) => fields(name))));

const VOLUMES = {
  bare: {},
  tmp: { emptyDir: { medium: "" } },
  conf: { configMap: { name: "c", defaultMode: 420 } },
  keys: { secret: { secretName: "s", defaultMode: 256 } },
  host: { hostPath: { path: "/x", type: "" } },
  claim: { persistentVolumeClaim: { claimName: "c", readOnly: false } },
  token: { projected: { sources: [{ serviceAccountToken: { path: "t", expirationSeconds: 3600 } }] } },
};

const PORTS = { http: [8080], web: [80], dns: [53, "UDP"], "dns-tcp": [53, "TCP"], admin: [9090] };

const containerPort = (name) =>
  merged(
    pick({ containerPort: PORTS[name][0], protocol: PORTS[name][1] }),
    pick({ name }, { name }, {}, { name, hostPort: PORTS[name][0] + 10_000 }),
  );

const servicePort = (name) => {
  const [port, protocol] = PORTS[name];
  return merged(
    pick({ name, protocol }, { name, protocol }, { name: `to-${name}`, protocol }),
    pick({ port }, { port, targetPort: port }, { port: port + 1, targetPort: port }, { port, targetPort: name }),
    pick({}, {}, { appProtocol: "http" }, { appProtocol: "kubernetes.io/h2c" }, { appProtocol: "example.com/x" }),
  );
};

const container = (name, volumes, runs) =>
  merged(
    all({
      name: pick(name),
      image: pick("web", "web:1", "r.example:5000/web", "web:latest", "Web", `web@sha256:${"a".repeat(64)}`),
      ports: named(Object.keys(PORTS), containerPort),
      env: named(["A", "B", "C"], (variable) => merged(pick({ name: variable }), source)),
      volumeMounts: named(volumes.length > 0 ? ["/a", "/b/", "/c"] : [], (mountPath) =>
        merged(
          all({ mountPath: pick(mountPath), name: pick(...volumes) }),
          pick({}, {}, { readOnly: true }, { readOnly: false }, { subPath: "x" }),
        ),
      ),
    }),
    some({
      args: fc.array(text, { maxLength: 3 }),
      imagePullPolicy: pick("Always", "IfNotPresent"),
      resources: pick({}, { limits: {} }, { requests: { cpu: 0.5, memory: "1024Mi" } }),
      securityContext: pick({}, null, { privileged: false }),
      terminationMessagePolicy: pick("File", "FallbackToLogsOnError"),
      ...(runs && { readinessProbe: probe, lifecycle: pick({ preStop: { httpGet: { port: 80, path: "/" } } }) }),
    }),
  );

/** The API server refuses a host port that two containers ask for. */
function withDistinctHostPorts(containers) {
  return containers.map((one, i) => ({
    ...one,
    ports: one.ports.map((port) => ({ ...port, hostPort: port.hostPort && port.hostPort + 1000 * i })),
  }));
}

const pod = (claims) =>
  few(Object.keys(VOLUMES), 5).chain((volumes) => {
    const mountable = [...volumes, ...claims];
    const init = (name) =>
      fc.oneof(
        container(name, mountable, false),
        merged(container(name, mountable, true), pick({ restartPolicy: "Always" })),
      );
    return merged(
      all({
        containers: fc
          .tuple(pick("web", "main"), few(["proxy", "logs"]))
          .chain((names) => fc.tuple(...names.flat().map((name) => container(name, mountable, true))))
          .map(withDistinctHostPorts),
        initContainers: named(["one", "two", "three"], init).map(withDistinctHostPorts),
        volumes: pick(volumes.map((name) => ({ name, ...VOLUMES[name] }))),
      }),
      pick({}, { serviceAccountName: "web" }, { serviceAccount: "old" }, { serviceAccountName: "default" }),
      some({
        dnsPolicy: pick("ClusterFirst", "Default"),
        terminationGracePeriodSeconds: pick(30, 0),
        securityContext: pick({}, { fsGroup: 1 }),
        nodeSelector: pick({}, { disk: "ssd" }),
        imagePullSecrets: pick([], [{ name: "registry" }]),
        enableServiceLinks: fc.boolean(),
        hostNetwork: pick(false),
      }),
    );
  });

const ROLLING = { type: "RollingUpdate" };

const KINDS = {
  Deployment: some({
    replicas: pick(1, 3),
    progressDeadlineSeconds: pick(600, 60),
    strategy: pick(
      {},
      ROLLING,
      { type: "Recreate" },
      { ...ROLLING, rollingUpdate: { maxSurge: "25%", maxUnavailable: 0 } },
    ),
  }),
  StatefulSet: merged(
    all({ serviceName: pick("web", "peers", "other") }),
    some({
      replicas: pick(1, 3),
      podManagementPolicy: pick("OrderedReady", "Parallel"),
      persistentVolumeClaimRetentionPolicy: pick({ whenDeleted: "Retain" }, { whenScaled: "Delete" }),
      updateStrategy: pick(
        ROLLING,
        { type: "OnDelete" },
        ...[0, 1].map((partition) => ({ ...ROLLING, rollingUpdate: { partition } })),
      ),
    }),
  ),
  DaemonSet: some({ updateStrategy: pick(ROLLING, { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } }) }),
};

const claim = (name) =>
  all({
    metadata: pick({ name }, { name }, { name, labels: { a: "b" } }),
    spec: merged(
      all({
        accessModes: pick(["ReadWriteOnce"], ["ReadWriteMany"]),
        resources: pick({ requests: { storage: "1Gi" } }),
      }),
      some({ storageClassName: pick("", "fast"), volumeMode: pick("Filesystem") }),
    ),
  });

const LABELS = { app: "web", tier: "front" };
const IN_FRONT = { key: "tier", operator: "In", values: ["front", "back"] };
const selector = pick({ matchLabels: { app: "web" } }, { matchLabels: LABELS }, { matchExpressions: [IN_FRONT] });

const object = (apiVersion, kind, name, spec) =>
  all({ apiVersion: pick(apiVersion), kind: pick(kind), metadata: merged(all({ name }), marks), spec });

const workload = (kind) =>
  few(kind === "StatefulSet" ? ["data", "logs"] : []).chain((claims) => {
    const metadata = merged(pick({ labels: LABELS }), some({ name: pick("web"), annotations: some({ note: text }) }));
    const spec = all({ selector, template: all({ metadata, spec: pod(claims) }) });
    const templates = claims.length > 0 ? all({ volumeClaimTemplates: fc.tuple(...claims.map(claim)) }) : pick({});
    return object("apps/v1", kind, pick("web"), merged(spec, templates, KINDS[kind]));
  });

const service = (name) => {
  const ports = named(Object.keys(PORTS), servicePort).map((list) => (list.length > 0 ? list : [{ port: 80 }]));
  const spec = merged(
    all({ selector: pick({ app: "web" }, LABELS), ports }),
    pick(
      {},
      { type: "ClusterIP" },
      { clusterIP: "None" },
      { clusterIP: "None", ports: [] },
      { type: "NodePort" },
      { type: "LoadBalancer", externalTrafficPolicy: "Local" },
    ),
    some({ sessionAffinity: pick("None", "ClientIP"), publishNotReadyAddresses: fc.boolean() }),
  );
  return object("v1", "Service", pick(name), spec);
};

const metric = (name, averageUtilization) => ({
  type: "Resource",
  resource: { name, target: { type: "Utilization", averageUtilization } },
});

const autoscaler = (kind) =>
  object(
    "autoscaling/v2",
    "HorizontalPodAutoscaler",
    pick("web", "scaler"),
    merged(
      pick({ scaleTargetRef: { apiVersion: "apps/v1", kind, name: "web" }, maxReplicas: 5 }),
      some({
        minReplicas: pick(1, 2),
        metrics: pick([metric("cpu", 80)], [metric("cpu", 50)], [metric("memory", 80), metric("cpu", 80)]),
        behavior: pick({}, { scaleUp: { selectPolicy: "Max" } }, { scaleDown: { stabilizationWindowSeconds: 0 } }),
      }),
    ),
  );

const budget = object(
  "policy/v1",
  "PodDisruptionBudget",
  pick("web", "budget"),
  merged(all({ selector }), pick({ minAvailable: "50%" }, { maxUnavailable: 0 })),
);

const perhaps = (one) => fc.array(one, { maxLength: 1 });

/** A valid workload named `web`, with objects that belong to it alone. */
export const application = pick(...Object.keys(KINDS)).chain((kind) =>
  fc
    .tuple(
      workload(kind),
      named(["web", "peers", "public"], service),
      kind === "DaemonSet" ? pick([]) : perhaps(autoscaler(kind)),
      perhaps(budget),
    )
    .map((objects) => JSON.parse(JSON.stringify(objects.flat()))),
);
