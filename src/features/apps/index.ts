import { ADOPT } from "../../api/annotation.ts";
import { CONFIG_MAPS, DEPLOYMENTS, PODS, SECRETS } from "../../api/resources.ts";
import { READINESS_WATCHES } from "../../api/readiness.ts";
import { controllerOf, isLocal, isTerminating, type Ref } from "../../api/object.ts";
import { quote } from "../../api/text.ts";
import { REVIEWING_ACCESS, type Feature, type Permission } from "../../framework/feature.ts";
import { error, lineOf, type Finding } from "../../framework/finding.ts";
import { isAdmittedIn, type Settings } from "../../framework/settings.ts";
import { APP, APPS, AUTOSCALERS, CLAIMS, RENDERED } from "./resources.ts";
import { isApp } from "./ownership.ts";

const WRITES: Permission[] = RENDERED.map((resource) => ({
  resource,
  verbs: resource === CLAIMS ? ["create", "patch"] : ["create", "patch", "delete"],
}));

const wrongNamespace = ({ namespace = "" }: Ref): Finding =>
  error(
    "wrong-namespace",
    ["metadata", "namespace"],
    `writers' rights are not checked in ${quote(namespace)}, so no App runs there; use another namespace`,
  );

/** Turns an App into its workloads. The code is loaded on demand, since its schemas are slow to build. */
export function apps(settings: Settings): Feature {
  const { clusterDomain } = settings;
  return {
    name: "apps",
    annotations: [{ annotation: ADOPT, resources: [APPS] }],
    admits: [{ resource: APPS, writerNeeds: WRITES }],
    resources: [APP],
    crds: async () => [(await import("./crd.ts")).appDefinition()],
    watches: [
      ...[...RENDERED, CONFIG_MAPS, SECRETS, PODS].map((resource) => ({ resource })),
      ...[DEPLOYMENTS, APPS].map((resource) => ({ resource, managedFields: true })),
      { resource: AUTOSCALERS, all: true },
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
    belongsTo(ref, partial) {
      const owner = controllerOf(partial);
      return owner && isApp(owner) && isLocal(ref)
        ? { resource: APPS, namespace: ref.namespace, name: owner.name }
        : undefined;
    },
  };
}
