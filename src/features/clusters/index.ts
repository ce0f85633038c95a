import { DEPLOYMENTS, JOBS, NAMESPACES, PODS, SECRETS, SERVICE_ACCOUNTS } from "../../rules/kinds.ts";
import { isLocal } from "../../rules/resource.ts";
import { REVIEWING_ACCESS, type Feature } from "../../seam/feature.ts";
import type { Plan } from "../../seam/plan.ts";
import { jobsNamespace, type Settings } from "../../seam/settings.ts";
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
    annotations: [APPROVE, RETRY, RECORD].map((annotation) => ({ annotation, kinds: [KUBE_CLUSTERS] })),
    admits: [{ kind: KUBE_CLUSTERS }, { kind: RECIPES }],
    kinds: [KUBE_CLUSTER, RECIPE],
    crds: async () => (await import("./crds.ts")).crds(),
    watches: [
      { kind: SECRETS },
      { kind: NAMESPACES },
      { kind: JOBS, namespace },
      { kind: PODS, namespace },
      { kind: DEPLOYMENTS, namespace: settings.namespace },
    ],
    permissions: [
      REVIEWING_ACCESS,
      // For its defaults and its finalizer.
      { kind: KUBE_CLUSTERS, verbs: ["patch"] },
      { kind: SECRETS, verbs: ["create", "update", "delete"] },
      { kind: JOBS, namespace, verbs: ["create", "delete"] },
      ...[SERVICE_ACCOUNTS, ROLES, ROLE_BINDINGS].map((kind) => ({ kind, namespace, verbs: ["create"] })),
      // Only to hand on to wrappers: RBAC lets nobody give a right that they lack.
      { kind: SECRETS, namespace, verbs: ["patch"] },
    ],
    roles: [USE, REGISTER, RECLAIM].map(({ role, kind, verb }) => ({
      name: role,
      permissions: [{ kind, verbs: [verb] }],
    })),
    gauges: Object.values(GAUGES),
    counters: Object.values(COUNTERS),
    mutate: async (input) =>
      input.ref.kind === RECIPES ? input.object : (await import("./mutate.ts")).mutateCluster(settings, input),
    check: async (input) =>
      input.ref.kind === RECIPES
        ? ((await import("./recipe.ts")).recipeIn(input.object).errors ?? [])
        : (await import("./check.ts")).checkCluster(settings, input),
    async plan(input) {
      if (!isLocal(input.ref)) return undefined;
      if (input.ref.kind === RECIPES) return input.object && USABLE;
      return (await import("./plan.ts")).planCluster(settings, input);
    },
    branches: async ({ ref, object }) => (ref.kind === RECIPES ? [] : (await import("./report.ts")).branchesOf(object)),
    belongsTo: (ref, head) => (isLocal(ref) && ref.namespace === namespace ? ownerOf(head) : undefined),
  };
}
