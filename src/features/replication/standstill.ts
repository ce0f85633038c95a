import { isTerminating, type KubeObject } from "../../api/object.ts";
import { isSource } from "../../api/source.ts";
import type { Health } from "../../api/health.ts";
import { REPLICATE } from "./annotations.ts";
import { isSwitchedOff } from "./guard.ts";

export const PAUSED: Health = { state: "paused", message: `paused; remove ${REPLICATE.key} to resume` };
const TERMINATING: Health = {
  state: "paused",
  message: "being deleted; its replicas stay as they are until it is gone",
};

/** Why a source's replicas are left as they are, if they are. It holds only within the grant. */
export function standstillOf(object: KubeObject | undefined): Health | undefined {
  if (!object || !isSource(object)) return undefined;
  if (isSwitchedOff(object)) return PAUSED;
  return isTerminating(object) ? TERMINATING : undefined;
}
