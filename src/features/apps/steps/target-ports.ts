import { SERVICES, shortName } from "../../../api/resources.ts";
import { selects, withLabels } from "../../../api/selector.ts";
import { missedTargets } from "../../../api/target-ports.ts";
import { isOf, workloadSpec } from "../../../api/types.ts";
import { sizeOf } from "../budget.ts";
import type { Step } from "../request.ts";

/** A Service that lists its own ports, as an imported one does, does not follow `spec.ports`. This comes after the patches. */
export const targetPorts: Step = (request) => {
  const { workload, desired, ownServices, context } = request;
  const { metadata, spec: pod } = (workload && workloadSpec(workload.object).template) ?? {};
  // After an error, the objects may have any shape.
  if (!pod || request.errors.length > 0) return;
  const byName = new Map(ownServices.map((one) => [one.name, one]));
  for (const { ref, object } of desired) {
    const own = byName.get(ref.name);
    if (!own || !isOf(SERVICES, ref, object)) continue;
    if (!selects(withLabels(object.spec?.selector ?? {}), metadata?.labels)) continue;
    const misses = missedTargets(object, [pod]);
    context.budget.spend(misses.length * sizeOf(pod));
    for (const { index, target, fix } of misses) {
      const message = `${shortName(ref)} targets a ${target}, which the App's containers do not have; ${fix}`;
      request.warn("wrong-target-port", own.ports[index]?.path ?? own.path, message);
    }
  }
};
