import { CORE_KINDS } from "../../dist/cli/options.js";
import { DEFAULTS } from "../../dist/api/settings.js";
import { GENERATED_RESOURCES, whyNotReplicable } from "../../dist/features/replication/resources.js";
import { REPLICAS, RESOURCES } from "../../dist/install/workload.js";
import { yamlOf } from "../../dist/install/yaml.js";

const LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const matching = (pattern) => ({ type: "string", pattern: `^(${pattern})$` });
const someOf = (items) => ({ minItems: 1, uniqueItems: true, items });

// The chart makes rights from these before the server has checked them, so it must refuse what the server would.
const REPLICABLE = {
  ...matching(`${CORE_KINDS.filter((kind) => !whyNotReplicable(kind)).join("|")}|${LABEL}(\\.${LABEL})+`),
  not: { anyOf: [{ enum: GENERATED_RESOURCES }, { pattern: "\\.rbac\\.authorization\\.k8s\\.io$" }] },
};

/** Each value's default, meaning and limits. */
const tableOf = (image, features) => ({
  image: [image, "No image is published: build the Dockerfile, and name the result here.", { minLength: 1 }],
  features: [features, "The server, its webhook rules and its RBAC narrow together.", someOf({ enum: features })],
  replicateKinds: [DEFAULTS.replicateKinds, "The kinds that can be replicated, in full: PLURAL[.GROUP].", someOf(REPLICABLE)],
  excludeKeys: [[], "More label and annotation keys that are not copied; * matches anything."],
  clusterName: [DEFAULTS.clusterName, "What other clusters call this one.", matching(LABEL)],
  clusterDomain: [DEFAULTS.clusterDomain, "The cluster's DNS domain.", { minLength: 1 }],
  crds: [true, "Install and upgrade the CRDs of those features. Uninstalling always leaves them."],
  certManager: [false, "Have cert-manager issue the certificate."],
  clientCA: ["", "Answer only callers with a certificate from this authority, given as PEM.", { not: { pattern: "PRIVATE KEY" } }],
  monitoring: [false, "Add a ServiceMonitor and alert rules for the Prometheus operator."],
  extraArgs: [[], "More flags for pratique serve, but not its ports.", { items: { type: "string", not: { pattern: "^--(webhook|probe)-port" } } }],
  replicas: [REPLICAS, "With one, opted-in writes fail whenever its node does.", { type: "integer", minimum: 0 }],
  resources: [RESOURCES, "As in a container."],
  extraVolumeMounts: [[], "As in a container; for files that extraArgs name."],
  extraVolumes: [[], "As in a pod."],
  nodeSelector: [{ "kubernetes.io/os": "linux" }, "As in a pod."],
  tolerations: [[], "As in a pod."],
  priorityClassName: ["", "As in a pod."],
  imagePullSecrets: [[], "As in a pod."],
});

export const valuesOf = (image, features) =>
  Object.entries(tableOf(image, features))
    .map(([name, [value, meaning]]) => `# ${meaning}\n${yamlOf([{ [name]: value }])}`)
    .join("\n");

export function schemaOf(image, features) {
  const properties = Object.entries(tableOf(image, features)).map(([name, [value, description, limits]]) => [
    name,
    { type: Array.isArray(value) ? "array" : typeof value, description, ...limits },
  ]);
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    type: "object",
    additionalProperties: false,
    // Helm adds `global` when this is another chart's dependency, and `enabled` is the usual condition for one.
    properties: { ...Object.fromEntries(properties), global: { type: "object" }, enabled: { type: "boolean" } },
  };
}
