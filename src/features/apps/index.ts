import { ADOPT } from "../../api/annotation.ts";
import { AUTOSCALERS, CONFIG_MAPS, DEPLOYMENTS, PODS, SECRETS } from "../../api/resources.ts";
import { READINESS_WATCHES } from "../../api/readiness.ts";
import { controllerOf, isLocal, isTerminating, type Ref } from "../../api/object.ts";
import { quote } from "../../api/text.ts";
import type { Feature } from "../../framework/feature.ts";
import { error, lineOf, type Finding } from "../../framework/finding.ts";
import { RESTART_DELAY } from "../../framework/restart.ts";
import { isAdmittedIn, type Settings } from "../../api/settings.ts";
import { APP, APPS, policyFor, RENDERED } from "./resources.ts";
import { isApp } from "./ownership.ts";

function wrongNamespace({ namespace = "" }: Ref): Finding {
  const message = `writers' rights are not checked in ${quote(namespace)}, so no App runs there; use another namespace`;
  return error("wrong-namespace", ["metadata", "namespace"], message);
}

/** Turns an App into its workloads. The code is loaded on demand, since its schemas are slow to build. */
export function apps(settings: Settings): Feature {
  const { clusterDomain } = settings;
  const crd = { ...APP, load: async () => (await import("./crd.ts")).appDefinition() };
  return {
    name: "apps",
    for: [{ resource: APPS, annotations: [ADOPT, RESTART_DELAY], crd }],
    owns: RENDERED.map(policyFor),
    watches: [
      ...[CONFIG_MAPS, SECRETS, PODS].map((resource) => ({ resource })),
      ...[DEPLOYMENTS, APPS].map((resource) => ({ resource, managedFields: true })),
      { resource: AUTOSCALERS, all: true },
      ...READINESS_WATCHES,
    ],
    check: ({ ref }) => (isAdmittedIn(settings, ref) ? [] : [wrongNamespace(ref)]),
    async plan(input) {
      const { ref, object, view, key, isAdmission } = input;
      if (!object || !isLocal(ref)) return undefined;
      if (isAdmission)
        return (await import("./admission/plan.ts")).planForAdmission(clusterDomain, { ...input, object });
      if (isTerminating(object)) return undefined;
      const { haltedFor, planApp } = await import("./plan.ts");
      if (!isAdmittedIn(settings, ref)) return haltedFor(object, lineOf(wrongNamespace(ref)));
      return planApp({ view, key, clusterDomain }, object);
    },
    branches: async ({ view, object }) => (await import("./branches.ts")).branchesOf(view, object),
    ownerOf(ref, partial) {
      const owner = controllerOf(partial);
      if (!owner || !isApp(owner) || !isLocal(ref)) return undefined;
      return { resource: APPS, namespace: ref.namespace, name: owner.name };
    },
  };
}
