import { randomBytes, randomUUID } from "node:crypto";
import { resourceOf, partsOf } from "../dist/api/resources.js";
import { configMap, workload } from "../test/support/objects.js";
import { range } from "./rig.js";

// Every review differs from the others, so no server can gain by remembering answers.

/** A review with all the fields that the API server sends. */
export function reviewOf(object, oldObject = null) {
  const { group, resource } = partsOf(resourceOf(object));
  const [kind, where] = [
    { group, version: "v1", kind: object.kind },
    { group, version: "v1", resource },
  ];
  const request = {
    uid: randomUUID(),
    kind,
    resource: where,
    requestKind: kind,
    requestResource: where,
    name: object.metadata.name,
    namespace: object.metadata.namespace,
    operation: oldObject ? "UPDATE" : "CREATE",
    userInfo: { username: "admin", groups: ["system:masters", "system:authenticated"] },
    object,
    oldObject,
    dryRun: false,
    options: { kind: oldObject ? "UpdateOptions" : "CreateOptions", apiVersion: "meta.k8s.io/v1" },
  };
  return JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request });
}

export const randomData = (keys = 20) =>
  Object.fromEntries(range(keys).map((i) => [`key-${i}`, randomBytes(40).toString("hex")]));

export const stamped = (i, keys) => configMap("default", `settings-${i}`, { stamp: "true" }, randomData(keys));

export function updateOf(i) {
  const marks = {
    stamp: "true",
    hash: `sha256:${randomBytes(32).toString("hex")}`,
    "stamped-at": "2020-01-01T00:00:00.000Z",
  };
  const old = configMap("default", `settings-${i}`, marks, randomData());
  return reviewOf({ ...old, data: { ...old.data, "key-9": randomUUID() } }, old);
}

export function withSidecars(i) {
  const marks = { stamp: "true", "open-ports": `auto, !admin, ${1000 + i}/udp`, expose: "ClusterIP" };
  const object = workload("default", `web-${i}`, marks, {
    ports: { http: 8080, admin: 8081 },
    sidecar: { metrics: 9090 },
  });
  const pod = object.spec.template.spec;
  pod.initContainers.push({
    ...pod.initContainers[0],
    name: "proxy",
    ports: [{ name: "mesh", containerPort: 15001, protocol: "TCP" }],
  });
  for (const container of [...pod.containers, ...pod.initContainers]) {
    Object.assign(container, {
      env: range(8).map((n) => ({ name: `SETTING_${n}`, value: randomUUID() })),
      resources: { requests: { cpu: "100m", memory: "128Mi" }, limits: { memory: "256Mi" } },
      readinessProbe: {
        httpGet: { path: "/readyz", port: 8080, scheme: "HTTP" },
        timeoutSeconds: 1,
        periodSeconds: 10,
      },
      terminationMessagePath: "/dev/termination-log",
      terminationMessagePolicy: "File",
      imagePullPolicy: "IfNotPresent",
    });
  }
  return object;
}
