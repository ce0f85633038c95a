import type { KubeObject } from "../api/object.ts";
import { strategyOf } from "../api/rollout.ts";
import { firstFew } from "../api/text.ts";
import type { Desired } from "./plan.ts";

export interface Restart {
  /** The short names of the objects that have changed. */
  changed: string[];
  /** Stands for all the content that the new pods get. */
  content: string;
  /** From `causeOf`. */
  cause: string | undefined;
}

/** What goes with a write that replaces a workload's pods because content has changed. */
export function restarting(
  workload: KubeObject,
  { changed, content, cause }: Restart,
): Pick<Desired, "debounce" | "event"> {
  const what = `${firstFew(changed, 10)} changed`;
  const event =
    strategyOf(workload) === "OnDelete"
      ? { reason: "RestartNeeded", message: `${what}; the strategy is OnDelete, so delete the pods to restart them` }
      : { reason: "Restarting", message: `Restarting, since ${what}` };
  const group = cause ?? `${workload.metadata.namespace ?? ""}/${changed[0] ?? ""}`;
  return { debounce: { value: content, group }, event: { type: "Normal", ...event } };
}
