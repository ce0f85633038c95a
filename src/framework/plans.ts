import { FeatureFault } from "./fault.ts";
import type { PlanInput } from "./feature.ts";
import type { Plan } from "./plan.ts";
import type { Suite } from "./suite.ts";

/** The plans of the features that have business with an object. */
export async function plansFor(suite: Suite, input: PlanInput): Promise<Plan[]> {
  const plans: Plan[] = [];
  for (const feature of suite.admitting(input.ref.resource)) {
    await input.nextSlice?.();
    try {
      const plan = await feature.plan?.(input);
      if (plan) plans.push(plan);
    } catch (cause) {
      throw new FeatureFault(feature, cause);
    }
  }
  return plans;
}
