import { isSource } from "../../api/source.ts";
import type { State } from "../../api/health.ts";
import type { Branch, PlanInput } from "../../framework/feature.ts";
import type { Settings } from "../../api/settings.ts";
import { withRemedy } from "./remedy.ts";
import { labelOf } from "./seal.ts";
import { standstillOf } from "./standstill.ts";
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
  const { verdicts, unread, sites } = await surveyOf(settings, input);
  return [
    ...unread.map(({ site, read }): Branch => ({
      name: site,
      state: "error",
      message: withRemedy(sites, site, read.why),
    })),
    ...verdicts.map(({ place, outcome, why, change }): Branch => {
      const isDue = outcome === "in-sync" && change !== undefined;
      return {
        name: labelOf(place),
        state: isDue ? "updating" : STATE_OF[outcome],
        message: isDue ? "a write is due" : (why ?? "in sync"),
      };
    }),
  ];
}
