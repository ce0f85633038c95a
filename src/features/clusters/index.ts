import { DEPLOYMENTS, JOBS, NAMESPACES, PODS, SECRETS, SERVICE_ACCOUNTS } from "../../api/resources.ts";
import { isLocal } from "../../api/object.ts";
import { REVIEWING_ACCESS, type Feature } from "../../framework/feature.ts";
import type { Plan } from "../../framework/plan.ts";
import { jobsNamespace, type Settings } from "../../framework/settings.ts";
import { COUNTERS, GAUGES } from "./metrics.ts";
import {
  APPROVE,
  KUBE_CLUSTER,
  KUBE_CLUSTERS,
  ownerOf,
  RECIPE,
  RECIPES,
  RECLAIM,
  RECORD,
  REGISTER,
  RETRY,
  ROLE_BINDINGS,
  ROLES,
  USE,
} from "./names.ts";

/** What is wrong with a recipe is found by `check`, which outranks this. */
const USABLE: Plan = { report: () => ({ conditions: [{ state: "ready", message: "" }] }) };

/** Builds, changes and destroys clusters by running a recipe's stages. Its schemas load only when they are needed. */
export function clusters(settings: Settings): Feature {
  const namespace = jobsNamespace(settings);
  return {
    name: "clusters",
    annotations: [APPROVE, RETRY, RECORD].map((annotation) => ({ annotation, resources: [KUBE_CLUSTERS] })),
    admits: [{ resource: KUBE_CLUSTERS }, { resource: RECIPES }],
    resources: [KUBE_CLUSTER, RECIPE],
    crds: async () => (await import("./crds.ts")).crds(),
    watches: [
      { resource: SECRETS },
      { resource: NAMESPACES },
      { resource: JOBS, namespace },
      { resource: PODS, namespace },
      { resource: DEPLOYMENTS, namespace: settings.namespace },
    ],
    permissions: [
      REVIEWING_ACCESS,
      // For its defaults and its finalizer.
      { resource: KUBE_CLUSTERS, verbs: ["patch"] },
      { resource: SECRETS, verbs: ["create", "update", "delete"] },
      { resource: JOBS, namespace, verbs: ["create", "delete"] },
      ...[SERVICE_ACCOUNTS, ROLES, ROLE_BINDINGS].map((resource) => ({ resource, namespace, verbs: ["create"] })),
      // Only to hand on to wrappers: RBAC lets nobody give a right that they lack.
      { resource: SECRETS, namespace, verbs: ["patch"] },
    ],
    roles: [USE, REGISTER, RECLAIM].map(({ role, resource, verb }) => ({
      name: role,
      permissions: [{ resource, verbs: [verb] }],
    })),
    gauges: Object.values(GAUGES),
    counters: Object.values(COUNTERS),
    mutate: async (input) =>
      input.ref.resource === RECIPES ? input.object : (await import("./mutate.ts")).mutateCluster(settings, input),
    check: async (input) =>
      input.ref.resource === RECIPES
        ? ((await import("./recipe.ts")).recipeIn(input.object).errors ?? [])
        : (await import("./check.ts")).checkCluster(settings, input),
    async plan(input) {
      if (!isLocal(input.ref)) return undefined;
      if (input.ref.resource === RECIPES) return input.object && USABLE;
      return (await import("./plan.ts")).planCluster(settings, input);
    },
    branches: async ({ ref, object }) =>
      ref.resource === RECIPES ? [] : (await import("./report.ts")).branchesOf(object),
    belongsTo: (ref, partial) => (isLocal(ref) && ref.namespace === namespace ? ownerOf(partial) : undefined),
  };
}
