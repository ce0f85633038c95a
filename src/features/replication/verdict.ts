import type { KubeObject } from "../../api/object.ts";
import { found } from "../../api/view.ts";
import { diff } from "../../apply/diff.ts";
import type { Change, Policy } from "../../framework/plan.ts";
import { replicaHashOf } from "./kinds.ts";
import type { Evidence } from "./rollout/evidence.ts";
import type { Place } from "./seal.ts";

/** A namespace's grant stands in for its writers' rights at the targets, which are too many to plan for in a review. */
export const REPLICAS: Policy = { update: "replace", hashOf: replicaHashOf, admission: "none" };

export const OUTCOMES = [
  "in-sync",
  "waiting",
  "held",
  "blocked",
  "failed",
  "detached",
  "orphaned",
  "terminating",
  "staged",
] as const;

/** How one place stands, or will once its change has been made. */
export interface Verdict {
  place: Place;
  outcome: (typeof OUTCOMES)[number];
  /** In a few words, unless it is in sync. */
  why?: string;
  /** What a person can do about it. */
  fix?: string;
  /** What is there now, if its namespace's tenants should hear of this. */
  tell?: KubeObject;
  /** Present if a write is due. */
  change?: Change;
  wakeAt?: number;
  /** When an orphan is due to be deleted. */
  deletesAt?: string;
  /** For a target of a Replication that has a rollout. */
  evidence?: Evidence;
}

/** The change that it takes to have a stored object as `object` is, or gone. */
export function changeTo(place: Place, stored: KubeObject, object: KubeObject | undefined): Change | undefined {
  const live = found(stored);
  return object === stored
    ? undefined
    : diff({ ref: place.ref, object, live, isEdit: !!object, isCurrent: false }, live, REPLICAS);
}
