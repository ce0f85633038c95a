import { HUB } from "../../api/registration.ts";
import { NAMESPACES } from "../../api/resources.ts";
import type { Settings } from "../../api/settings.ts";
import type { PlanInput } from "../../framework/feature.ts";
import type { Plan } from "../../framework/plan.ts";
import { reportOf } from "./report.ts";
import { reachOf } from "./survey.ts";

export async function planReplication(settings: Settings, input: PlanInput): Promise<Plan | undefined> {
  const { resource, cluster, namespace } = input.ref;
  // Only namespaces are pulled from.
  if (resource === NAMESPACES || (cluster === HUB && namespace === undefined)) return undefined;
  const reach = await reachOf(settings, input);
  // Nothing is known of replicas then, which is no fault of an object that asks for none.
  if (reach.sites.length === 0 && !reach.health) return undefined;
  return {
    fanOuts: reach.fanOuts.map(({ fanOut }) => fanOut),
    report: (_, targets) => reportOf(input.ref, reach, targets),
  };
}
