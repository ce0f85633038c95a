import type { V1JobCondition } from "@kubernetes/client-node";
import type { Job, Json } from "./types.ts";

/** The Job's condition of one of these types, if that is true. */
export const jobConditionOf = (
  job: Job | undefined,
  ...types: ("Complete" | "Failed")[]
): Json<V1JobCondition> | undefined =>
  job?.status?.conditions?.find(({ type, status }) => types.some((one) => one === type) && status === "True");

/** Its pods may still be terminating. */
export const isJobFinished = (job: Job): boolean => jobConditionOf(job, "Complete", "Failed") !== undefined;
