import { has, REPLICA_OF, textOf } from "../../api/annotation.ts";
import type { State } from "../../api/health.ts";
import type { PartialObjectMetadata } from "../../api/object.ts";
import { shortName } from "../../api/resources.ts";
import type { Settings } from "../../api/settings.ts";
import { dryRunOf } from "../../apply/requests.ts";
import type { Branch, BranchInput } from "../../framework/feature.ts";
import { isSource } from "../../api/source.ts";
import { ORPHANED_AT } from "./annotations.ts";
import { isSwitchedOff } from "./guard.ts";
import { deadlineOf } from "./orphan.ts";
import { clustersAside } from "./report.ts";
import { REPLICATIONS } from "./resources.ts";
import { stageBranches } from "./rollout/branches.ts";
import { progressOf } from "./rollout/staging.ts";
import { labelOf } from "./seal.ts";
import { surveyOf } from "./survey.ts";
import { NOT_SELECTED } from "./target-report.ts";
import type { Verdict } from "./verdict.ts";

const STATE_OF: Record<Verdict["outcome"], State> = {
  "in-sync": "ready",
  waiting: "not ready",
  held: "error",
  blocked: "error",
  failed: "error",
  detached: "paused",
  orphaned: "paused",
  terminating: "paused",
  staged: "paused",
};

/** The targets of a source or a Replication, for `pratique status`. */
export async function branchesOf(settings: Settings, input: BranchInput): Promise<Branch[]> {
  if (!isSource(input.object) && input.ref.resource !== REPLICATIONS) return [];
  const { intent, spec, sites, verdicts, unread, unselected } = await surveyOf(settings, input);
  const { missed = [], pulling = [] } = intent ? clustersAside(intent, sites) : {};
  const whole = (cluster: string, state: State, outcome: string, message: string): Branch => {
    return { name: cluster, state, message, cluster, outcome };
  };
  async function branchOf({ place, outcome, why = "in sync", change, deletesAt }: Verdict): Promise<Branch> {
    const isFormer = intent && shortName(place.ref) !== shortName(intent.spec.replica);
    const name = `${labelOf(place)}${isFormer ? ` (${shortName(place.ref)})` : ""}`;
    if (outcome !== "in-sync" || !change)
      return { ...whole(place.site, STATE_OF[outcome], outcome, why), name, deletesAt };
    const refusal = await input.refusalOf(dryRunOf(change));
    return refusal === undefined
      ? { ...whole(place.site, "updating", "waiting", "a write is due"), name }
      : { ...whole(place.site, "error", "failed", refusal), name };
  }
  const progress = progressOf(input.object);
  return [
    ...(spec?.rollout && progress ? await stageBranches(input, spec.rollout, progress, verdicts) : []),
    ...unread.map(({ site, why }) => whole(site, "error", "unreachable", why)),
    ...missed.map(({ cluster, outcome, message }) => whole(cluster, "not ready", outcome, message)),
    ...pulling.map(({ name }) => whole(name, "ready", "pulled", "pulls its own replicas, and reports there")),
    ...unselected.map((place) => ({ ...whole(place.site, "error", "failed", NOT_SELECTED), name: labelOf(place) })),
    ...(await Promise.all(verdicts.map(branchOf))),
  ];
}

/** What a replica says of itself, for when its source is out of sight. */
export function accountOf(replica: PartialObjectMetadata): Pick<Branch, "message" | "outcome" | "deletesAt"> {
  const message = `of ${textOf(REPLICA_OF, replica) ?? ""}`;
  if (isSwitchedOff(replica)) return { message: `${message}; detached` };
  if (!has(ORPHANED_AT, replica)) return { message };
  const dueAt = deadlineOf(replica);
  const deletesAt = dueAt === undefined ? undefined : new Date(dueAt).toISOString();
  const fate = deletesAt === undefined ? "kept" : `due to be deleted at ${deletesAt}, unless it was edited`;
  return { message: `${message}; no longer replicated, and ${fate}`, outcome: "orphaned", deletesAt };
}
