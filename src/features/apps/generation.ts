import { valueAt } from "../../rules/json.ts";
import type { Resource } from "../../rules/resource.ts";

/** The last generation that was carried out in full, or 0. A status with no such field has it as `observedGeneration`. */
export const appliedGenerationOf = ({ status }: Resource): number =>
  Math.max(Number(valueAt(status, "appliedGeneration") ?? valueAt(status, "observedGeneration") ?? 0), 0);

export const isApplied = (app: Resource): boolean => appliedGenerationOf(app) === app.metadata.generation;
