import { ADOPT, has, valueOf } from "../../api/annotation.ts";
import { PODS, REPLICA_SETS, SERVICES, WORKLOADS } from "../../api/resources.ts";
import { READINESS_WATCHES } from "../../api/readiness.ts";
import { isLocal, isTerminating, type KubeObject } from "../../api/object.ts";
import { EXPOSE } from "../../api/service-ports.ts";
import { count } from "../../api/text.ts";
import { awaitingController, type Feature, type PlanInput } from "../../framework/feature.ts";
import type { Plan } from "../../framework/plan.ts";
import type { Settings } from "../../api/settings.ts";
import {
  ADOPTED,
  exposerOf,
  OPEN_PORTS,
  OPEN_PORTS_SEAL,
  PORTS_FROM,
  SERVICE_PORTS,
  SERVICE_SELECTOR,
} from "./annotations.ts";
import { checkExposure, EXPOSED, exposureRights, planExposure } from "./expose.ts";
import { ONLY_PORTS } from "./only-ports.ts";
import { checkPod, DROPS_GENERATE_NAME, mutatePod } from "./pod.ts";
import { checkService, healthOf, mutateService } from "./service.ts";
import { podSpecOf, portsOf } from "./workload-ports.ts";
import { checkPorts, checkTemplate, mutateWorkload, usesPorts } from "./workload.ts";

const isInUse = (object: KubeObject): boolean => usesPorts(object) || has(PORTS_FROM, object);

/** Computes Service ports from workloads and pods, and keeps Services in step with them. */
export function ports(settings: Settings): Feature {
  async function plan(input: PlanInput): Promise<Plan | undefined> {
    const { ref, object } = input;
    if (!object || !isLocal(ref) || isTerminating(object) || ref.resource === PODS) return undefined;
    if (ref.resource === SERVICES) {
      const condition = input.isAdmission ? undefined : await healthOf(settings, { ...input, object });
      return condition && { conditions: [condition] };
    }
    const exposure = await planExposure(settings, { ...input, object });
    const computed = has(OPEN_PORTS, object) && !valueOf(EXPOSE, object) && portsOf(object).value;
    if (!computed) return exposure;
    return { ...exposure, conditions: [{ state: "ready", message: `${count(computed.length, "port")} computed` }] };
  }

  return {
    name: "ports",
    for: [
      ...WORKLOADS.map((resource) => ({ resource, annotations: [OPEN_PORTS, EXPOSE, ADOPT, SERVICE_PORTS] })),
      { resource: SERVICES, annotations: [PORTS_FROM, ONLY_PORTS, SERVICE_PORTS, ADOPTED, SERVICE_SELECTOR] },
      {
        resource: PODS,
        annotations: [OPEN_PORTS, OPEN_PORTS_SEAL],
        onChangeOf: OPEN_PORTS.key,
        orWhen: DROPS_GENERATE_NAME,
        mutates: true,
        subresources: ["status"],
      },
    ],
    owns: [EXPOSED],
    watches: [...READINESS_WATCHES, { resource: SERVICES, managedFields: true }, { resource: PODS }],
    permissions: [{ resource: REPLICA_SETS, verbs: ["get"] }],
    mutate(input) {
      if (input.ref.resource === SERVICES) return mutateService(settings, input);
      return input.ref.resource === PODS ? mutatePod(settings, input) : mutateWorkload(input);
    },
    check(input) {
      const { ref, object } = input;
      if (ref.resource === SERVICES) return checkService(settings, input);
      if (ref.resource === PODS) return checkPod(input);
      const own = usesPorts(object) ? checkPorts(object, podSpecOf(object)) : [];
      return [...own, ...checkTemplate(object), ...checkExposure(settings, input)];
    },
    // A Service takes no rights, and the check of a pod lists them whatever else it finds.
    rightsIfInvalid: (input) => (WORKLOADS.includes(input.ref.resource) ? exposureRights(input) : []),
    initialHealth: (input) => (isInUse(input.object) ? [awaitingController(input, isInUse)] : []),
    plan,
    ownerOf: (ref, partial) => (ref.resource === SERVICES && isLocal(ref) ? exposerOf(ref, partial) : undefined),
  };
}
