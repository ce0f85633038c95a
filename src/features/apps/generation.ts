import { valueAt } from "../../api/json.ts";
import type { KubeObject } from "../../api/object.ts";

/** The last generation that was carried out in full, or 0. A status with no such field has it as `observedGeneration`. */
export const appliedGenerationOf = ({ status }: KubeObject): number =>
  Math.max(Number(valueAt(status, "appliedGeneration") ?? valueAt(status, "observedGeneration") ?? 0), 0);

export const isApplied = (app: KubeObject): boolean => appliedGenerationOf(app) === app.metadata.generation;
