import { KNOWN_RESOURCES, suiteFor } from "../../dist/cli/features.js";
import { DEFAULTS } from "../../dist/api/settings.js";
import { installationOf } from "../../dist/install/manifests.js";
import { yamlOf } from "../../dist/install/yaml.js";
import { isOwnResource, takesAnnotationsThroughStatus } from "../../dist/api/resources.js";
import { REPLICATIONS, whyNotReplicable } from "../../dist/features/replication/resources.js";
import { crdsOf } from "../../dist/framework/suite.js";
import { GENERATED } from "./kustomize.js";
import { ANY_KIND, itemsOf, json, templateOf } from "./template.js";
import { schemaOf, valuesOf } from "./values.js";

const NAMESPACE = "{{ $.Release.Namespace }}";
const KEEP = { "helm.sh/resource-policy": "keep" };

const featuresWith = (features) => suiteFor({ ...DEFAULTS, features }).features.map(({ name }) => name);
const FEATURES = featuresWith(undefined);

/** Replicating one of these takes other rights or webhooks than replicating any other kind. */
const SPECIAL_KINDS = [...KNOWN_RESOURCES.keys()].filter(
  (kind) => (isOwnResource(kind) || takesAnnotationsThroughStatus(kind)) && !whyNotReplicable(kind),
);
const variableFor = (kind) => `$copies${KNOWN_RESOURCES.get(kind).kind}`;

const FEATURE_VARIABLES = FEATURES.map((name) => {
  const asked = FEATURES.filter((other) => featuresWith([other]).includes(name)).map((other) => `(has "${other}" .Values.features)`);
  return `{{- $${name} := ${asked.length > 1 ? "or " : ""}${asked.join(" ")} }}\n`;
}).join("");

const KIND_VARIABLES = `${SPECIAL_KINDS.map((kind) => `{{- ${variableFor(kind)} := has "${kind}" .Values.replicateKinds }}\n`).join("")}\
{{- $otherKinds := list }}
{{- range without .Values.replicateKinds ${SPECIAL_KINDS.map((kind) => `"${kind}"`).join(" ")} }}
{{- $parts := splitList "." . }}
{{- $otherKinds = append $otherKinds (dict "resource" (first $parts) "group" (rest $parts | join ".")) }}
{{- end }}
{{- if has "${REPLICATIONS}" .Values.replicateKinds }}{{ fail "replicateKinds: ${REPLICATIONS} cannot be replicated: ${whyNotReplicable(REPLICATIONS)}" }}{{ end }}
{{- if gt (len .Release.Namespace) 58 }}{{ fail "the namespace is longer than 58 characters" }}{{ end }}
`;

const FLAGS = [
  json('print "--features=" (join "," .Values.features)'),
  json('print "--replicate-kinds=" (join "," .Values.replicateKinds)'),
  json('print "--exclude-keys=" (join "," .Values.excludeKeys | replace "$" "$$")'),
  json('print "--cluster-name=" .Values.clusterName'),
  json('print "--cluster-domain=" .Values.clusterDomain'),
];

/** Gives the pods the settings that Helm's users expect, and kustomize's users patch in. */
function withPodValues({ spec }, extraVolumes) {
  const pod = spec.template.spec;
  const [container] = pod.containers;
  spec.replicas = json(".Values.replicas");
  container.resources = json(".Values.resources");
  container.args.push(itemsOf(".Values.extraArgs"));
  for (const key of ["nodeSelector", "tolerations", "priorityClassName", "imagePullSecrets"]) pod[key] = json(`.Values.${key}`);
  if (extraVolumes) {
    pod.volumes = [itemsOf(".Values.extraVolumes")];
    container.volumeMounts = [itemsOf(".Values.extraVolumeMounts")];
  }
}

async function render({ features = [], replicateKinds = [], extraVolumes, ...switches }) {
  const settings = { ...DEFAULTS, namespace: NAMESPACE, replicateKinds };
  // The known annotations are the same for any list of kinds but the empty one, which only this script gives.
  const suite = { ...suiteFor({ ...settings, features }), annotations: suiteFor(DEFAULTS).annotations };
  const made = await installationOf({ ...switches, suite, settings, image: json(".Values.image"), flags: FLAGS });
  // The release's own namespace is Helm's to create.
  const objects = structuredClone(made).filter(({ kind, metadata }) => kind !== "Namespace" || metadata.name !== NAMESPACE);
  for (const object of objects) {
    if (object.kind === "Namespace") object.metadata.annotations = KEEP;
    if (object.kind === "Deployment") withPodValues(object, extraVolumes);
  }
  return objects;
}

/** Each switch by itself, and each feature with each sort of kind. */
function switches() {
  const kinds = [...SPECIAL_KINDS.map((kind) => [variableFor(kind), kind]), ["$otherKinds", ANY_KIND]];
  return [
    { when: [] },
    ...FEATURES.flatMap((name) => {
      const feature = { features: [name], implied: featuresWith([name]).map((other) => `$${other}`) };
      return [
        { ...feature, when: [`$${name}`] },
        ...kinds.map(([variable, kind]) => ({ ...feature, when: [`$${name}`, variable], replicateKinds: [kind] })),
      ];
    }),
    { when: [".Values.certManager"], certManager: true },
    { when: [".Values.monitoring"], monitoring: true },
    { when: [".Values.clientCA"], clientCa: json(".Values.clientCA") },
    { when: [".Values.extraVolumes"], extraVolumes: true },
  ];
}

async function crdTemplate() {
  const kept = (crd) => ({ ...crd, metadata: { ...crd.metadata, annotations: { ...crd.metadata.annotations, ...KEEP } } });
  const renderings = await Promise.all(
    [[], ...FEATURES.map((name) => [name])].map(async (features) => ({
      when: features.map((name) => `$${name}`),
      value: (await crdsOf(suiteFor({ ...DEFAULTS, features }))).map(kept),
    })),
  );
  return `{{- if .Values.crds }}\n${templateOf(renderings, (text) => text.replaceAll("{{", '{{ "{{" }}'))}{{- end }}\n`;
}

export async function chartFiles({ image, version, description }) {
  const renderings = await Promise.all(switches().map(async (one) => ({ ...one, value: await render(one) })));
  const head = `{{- /* ${GENERATED} */}}\n${FEATURE_VARIABLES}`;
  const chart = { apiVersion: "v2", name: "pratique", description, version, appVersion: version, kubeVersion: ">=1.30.0-0" };
  return {
    "chart/Chart.yaml": `# ${GENERATED}\n${yamlOf([chart])}`,
    "chart/values.yaml": `# ${GENERATED}\n\n${valuesOf(image, FEATURES)}`,
    "chart/values.schema.json": `${JSON.stringify(schemaOf(image, FEATURES), undefined, 2)}\n`,
    "chart/templates/pratique.yaml": head + KIND_VARIABLES + templateOf(renderings),
    "chart/templates/crds.yaml": head + (await crdTemplate()),
  };
}
