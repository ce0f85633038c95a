import { GROUP } from "../api/annotation.ts";
import { PREFLIGHT_TIMEOUT_S } from "../api/installed.ts";
import type { KubeObject } from "../api/object.ts";
import { LEVEL_LABEL } from "../api/preflight.ts";
import { partsOf } from "../api/resources.ts";
import type { Permission } from "../framework/feature.ts";
import type { Checked } from "../framework/preflight.ts";
import { NAME, usernameIn } from "./names.ts";
import { policyObjects } from "./policy.ts";

/** The webhook for namespaces with the label, of those that are `elsewhere`. It passes over the writes that `byOthers` does. */
export function preflightWebhook(checks: Checked[], clientConfig: object, elsewhere: object, byOthers: object): object {
  const filtered = checks.flatMap(({ resource, when }) =>
    when === undefined ? [] : `request.resource.resource == '${partsOf(resource).resource}' ? (${when}) : `,
  );
  return {
    name: `preflight.${GROUP}`,
    clientConfig,
    rules: checks.map(({ resource, version = "*", operations }) => ({
      operations,
      apiGroups: [partsOf(resource).group],
      apiVersions: [version],
      resources: [partsOf(resource).resource],
    })),
    namespaceSelector: { matchExpressions: [{ key: LEVEL_LABEL, operator: "Exists" }, elsewhere] },
    matchConditions: [{ name: "changes-what-is-checked", expression: `${filtered.join("")}true` }, byOthers],
    failurePolicy: "Ignore",
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
    timeoutSeconds: PREFLIGHT_TIMEOUT_S,
  };
}

const IS_DRY_RUN = "has(request.dryRun) && request.dryRun";

/** RBAC cannot tell a dry run from a write, so this holds Pratique's account to dry runs where that is all it needs. */
export function dryRunPolicyFor(permissions: Permission[], namespace: string): KubeObject[] {
  const resourceRules = permissions
    .filter(({ isDryRun }) => isDryRun)
    .map(({ resource, verbs }) => ({
      apiGroups: [partsOf(resource).group],
      apiVersions: ["*"],
      operations: verbs.map((verb) => verb.toUpperCase()),
      resources: [partsOf(resource).resource],
    }));
  const policy = {
    matchConstraints: { resourceRules },
    // The API server converts the object anew for the validations, so the dry runs are let through before those.
    matchConditions: [
      {
        name: "stored-by-pratique",
        expression: `request.userInfo.username == '${usernameIn(namespace)}' && !(${IS_DRY_RUN})`,
      },
    ],
    validations: [
      {
        expression: IS_DRY_RUN,
        message: "Pratique may do this only as a dry run",
        reason: "Forbidden",
      },
    ],
  };
  return resourceRules.length > 0 ? policyObjects(`${NAME}-dry-run-only`, policy) : [];
}
