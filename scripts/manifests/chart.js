// The chart is written by hand. This gives it what follows from the features: webhook rules, RBAC, policies and CRDs.
import { isDeepStrictEqual } from "node:util";
import { KNOWN_RESOURCES, suiteFor } from "../../dist/cli/features.js";
import { DATA_RESOURCES } from "../../dist/api/data.js";
import { isOwnResource, takesAnnotationsThroughStatus } from "../../dist/api/resources.js";
import { withAnnotations } from "../../dist/api/object.js";
import { DEFAULTS, jobsNamespace } from "../../dist/api/settings.js";
import { whyNotReplicable } from "../../dist/features/replication/resources.js";
import { crdsOf } from "../../dist/framework/suite.js";
import { rbacOf, userRolesFor } from "../../dist/install/rbac.js";
import { webhookConfigurations } from "../../dist/install/webhooks.js";
import { file } from "./kustomize.js";

// The templates replace these words.
const SETTINGS = { ...DEFAULTS, namespace: "RELEASE_NAMESPACE" };
const ANY_KIND = "KIND_RESOURCE.KIND_GROUP";

const FEATURES = suiteFor(DEFAULTS).features.map(({ name }) => name);

/** Replicating one of these takes other rights or webhooks than replicating any other kind. */
const SPECIAL_KINDS = [...KNOWN_RESOURCES.keys()].filter(
  (kind) => (DATA_RESOURCES.includes(kind) || isOwnResource(kind) || takesAnnotationsThroughStatus(kind)) && !whyNotReplicable(kind),
);

/** What has rules in an installation, each as `[section, name, rules, the rest]`. */
async function partsOf(features, replicateKinds) {
  const settings = { ...SETTINGS, features, replicateKinds };
  // The known annotations are the same for any list of kinds but the empty one, which only this script gives.
  const suite = { ...suiteFor(settings), annotations: suiteFor(DEFAULTS).annotations };
  const objects = [...rbacOf(suite, settings), ...userRolesFor(await crdsOf(suite))];
  const bindingOf = (name) => objects.find(({ spec }) => spec?.policyName === name).spec;
  return [
    ...objects.flatMap(({ kind, metadata: { name, namespace }, rules, spec }) => {
      if (kind === "ClusterRole") return [["clusterRoles", name, rules]];
      if (kind === "Role") return [[namespace === jobsNamespace(settings) ? "jobRoles" : "roles", name, rules]];
      if (kind !== "ValidatingAdmissionPolicy") return [];
      const { resourceRules, ...matchConstraints } = spec.matchConstraints;
      return [["policies", name, resourceRules, { spec: { ...spec, matchConstraints }, binding: bindingOf(name) }]];
    }),
    ...webhookConfigurations(suite, settings, (path) => ({ path })).flatMap(({ kind, webhooks }) =>
      webhooks.map(({ name, rules, ...rest }) => [kind, name, rules, rest]),
    ),
  ];
}

function bySection(entries) {
  const sections = {};
  for (const [section, name, value] of entries) (sections[section] ??= {})[name] = value;
  return sections;
}

/** One resource a rule, so that the templates can drop those that two features share. */
async function rulesOf(features, replicateKinds, without = {}) {
  const entries = (await partsOf(features, replicateKinds)).map(([section, name, rules]) => [
    section,
    name,
    rules
      .flatMap((rule) => rule.resources.map((resource) => ({ ...rule, resources: [resource] })))
      .filter((rule) => !without[section]?.[name]?.some((other) => isDeepStrictEqual(rule, other))),
  ]);
  return bySection(entries.filter(([, , rules]) => rules.length > 0));
}

async function featureFiles(name) {
  const suite = suiteFor({ ...DEFAULTS, features: [name] });
  const always = await rulesOf([name], []);
  const byKind = [["other", await rulesOf([name], [ANY_KIND], always)]];
  for (const kind of SPECIAL_KINDS) byKind.push([kind, await rulesOf([name], [kind], always)]);
  const isByKind = byKind.some(([, rules]) => Object.keys(rules).length > 0);
  const rules = { always, ...(isByKind && { byKind: Object.fromEntries(byKind) }) };
  const crds = (await crdsOf(suite)).map((crd) => withAnnotations(crd, { "helm.sh/resource-policy": "keep" }));
  return [
    [`chart/generated/rules/${name}.yaml`, file([{ features: suite.features.map((one) => one.name), ...rules }])],
    ...(crds.length > 0 ? [[`chart/generated/crds/${name}.yaml`, file(crds)]] : []),
  ];
}

export async function chartFiles() {
  const parts = await partsOf(FEATURES, DEFAULTS.replicateKinds);
  const matching = bySection(parts.filter(([, , , rest]) => rest).map(([section, name, , rest]) => [section, name, rest]));
  return {
    ...Object.fromEntries((await Promise.all(FEATURES.map(featureFiles))).flat()),
    "chart/generated/admission.yaml": file([matching]),
  };
}
