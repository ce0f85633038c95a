import { prefixed } from "./kube.js";

// Builders of small manifests. `marks` are Pratique's annotations, by their short names.

export const manifest = (apiVersion, kind, namespace, name, marks = {}, body = {}) => ({
  apiVersion,
  kind,
  ...body,
  metadata: {
    name,
    ...(namespace ? { namespace } : {}),
    ...body.metadata,
    ...(Object.keys(marks).length > 0 ? { annotations: { ...body.metadata?.annotations, ...prefixed(marks) } } : {}),
  },
});

export const namespace = (name, marks, labels) =>
  manifest("v1", "Namespace", undefined, name, marks, { metadata: { labels } });

export const configMap = (ns, name, marks, data = { key: "value" }, more = {}) =>
  manifest("v1", "ConfigMap", ns, name, marks, { data, ...more });

export const base64 = (text) => Buffer.from(text).toString("base64");

export const secret = (ns, name, marks, texts = { password: "hunter2" }, more = {}) =>
  manifest("v1", "Secret", ns, name, marks, {
    data: Object.fromEntries(Object.entries(texts).map(([key, text]) => [key, base64(text)])),
    ...more,
  });

export const service = (ns, name, marks, spec) => manifest("v1", "Service", ns, name, marks, spec ? { spec } : {});

/** `{ http: 8080, dns: "53/UDP" }` as a container's ports. */
const containerPorts = (ports) =>
  Object.entries(ports).map(([name, port]) => {
    const [number, protocol = "TCP"] = String(port).split("/");
    return { name, containerPort: Number(number), protocol };
  });

/** A workload with one container and, if `sidecar` gives its ports, a native sidecar. It has no pods unless `replicas` says so. */
export function workload(
  ns,
  name,
  marks,
  { kind = "Deployment", ports = { http: 8080 }, sidecar, replicas = 0, image = "registry.example/app:1" } = {},
) {
  const initContainers = sidecar && [
    { name: "sidecar", image, restartPolicy: "Always", ports: containerPorts(sidecar) },
  ];
  const spec = {
    ...(kind === "DaemonSet" ? {} : { replicas }),
    ...(kind === "StatefulSet" ? { serviceName: name } : {}),
    selector: { matchLabels: { app: name } },
    template: {
      metadata: { labels: { app: name } },
      spec: { containers: [{ name: "app", image, ports: containerPorts(ports) }], initContainers },
    },
  };
  return manifest("apps/v1", kind, ns, name, marks, { spec });
}

/** The same object in another namespace, as a replica of it would be. */
export const at = (object, ns) => ({
  apiVersion: object.apiVersion,
  kind: object.kind,
  metadata: { name: object.metadata.name, namespace: ns },
});

/** A Service's ports as `name=port:target/PROTOCOL`. */
export const portsOf = (stored) =>
  stored?.spec.ports?.map(({ name = "", port, targetPort, protocol }) => `${name}=${port}:${targetPort}/${protocol}`);

export function crd(kind, scope, group = "example.com") {
  const plural = `${kind.toLowerCase()}s`;
  const spec = {
    type: "object",
    "x-kubernetes-preserve-unknown-fields": true,
    properties: { colour: { type: "string", default: "grey" } },
  };
  const versions = [
    { name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object", properties: { spec } } } },
  ];
  return manifest(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    undefined,
    `${plural}.${group}`,
    {},
    { spec: { group, scope, names: { kind, plural }, versions } },
  );
}

/** Stands in for the Gateway API's, and takes any spec and status. */
export function httpRouteDefinition() {
  const definition = crd("HTTPRoute", "Namespaced", "gateway.networking.k8s.io");
  definition.metadata.annotations = { "api-approved.kubernetes.io": "unapproved, a test" };
  const [version] = definition.spec.versions;
  version.schema.openAPIV3Schema = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  version.subresources = { status: {} };
  return definition;
}
