import { isSource } from "../../api/source.ts";
import type { State } from "../../api/health.ts";
import type { Branch, PlanInput } from "../../framework/feature.ts";
import type { Settings } from "../../api/settings.ts";
import { standstillOf } from "./intent.ts";
import { labelOf } from "./seal.ts";
import { surveyOf } from "./survey.ts";
import type { Verdict } from "./verdict.ts";

const STATE_OF: Record<Verdict["outcome"], State> = {
  "in-sync": "ready",
  waiting: "not ready",
  held: "error",
  blocked: "error",
  failed: "error",
  detached: "paused",
  orphaned: "paused",
};

/** A source's targets, for `pratique status`. */
export async function branchesOf(settings: Settings, input: PlanInput): Promise<Branch[]> {
  if (!isSource(input.object) || standstillOf(input.object)) return [];
  const { verdicts, unread } = await surveyOf(settings, input);
  return [
    ...unread.map(({ site, why }): Branch => ({ name: site, state: "error", message: why })),
    ...verdicts.map(({ place, outcome, why = "in sync", change }): Branch => {
      const name = labelOf(place);
      if (outcome === "in-sync" && change) return { name, state: "updating", message: "a write is due" };
      return { name, state: STATE_OF[outcome], message: why };
    }),
  ];
}
