import { GROUP, PREFIX } from "../api/annotation.ts";
import { isOwnResource, NAMESPACES, partsOf, PODS, takesAnnotationsThroughStatus } from "../api/resources.ts";
import { BOTH_COMPONENTS, PREVIEW_TIMEOUT_S } from "../api/installed.ts";
import type { KubeObject } from "../api/object.ts";
import type { Admitted } from "../framework/feature.ts";
import { unadmittedNamespaces, type Settings } from "../api/settings.ts";
import { previewedBy } from "../framework/preview.ts";
import type { Suite } from "../framework/suite.ts";
import { LABELS, NAME, usernameOf } from "./names.ts";
import { preflightWebhook } from "./preflight.ts";

/** How the API server reaches one of the server's routes: a webhook's `clientConfig`. */
type Reach = (path: string) => object;

interface MatchCondition {
  name: string;
  expression: string;
}

const annotationsOf = (object: string): string =>
  `(${object} != null && has(${object}.metadata.annotations) ? ${object}.metadata.annotations : {})`;
const [NEW, OLD] = [annotationsOf("object"), annotationsOf("oldObject")];

/**
 * The API server's time for a CEL loop grows with the square of its length, and comes to seconds for 16,000 keys. Past
 * this many, there is no loop over the map.
 */
const FEW = 200;

const listOf = (texts: string[]): string => `[${texts.map((text) => `'${text}'`).join(", ")}]`;
const isFew = (map: string): string => `size(${map}) <= ${FEW}`;
const mentions = (map: string, prefix: string): string => `'%s'.format([${map}]).contains('${prefix}')`;

/**
 * Among many annotations, mutation tests just the `known` keys, which costs nothing. Validation searches the map as one
 * text, since padding must not hide a misspelt key, or one that a later version gives a meaning.
 */
function optedIn(known?: string[]): MatchCondition {
  const hasOwnKey = (object: string): string => {
    const map = `${object}.metadata.annotations`;
    const amongMany = known ? `${listOf(known)}.exists(k, k in ${map})` : mentions(map, PREFIX);
    return `${object} != null && has(${map}) && (${isFew(map)} ? ${map}.exists(k, k.startsWith('${PREFIX}')) : ${amongMany})`;
  };
  return { name: "opted-in", expression: `${hasOwnKey("object")} || ${hasOwnKey("oldObject")}` };
}

function changes(prefix: string, orWhen?: string): MatchCondition {
  const anyKey = (map: string, test: string): string =>
    `(${isFew(map)} || ${mentions(map, prefix)}) && ${map}.exists(k, k.startsWith('${prefix}') && ${test})`;
  const isSet = anyKey(NEW, `(!(k in ${OLD}) || ${OLD}[k] != ${NEW}[k])`);
  return {
    name: "changes-an-annotation",
    expression: `${NEW} != ${OLD} && (${isSet} || ${anyKey(OLD, `!(k in ${NEW})`)})${orWhen ? ` || (${orWhen})` : ""}`,
  };
}

const finalizersOf = (object: string): string =>
  `(has(${object}.metadata.finalizers) ? size(${object}.metadata.finalizers) : 0)`;

const NOT_LETTING_GO: MatchCondition = {
  name: "not-removing-a-finalizer",
  expression: `oldObject == null || !has(oldObject.metadata.deletionTimestamp) || ${finalizersOf("object")} >= ${finalizersOf("oldObject")}`,
};

/** The spec and annotations of one of Pratique's kinds say what its deletion does, so a change is checked even then. */
const NOT_ONLY_LETTING_GO: MatchCondition = {
  ...NOT_LETTING_GO,
  expression: `${NOT_LETTING_GO.expression} || (has(object.spec) && has(oldObject.spec) && object.spec != oldObject.spec) || ${changes(PREFIX).expression}`,
};

const inKubeSystem = (name: string): string => `system:serviceaccount:kube-system:${name}`;
const ALWAYS_EXEMPT = [
  "system:kube-controller-manager",
  ...["generic-garbage-collector", "namespace-controller"].map(inKubeSystem),
];
/** They copy a pod template's annotations to each pod, and pods must start while Pratique is down. */
const POD_MAKERS = ["replicaset", "replication", "statefulset", "daemon-set", "job"].map((name) =>
  inKubeSystem(`${name}-controller`),
);

/** They write kinds that preflight checks, on behalf of an object that it has seen or of the cluster itself. */
const CHECKED_FOR = [
  "system:apiserver",
  ...["cronjob", "deployment", "ephemeral-volume", "statefulset"].map((name) => inKubeSystem(`${name}-controller`)),
  ...["legacy-service-account-token-cleaner", "root-ca-cert-publisher"].map(inKubeSystem),
];

const notBy = (usernames: string[]): MatchCondition => ({
  name: "not-by-a-controller",
  expression: `!(request.userInfo.username in ${listOf(usernames)})`,
});

/** The requirement of a `namespaceSelector` that passes over these namespaces. */
export const outside = (values: string[]): object => ({
  key: "kubernetes.io/metadata.name",
  operator: "NotIn",
  values,
});

/** AKS would otherwise add to each `namespaceSelector`, and so exempt namespaces from the check of rights. */
const AS_WRITTEN_ON_AKS = { "admissions.enforcer/disabled": "true" };

/** With `only`, just that subresource of the kind. */
type Matched = Admitted & { only?: string };

export function rulesFor(admitted: Matched[], operations = ["CREATE", "UPDATE"]): object[] {
  const byGroup = new Map<string, Set<string>>();
  for (const { resource, subresources = [], only } of admitted) {
    const { resource: plural, group } = partsOf(resource);
    const resources = only ? [`${plural}/${only}`] : [plural, ...subresources.map((sub) => `${plural}/${sub}`)];
    byGroup.set(group, new Set([...(byGroup.get(group) ?? []), ...resources]));
  }
  return [...byGroup.keys()].sort().map((group) => ({
    operations,
    apiGroups: [group],
    apiVersions: ["*"],
    resources: [...(byGroup.get(group) ?? [])].sort(),
  }));
}

function filterFor({ resource, onChangeOf, orWhen }: Admitted, known: string[] | undefined): MatchCondition[] {
  // A change that is checked for rights must not slip through along with the removal of a finalizer.
  if (onChangeOf !== undefined) return [changes(onChangeOf, orWhen)];
  return isOwnResource(resource) ? [NOT_ONLY_LETTING_GO] : [optedIn(known), NOT_LETTING_GO];
}

/** Kinds that share a name here share a webhook. */
const webhookOf = ({ resource, onChangeOf, only }: Matched): string =>
  only ?? (onChangeOf !== undefined ? partsOf(resource).resource : isOwnResource(resource) ? "kinds" : "annotations");

const fieldIn = (object: string, field: string): string => `(has(${object}.${field}) ? ${object}.${field} : {})`;

export const IS_DRY_RUN = "has(request.dryRun) && request.dryRun";

/** Tools that keep a cluster in step with Git send a dry run of each object every few minutes, mostly with no change. */
const CHANGES_IN_A_DRY_RUN: MatchCondition = {
  name: "dry-run-of-a-change",
  expression: `${IS_DRY_RUN} && (oldObject == null || ${["data", "binaryData", "spec"]
    .map((field) => `${fieldIn("object", field)} != ${fieldIn("oldObject", field)}`)
    .join(" || ")})`,
};

/**
 * The webhook configurations for these features. All but preflight and previews fail closed, and so must match only what has opted
 * in: with Pratique down, every other write goes through.
 */
export function webhookConfigurations(suite: Suite, settings: Settings, reach: Reach): KubeObject[] {
  const admitted = suite.features.flatMap((feature) => feature.for);
  const exempt = [...BOTH_COMPONENTS.map((one) => usernameOf(one, settings.namespace)), ...ALWAYS_EXEMPT];
  const elsewhere = outside(unadmittedNamespaces(settings));

  function webhooks(path: string, resources: Matched[], extra?: object): object[] {
    const known = path === "/mutate" ? [...suite.annotations.keys()].sort() : undefined;
    return [...new Set(resources.map(webhookOf))].sort().map((name) => {
      const members = resources.filter((one) => webhookOf(one) === name);
      const first = members[0] as Admitted;
      return {
        name: `${name}.${GROUP}`,
        clientConfig: reach(path),
        rules: rulesFor(members),
        // A Namespace is matched by its own labels, and a grant on kube-system needs checking like any other.
        ...(first.resource === NAMESPACES ? {} : { namespaceSelector: { matchExpressions: [elsewhere] } }),
        matchConditions: [
          ...filterFor(first, known),
          notBy(first.resource === PODS ? [...exempt, ...POD_MAKERS] : exempt),
        ],
        failurePolicy: "Fail",
        sideEffects: "None",
        admissionReviewVersions: ["v1"],
        timeoutSeconds: 10,
        ...extra,
      };
    });
  }

  const metadata = { name: NAME, labels: LABELS, annotations: AS_WRITTEN_ON_AKS };
  const head = { apiVersion: "admissionregistration.k8s.io/v1", metadata };
  const mutated = admitted
    .filter(({ onChangeOf, mutates }) => onChangeOf === undefined || mutates)
    .map((one) => ({ ...one, subresources: [] }));
  // Whoever may write only `/status` could otherwise give instructions that nobody is checked for.
  const throughStatus = suite.subjects
    .filter(takesAnnotationsThroughStatus)
    .map((resource): Matched => ({ resource, onChangeOf: PREFIX, only: "status" }));
  const throughScale = admitted
    .filter(({ replicasAt }) => replicasAt)
    .map((one): Matched => ({ ...one, only: "scale" }));
  const validated = [...admitted, ...throughStatus, ...throughScale];
  // A later mutator may change the content, and the hash must then follow.
  const reinvoked = { reinvocationPolicy: "IfNeeded" };
  const checks = suite.preflight?.checks;
  const failingOpen =
    checks && preflightWebhook(checks, reach("/preflight"), elsewhere, notBy([...exempt, ...CHECKED_FOR]));
  const previewed = previewedBy(suite).map((resource) => ({ resource }));
  const previews = {
    name: `previews.${GROUP}`,
    clientConfig: reach("/preview"),
    rules: [
      ...rulesFor(
        previewed.filter(({ resource }) => !isOwnResource(resource)),
        ["UPDATE"],
      ),
      ...rulesFor(previewed.filter(({ resource }) => isOwnResource(resource))),
    ],
    namespaceSelector: { matchExpressions: [elsewhere] },
    matchConditions: [CHANGES_IN_A_DRY_RUN],
    failurePolicy: "Ignore",
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
    timeoutSeconds: PREVIEW_TIMEOUT_S,
  };
  const validating = [
    ...webhooks("/validate", validated),
    ...(failingOpen ? [failingOpen] : []),
    ...(previewed.length > 0 ? [previews] : []),
  ];
  return [
    { ...head, kind: "ValidatingWebhookConfiguration", webhooks: validating },
    { ...head, kind: "MutatingWebhookConfiguration", webhooks: webhooks("/mutate", mutated, reinvoked) },
  ];
}
