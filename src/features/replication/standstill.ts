import { isTerminating, type Resource } from "../../rules/resource.ts";
import { isSource } from "../../rules/source.ts";
import type { Condition } from "../../rules/state.ts";
import { REPLICATE } from "./annotations.ts";
import { isSwitchedOff } from "./guard.ts";

export const PAUSED: Condition = { state: "paused", message: `paused; remove ${REPLICATE.key} to resume` };
const TERMINATING: Condition = {
  state: "paused",
  message: "being deleted; its replicas stay as they are until it is gone",
};

/** Why a source's replicas are left as they are, if they are. It holds only within the grant. */
export function standstillOf(object: Resource | undefined): Condition | undefined {
  if (!object || !isSource(object)) return undefined;
  if (isSwitchedOff(object)) return PAUSED;
  return isTerminating(object) ? TERMINATING : undefined;
}
