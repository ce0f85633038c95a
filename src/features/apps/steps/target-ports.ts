import { z } from "zod";
import { SERVICES, shortName } from "../../../api/resources.ts";
import { selects, withLabels } from "../../../api/selector.ts";
import { missedTargets } from "../../../api/target-ports.ts";
import { isOf, workloadSpec } from "../../../api/types.ts";
import { sizeOf } from "../budget.ts";
import type { Step } from "../request.ts";

// A patch or a long field can give an object any shape. The API server's dry run refuses those that these do not fit.
const Containers = z
  .array(z.object({ ports: z.array(z.object({ containerPort: z.number(), name: z.string().optional() })).optional() }))
  .optional();
const Pod = z.object({ containers: Containers, initContainers: Containers });
const Selecting = z.object({
  type: z.enum(["ClusterIP", "NodePort", "LoadBalancer"]).optional(),
  selector: z.record(z.string(), z.string()),
  ports: z.array(z.object({ port: z.number(), targetPort: z.union([z.number(), z.string()]).optional() })),
});

/** A Service that lists its own ports, as an imported one does, does not follow `spec.ports`. This comes after the patches. */
export const targetPorts: Step = (request) => {
  const { spec, workload, desired, ownServices, context } = request;
  if (!workload || ![spec.service, ...(spec.extraServices ?? [])].some((one) => one?.ports)) return;
  const { metadata, spec: pod } = workloadSpec(workload.object).template ?? {};
  if (!pod || !Pod.safeParse(pod).success) return;
  const byName = new Map(ownServices.map((one) => [one.name, one]));
  for (const { ref, object } of desired) {
    const own = byName.get(ref.name);
    if (!own || !isOf(SERVICES, ref, object)) continue;
    const { data: service } = Selecting.safeParse(object.spec);
    if (!service || !selects(withLabels(service.selector), metadata?.labels)) continue;
    const misses = missedTargets(object, [pod]);
    if (misses.length > 0) context.budget.spend(misses.length * sizeOf(pod));
    for (const { index, target, fix } of misses) {
      const message = `${shortName(ref)} targets a ${target}, which the App's containers do not have; ${fix}`;
      request.warn("wrong-target-port", own.ports[index]?.path ?? own.path, message);
    }
  }
};
