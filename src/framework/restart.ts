import { instruction, valueOf } from "../api/annotation.ts";
import type { KubeObject } from "../api/object.ts";
import { strategyOf } from "../api/rollout.ts";
import { firstFew } from "../api/text.ts";
import { durationWithin } from "../api/values.ts";
import type { Desired } from "./plan.ts";

/** Changes that follow each other this closely lead to one rollout. */
export const QUIET_MS = 2000;

/** Takes the place of `QUIET_MS`. Its limit leaves a stage half of its default timeout for the restart itself. */
export const RESTART_DELAY = instruction("restart-delay", durationWithin("0s", "5m"));

export interface Restart {
  /** The short names of the objects that have changed. */
  changed: string[];
  /** Stands for all the content that the new pods get. */
  content: string;
  /** From `causeOf`. */
  cause: string | undefined;
}

/** What goes with a write that replaces a workload's pods because content has changed. `owner` is what the user wrote. */
export function restarting(
  workload: KubeObject,
  { changed, content, cause }: Restart,
  owner: KubeObject = workload,
): Pick<Desired, "debounce" | "event"> {
  const what = `${firstFew(changed, 10)} changed`;
  const event =
    strategyOf(workload) === "OnDelete"
      ? { reason: "RestartNeeded", message: `${what}; the strategy is OnDelete, so delete the pods to restart them` }
      : { reason: "Restarting", message: `Restarting, since ${what}` };
  const group = cause ?? `${workload.metadata.namespace ?? ""}/${changed[0] ?? ""}`;
  const quietMs = valueOf(RESTART_DELAY, owner) ?? QUIET_MS;
  return { debounce: { value: content, quietMs, group }, event: { type: "Normal", ...event } };
}
