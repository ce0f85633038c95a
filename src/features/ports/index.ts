import { ADOPT, has, valueOf } from "../../rules/annotation.ts";
import { PODS, REPLICA_SETS, SERVICES, WORKLOADS } from "../../rules/kinds.ts";
import { READINESS_WATCHES } from "../../rules/readiness.ts";
import { isLocal, isTerminating, type Resource } from "../../rules/resource.ts";
import type { Condition } from "../../rules/state.ts";
import { count } from "../../rules/text.ts";
import { awaitingController, REVIEWING_ACCESS, type Feature, type PlanInput } from "../../seam/feature.ts";
import type { Plan } from "../../seam/plan.ts";
import type { Settings } from "../../seam/settings.ts";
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
import { checkService, conditionOf, mutateService } from "./service.ts";
import { podSpecOf, portsOf } from "./workload-ports.ts";
import { checkPorts, checkTemplate, mutateWorkload, usesPorts } from "./workload.ts";

const isInUse = (object: Resource): boolean => usesPorts(object) || has(PORTS_FROM, object);

/** Computes Service ports from workloads and pods, and keeps Services in step with them. */
export function ports(settings: Settings): Feature {
  async function plan(input: PlanInput): Promise<Plan | undefined> {
    const { ref, object } = input;
    if (!object || !isLocal(ref) || isTerminating(object) || ref.kind === PODS) return undefined;
    if (ref.kind === SERVICES) {
      const condition = await conditionOf(settings, { ...input, object });
      return condition && { report: () => ({ conditions: [condition] }) };
    }
    const exposure = await planExposure(settings, { ...input, object });
    const computed = has(OPEN_PORTS, object) && !valueOf(EXPOSE, object) && portsOf(object, podSpecOf(object)).value;
    if (!computed) return exposure;
    const ready: Condition = { state: "ready", message: `${count(computed.length, "port")} computed` };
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
      { annotation: OPEN_PORTS, kinds: [...WORKLOADS, PODS] },
      { annotation: OPEN_PORTS_SEAL, kinds: [PODS] },
      { annotation: EXPOSE, kinds: WORKLOADS },
      { annotation: ADOPT, kinds: WORKLOADS },
      { annotation: PORTS_FROM, kinds: [SERVICES] },
      { annotation: SERVICE_PORTS, kinds: [...WORKLOADS, SERVICES] },
      { annotation: ADOPTED, kinds: [SERVICES] },
      { annotation: SERVICE_SELECTOR, kinds: [SERVICES] },
    ],
    admits: [
      ...[...WORKLOADS, SERVICES].map((kind) => ({ kind })),
      { kind: PODS, onChangeOf: OPEN_PORTS.key, orWhen: DROPS_GENERATE_NAME, mutates: true, subresources: ["status"] },
    ],
    watches: [...READINESS_WATCHES, { kind: SERVICES, managedFields: true }, { kind: PODS }],
    permissions: [
      { kind: SERVICES, verbs: ["create", "patch", "delete"] },
      { kind: REPLICA_SETS, verbs: ["get"] },
      REVIEWING_ACCESS,
    ],
    mutate(input) {
      if (input.ref.kind === SERVICES) return mutateService(settings, input);
      return input.ref.kind === PODS ? mutatePod(settings, input) : mutateWorkload(input);
    },
    async check(input) {
      const { ref, object } = input;
      if (ref.kind === SERVICES) return checkService(settings, input);
      if (ref.kind === PODS) return checkPod(input);
      const own = usesPorts(object) ? checkPorts(object, podSpecOf(object)) : [];
      return [...own, ...checkTemplate(object), ...(await checkExposure(settings, input))];
    },
    forecast: (input) => (isInUse(input.object) ? [awaitingController(input, isInUse)] : []),
    plan,
    belongsTo: (ref, head) => (ref.kind === SERVICES && isLocal(ref) ? exposerOf(ref, head) : undefined),
  };
}
