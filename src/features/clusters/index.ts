import { DEPLOYMENTS, JOBS, NAMESPACES, PODS, SECRETS, SERVICE_ACCOUNTS } from "../../api/resources.ts";
import { isLocal } from "../../api/object.ts";
import type { Feature, Owned } from "../../framework/feature.ts";
import type { Plan } from "../../framework/plan.ts";
import { jobsNamespace, type Settings } from "../../api/settings.ts";
import { COUNTERS, GAUGES } from "./metrics.ts";
import {
  ABANDON_UPGRADE,
  APPROVE,
  KUBE_CLUSTER,
  KUBE_CLUSTERS,
  OWNED_SECRETS,
  ownerOf,
  RECIPE,
  RECIPES,
  RECLAIM,
  RECONCILE,
  RECORD,
  REGISTER,
  RETRY,
  ROLE_BINDINGS,
  ROLES,
  USE,
} from "./names.ts";

/** What is wrong with a recipe is found by `check`, which outranks this. */
const USABLE: Plan = { conditions: [{ state: "ready", message: "" }] };

/** Builds, changes and destroys clusters by running a recipe's stages. Its schemas load only when they are needed. */
export function clusters(settings: Settings): Feature {
  const namespace = jobsNamespace(settings);
  const madeOnce = { namespace, update: "never", admission: "none" } as const;
  return {
    name: "clusters",
    for: [
      {
        resource: KUBE_CLUSTERS,
        annotations: [APPROVE, RETRY, RECONCILE, ABANDON_UPGRADE, RECORD],
        crd: { ...KUBE_CLUSTER, load: async () => (await import("./crds.ts")).clusterDefinition() },
      },
      { resource: RECIPES, crd: { ...RECIPE, load: async () => (await import("./crds.ts")).recipeDefinition() } },
    ],
    owns: [
      OWNED_SECRETS,
      { resource: JOBS, ...madeOnce },
      ...[SERVICE_ACCOUNTS, ROLES, ROLE_BINDINGS].map((resource): Owned => ({ resource, ...madeOnce, prune: false })),
    ],
    watches: [
      { resource: NAMESPACES },
      { resource: PODS, namespace },
      { resource: DEPLOYMENTS, namespace: settings.namespace },
    ],
    permissions: [
      // For its defaults and its finalizer.
      { resource: KUBE_CLUSTERS, verbs: ["patch"] },
      // Only to hand on to wrappers: RBAC lets nobody give a right that they lack.
      { resource: SECRETS, namespace, verbs: ["patch"] },
      // For status.log.
      { resource: PODS, subresource: "log", namespace, verbs: ["get"], isControllerOnly: true },
      ...[USE, REGISTER, RECLAIM].map(({ role, resource, verb }) => ({ role, resource, verbs: [verb] })),
    ],
    metrics: Object.values({ ...GAUGES, ...COUNTERS }),
    mutate: async (input) =>
      input.ref.resource === RECIPES
        ? input.object
        : (await import("./mutate.ts")).mutateCluster({ ...input, settings }),
    check: async (input) =>
      input.ref.resource === RECIPES
        ? (await import("./recipe.ts")).checkRecipe(input.object)
        : (await import("./check.ts")).checkCluster({ ...input, settings }),
    rightsIfInvalid: async (input) =>
      input.ref.resource === RECIPES ? [] : (await import("./check.ts")).rightsForInvalid({ ...input, settings }),
    async plan(input) {
      if (!isLocal(input.ref)) return undefined;
      if (input.ref.resource === RECIPES) return input.object && USABLE;
      return (await import("./plan.ts")).planCluster({ ...input, settings });
    },
    branches: async ({ ref, object }) =>
      ref.resource === RECIPES ? [] : (await import("./report.ts")).branchesOf(object),
    kept: async (input) => (await import("./kept.ts")).keptClusters({ ...input, settings }),
    ownerOf: (ref, partial) => (isLocal(ref) && ref.namespace === namespace ? ownerOf(partial) : undefined),
  };
}
