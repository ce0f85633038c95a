import { ADOPT } from "../../rules/annotation.ts";
import { CONFIG_MAPS, DEPLOYMENTS, PODS, SECRETS } from "../../rules/kinds.ts";
import { READINESS_WATCHES } from "../../rules/readiness.ts";
import { controllerOf, isLocal, isTerminating, type Ref } from "../../rules/resource.ts";
import { quote } from "../../rules/text.ts";
import { REVIEWING_ACCESS, type Feature, type Permission } from "../../seam/feature.ts";
import { error, lineOf, type Finding } from "../../seam/finding.ts";
import { isAdmittedIn, type Settings } from "../../seam/settings.ts";
import { APP, APPS, AUTOSCALERS, CLAIMS, RENDERED } from "./kinds.ts";
import { isApp } from "./ownership.ts";

const WRITES: Permission[] = RENDERED.map((kind) => ({
  kind,
  verbs: kind === CLAIMS ? ["create", "patch"] : ["create", "patch", "delete"],
}));

const wrongNamespace = ({ namespace = "" }: Ref): Finding =>
  error(
    ["metadata", "namespace"],
    `writers' rights are not checked in ${quote(namespace)}, so no App runs there; use another namespace`,
  );

/** Turns an App into its workloads. The code is loaded on demand, since its schemas are slow to build. */
export function apps(settings: Settings): Feature {
  const { clusterDomain } = settings;
  return {
    name: "apps",
    annotations: [{ annotation: ADOPT, kinds: [APPS] }],
    admits: [{ kind: APPS, writerNeeds: WRITES }],
    kinds: [APP],
    crds: async () => [(await import("./crd.ts")).appDefinition()],
    watches: [
      ...[...RENDERED, CONFIG_MAPS, SECRETS, PODS].map((kind) => ({ kind })),
      ...[DEPLOYMENTS, APPS].map((kind) => ({ kind, managedFields: true })),
      { kind: AUTOSCALERS, all: true },
      ...READINESS_WATCHES,
    ],
    permissions: [...WRITES, REVIEWING_ACCESS],
    async check(input) {
      if (!isAdmittedIn(settings, input.ref)) return [wrongNamespace(input.ref)];
      return (await import("./admission/check.ts")).checkApp(clusterDomain, input);
    },
    async plan({ ref, object, view, key }) {
      if (!object || !isLocal(ref) || isTerminating(object)) return undefined;
      const { haltedFor, planApp } = await import("./plan.ts");
      if (!isAdmittedIn(settings, ref)) return haltedFor(object, lineOf(wrongNamespace(ref)));
      return planApp({ view, key, clusterDomain }, object);
    },
    branches: async ({ view, object }) => (await import("./branches.ts")).branchesOf(view, object),
    belongsTo(ref, head) {
      const owner = controllerOf(head);
      return owner && isApp(owner) && isLocal(ref)
        ? { kind: APPS, namespace: ref.namespace, name: owner.name }
        : undefined;
    },
  };
}
