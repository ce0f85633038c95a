import { manifestsFor } from "../../dist/cli/commands/manifests.js";

const TEXT = { type: "string" };
const TEXTS = { type: "object", additionalProperties: TEXT };
const SET_BY_SERVER = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "managedFields",
  "selfLink",
];

/** A CRD leaves this to the API server. */
const METADATA = {
  type: "object",
  properties: {
    name: TEXT,
    generateName: TEXT,
    namespace: TEXT,
    labels: TEXTS,
    annotations: TEXTS,
    finalizers: { type: "array", items: TEXT },
    ownerReferences: { type: "array", items: { type: "object" } },
    ...Object.fromEntries(SET_BY_SERVER.map((name) => [name, {}])),
  },
  additionalProperties: false,
};

/** The fields that hold an App's spec. A CRD cannot refer to a schema, so it leaves them open. */
const APP_SPECS = ["App.spec", "App.spec.services.*.app", "AppProfile.spec.defaults"];

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));

/** One node of a CRD's schema, which is OpenAPI 3.0 with Kubernetes' extensions, as JSON Schema. */
function converted(node, path) {
  const { nullable, exclusiveMinimum, exclusiveMaximum, ...rest } = node;
  const schema = Object.fromEntries(Object.entries(rest).filter(([key]) => !key.startsWith("x-kubernetes-")));
  if (node["x-kubernetes-int-or-string"]) schema.type = ["integer", "string"];
  if (nullable && schema.type) schema.type = [schema.type, "null"].flat();
  if (exclusiveMinimum) schema.exclusiveMinimum = node.minimum;
  if (exclusiveMaximum) schema.exclusiveMaximum = node.maximum;
  if (node.items) schema.items = fieldAt(node.items, `${path}.*`);
  if (node.additionalProperties) schema.additionalProperties = fieldAt(node.additionalProperties, `${path}.*`);
  if (!node.properties) return schema;
  schema.properties = mapValues(node.properties, (field, name) => fieldAt(field, `${path}.${name}`));
  // The API server fills in defaults before it validates.
  schema.required &&= node.required.filter((name) => node.properties[name]?.default === undefined);
  if (!node["x-kubernetes-preserve-unknown-fields"]) schema.additionalProperties = false;
  return schema;
}

const fieldAt = (node, path) =>
  APP_SPECS.includes(path) ? { description: node.description, $ref: "#/definitions/appSpec" } : converted(node, path);

function schemaOf({ group, names: { kind } }, version, appSpec) {
  const { properties, required = [], ...root } = converted(version.schema.openAPIV3Schema, kind);
  const identity = { apiVersion: { ...TEXT, enum: [`${group}/${version.name}`] }, kind: { ...TEXT, enum: [kind] } };
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    $comment: 'Generated from the CRD by "npm run manifests".',
    title: kind,
    ...root,
    required: ["apiVersion", "kind", ...required],
    properties: { ...identity, metadata: METADATA, ...properties },
    // Each file stands alone, so that it can be copied or fetched without the others.
    definitions: APP_SPECS.some((path) => path.startsWith(`${kind}.`)) ? { appSpec } : undefined,
  };
}

/** A JSON Schema for each version of each of Pratique's kinds, named as kubeconform looks for it. */
export async function schemaFiles() {
  const crds = (await manifestsFor({ crds: true })).map(({ spec }) => spec);
  const apps = crds.find(({ names }) => names.kind === "App").versions;
  const files = crds.flatMap((crd) =>
    crd.versions.map((version) => {
      const { schema } = apps.find(({ name }) => name === version.name) ?? apps[0];
      const appSpec = converted(schema.openAPIV3Schema.properties.spec, "App.spec");
      const text = JSON.stringify(schemaOf(crd, version, appSpec), undefined, 2);
      return [`schemas/${crd.names.kind.toLowerCase()}_${version.name}.json`, `${text}\n`];
    }),
  );
  return Object.fromEntries(files);
}
