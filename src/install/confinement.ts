import { COMPONENTS, type Component } from "../api/installed.ts";
import type { KubeObject } from "../api/object.ts";
import { partsOf, SECRETS } from "../api/resources.ts";
import type { Permission } from "../framework/feature.ts";
import { CONFIGURATIONS, TLS_SECRET } from "./certificate-keeper.ts";
import { KEY_SECRET } from "./key.ts";
import { usernameOf } from "./names.ts";
import { policyObjects } from "./policy.ts";
import { IS_DRY_RUN } from "./webhooks.ts";

// RBAC cannot tell a dry run from a write, one field from another, or the name of what is created. These policies can.

const OPERATIONS: Record<string, string> = { create: "CREATE", update: "UPDATE", patch: "UPDATE", delete: "DELETE" };

type Written = Pick<Permission, "resource" | "verbs">;

function ruleFor({ resource, verbs }: Written): object {
  const operations = [...new Set(verbs.flatMap((verb) => OPERATIONS[verb] ?? []))];
  return {
    apiGroups: [partsOf(resource).group],
    apiVersions: ["*"],
    operations,
    resources: [partsOf(resource).resource],
  };
}

/** Of an account's writes to these kinds that are no dry runs, it lets through those for which `allowed` holds. */
function policyFor(component: Component, namespace: string, written: Written[], allowed: string): KubeObject[] {
  if (written.length === 0) return [];
  const rules = new Map(written.map(ruleFor).map((rule) => [JSON.stringify(rule), rule]));
  const isStored = `request.userInfo.username == '${usernameOf(component, namespace)}' && !(${IS_DRY_RUN})`;
  return policyObjects(`${COMPONENTS[component].account}-dry-run-only`, {
    matchConstraints: { resourceRules: [...rules.values()] },
    // The API server converts the object anew for the validations, so the dry runs are let through before those.
    matchConditions: [{ name: "stored-by-pratique", expression: isStored }],
    validations: [{ expression: allowed, message: "Pratique may do this only as a dry run", reason: "Forbidden" }],
  });
}

/** Of another type, Kubernetes would put a token of the controller's account in it. */
const isOwnSecret = (namespace: string): string =>
  [
    `request.resource.resource == 'secrets' && request.namespace == '${namespace}' && object != null`,
    `object.metadata.name in ['${KEY_SECRET}', '${TLS_SECRET}'] && object.type == 'Opaque'`,
  ].join(" && ");

const SAME_ADDRESS = "w[k].all(f, f == 'caBundle' || (f in o[k] && w[k][f] == o[k][f]))";
const SAME_WEBHOOK = `size(w) == size(o) && w.all(k, k in o && (k == 'clientConfig' ? ${SAME_ADDRESS} : w[k] == o[k]))`;

/** With other rules or another address, a mutating webhook could rewrite every object of the cluster. */
const SETS_CA_BUNDLE = [
  "request.resource.group == 'admissionregistration.k8s.io'",
  "size(object.?webhooks.orValue([])) == size(oldObject.webhooks)",
  `object.webhooks.all(w, oldObject.webhooks.exists(o, w.name == o.name && ${SAME_WEBHOOK}))`,
].join(" && ");

/** Holds an account to dry runs where that is all it needs. The webhook's may also store its key and its certificate. */
export function confinementOf(component: Component, permissions: Permission[], namespace: string): KubeObject[] {
  const tried = permissions.filter(({ isDryRun }) => isDryRun);
  if (component === "controller") {
    const isStored = ({ resource }: Permission): boolean =>
      permissions.some((one) => one.resource === resource && !one.isDryRun && one.verbs.includes("create"));
    return policyFor(
      component,
      namespace,
      tried.filter((one) => !isStored(one)),
      IS_DRY_RUN,
    );
  }
  const own = [
    { resource: SECRETS, verbs: ["create", "update"] },
    ...CONFIGURATIONS.map(({ resource }) => ({ resource, verbs: ["update"] })),
  ];
  return policyFor(component, namespace, [...tried, ...own], `(${isOwnSecret(namespace)}) || (${SETS_CA_BUNDLE})`);
}
