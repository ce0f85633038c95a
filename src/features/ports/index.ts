import { ADOPT, has, valueOf } from "../../api/annotation.ts";
import { PODS, REPLICA_SETS, SERVICES, WORKLOADS } from "../../api/resources.ts";
import { READINESS_WATCHES } from "../../api/readiness.ts";
import { isLocal, isTerminating, type KubeObject } from "../../api/object.ts";
import type { Health } from "../../api/health.ts";
import { count } from "../../api/text.ts";
import { awaitingController, REVIEWING_ACCESS, type Feature, type PlanInput } from "../../framework/feature.ts";
import type { Plan } from "../../framework/plan.ts";
import type { Settings } from "../../framework/settings.ts";
import {
  ADOPTED,
  EXPOSE,
  exposerOf,
  OPEN_PORTS,
  OPEN_PORTS_SEAL,
  PORTS_FROM,
  SERVICE_PORTS,
  SERVICE_SELECTOR,
} from "./annotations.ts";
import { checkExposure } from "./expose-check.ts";
import { planExposure } from "./expose.ts";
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
      const condition = await healthOf(settings, { ...input, object });
      return condition && { report: () => ({ conditions: [condition] }) };
    }
    const exposure = await planExposure(settings, { ...input, object });
    const computed = has(OPEN_PORTS, object) && !valueOf(EXPOSE, object) && portsOf(object, podSpecOf(object)).value;
    if (!computed) return exposure;
    const ready: Health = { state: "ready", message: `${count(computed.length, "port")} computed` };
    return {
      ...exposure,
      report(failures) {
        const report = exposure?.report?.(failures);
        return { ...report, conditions: [ready, ...(report?.conditions ?? [])] };
      },
    };
  }

  return {
    name: "ports",
    annotations: [
      { annotation: OPEN_PORTS, resources: [...WORKLOADS, PODS] },
      { annotation: OPEN_PORTS_SEAL, resources: [PODS] },
      { annotation: EXPOSE, resources: WORKLOADS },
      { annotation: ADOPT, resources: WORKLOADS },
      { annotation: PORTS_FROM, resources: [SERVICES] },
      { annotation: SERVICE_PORTS, resources: [...WORKLOADS, SERVICES] },
      { annotation: ADOPTED, resources: [SERVICES] },
      { annotation: SERVICE_SELECTOR, resources: [SERVICES] },
    ],
    admits: [
      ...[...WORKLOADS, SERVICES].map((resource) => ({ resource })),
      {
        resource: PODS,
        onChangeOf: OPEN_PORTS.key,
        orWhen: DROPS_GENERATE_NAME,
        mutates: true,
        subresources: ["status"],
      },
    ],
    watches: [...READINESS_WATCHES, { resource: SERVICES, managedFields: true }, { resource: PODS }],
    permissions: [
      { resource: SERVICES, verbs: ["create", "patch", "delete"] },
      { resource: REPLICA_SETS, verbs: ["get"] },
      REVIEWING_ACCESS,
    ],
    mutate(input) {
      if (input.ref.resource === SERVICES) return mutateService(settings, input);
      return input.ref.resource === PODS ? mutatePod(settings, input) : mutateWorkload(input);
    },
    async check(input) {
      const { ref, object } = input;
      if (ref.resource === SERVICES) return checkService(settings, input);
      if (ref.resource === PODS) return checkPod(input);
      const own = usesPorts(object) ? checkPorts(object, podSpecOf(object)) : [];
      return [...own, ...checkTemplate(object), ...(await checkExposure(settings, input))];
    },
    initialHealth: (input) => (isInUse(input.object) ? [awaitingController(input, isInUse)] : []),
    plan,
    belongsTo: (ref, partial) => (ref.resource === SERVICES && isLocal(ref) ? exposerOf(ref, partial) : undefined),
  };
}
