import type { KubeObject } from "../../api/object.ts";
import type { Write } from "../../framework/plan.ts";
import type { Place } from "./seal.ts";

export const OUTCOMES = ["in-sync", "waiting", "held", "blocked", "failed", "detached", "orphaned"] as const;

/** How one place stands, or will once `write` has been made. */
export interface Verdict {
  place: Place;
  outcome: (typeof OUTCOMES)[number];
  /** In a few words, unless it is in sync. */
  why?: string;
  /** What a person can do about it. */
  fix?: string;
  /** What is there now, if its namespace's tenants should hear of this. */
  tell?: KubeObject;
  write?: Write;
  /** Present if `write` only puts a hold to the test. Once that has been tried, it tells whether the hold is lifted. */
  isCleared?: () => boolean;
  wakeAt?: number;
}
