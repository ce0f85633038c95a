import type { Ref } from "../../api/object.ts";
import { HUB } from "../../api/registration.ts";
import { shortName } from "../../api/resources.ts";
import type { TargetReport } from "../../framework/fan-out.ts";
import type { Change, Event } from "../../framework/plan.ts";
import type { Orphaning } from "./orphan.ts";
import { ofReplicaBehind } from "./rollout/evidence.ts";
import type { Staging } from "./rollout/staging.ts";
import type { Verdict } from "./verdict.ts";

/** Whether a namespace that the grant leaves out is asked for by name, or by a glob or a selector. */
export type Ungranted = "named" | "matched" | undefined;

/** Outcomes besides those of verdicts. One that is `DELETING` has its deadline as the reason. */
export const [UNGRANTED, UNSELECTED, DELETING, LEFT] = ["ungranted", "unselected", "deleting", "left"] as const;

/** What each target tells a rollout, as JSON, or nothing if it has no part in it. */
export const EVIDENCE = "evidence";

export const NOT_SELECTED = "the grant does not name it, and its selector does not match that namespace's labels";

export const TERMINATING = { outcome: "terminating", why: "the namespace is terminating" } as const;

const REASONS: Partial<Record<Verdict["outcome"], string>> = {
  held: "ReplicaHeld",
  blocked: "ReplicaBlocked",
  orphaned: "ReplicaOrphaned",
  failed: "ReplicaFailed",
};

type Reporter = Orphaning & { ref: Ref; staging?: Staging };

/** Tenants cannot read a source in another namespace, so they are told where they can see it. */
function eventsOf({ ref, standing: { intent } }: Reporter, verdict: Verdict): Event[] {
  const { place, outcome, why = "", fix = "", tell, deletesAt } = verdict;
  const reason = REASONS[outcome];
  const shape = outcome === "failed" ? intent?.shapeFor(true) : undefined;
  // What is wrong for every target is said once, on the owner.
  const like = shape?.problems.length === 0 ? shape.object : undefined;
  const object = tell ?? (like && { apiVersion: like.apiVersion, kind: like.kind, metadata: {} });
  if (!reason || !object) return [];
  const owner = `${shortName(ref)}${ref.namespace ? ` of namespace ${ref.namespace}` : ""}${ref.cluster === HUB ? " at the hub" : ""}`;
  const type = outcome === "orphaned" ? "Normal" : "Warning";
  return [{ about: place.ref, object, reason, type, message: `Replica of ${owner}: ${why}. ${fix}`.trim(), deletesAt }];
}

/** A verdict once its change has been tried. */
function afterTrying(verdict: Verdict, changes: Change[]): Verdict {
  const { place, outcome, tell, change, deletesAt } = verdict;
  const { action, failure, desired } = changes.find((one) => one.desired === change?.desired) ?? {};
  if (action === "hold") return verdict;
  if (!failure) return outcome === "held" && action && !desired?.isEdit ? { place, outcome: "in-sync" } : verdict;
  // The API server learns of that before a watch does.
  if (failure.code === 403 && failure.message.includes("because it is being terminated"))
    return { place, ...TERMINATING };
  return {
    place,
    outcome: "failed",
    why: action === "delete" ? `could not be deleted: ${failure.message}` : failure.message,
    tell: outcome === "orphaned" ? tell : undefined,
    fix: "Remove that cause; Pratique tries again within 10 minutes.",
    deletesAt,
  };
}

function evidenceOf({ evidence }: Verdict, { outcome, why = outcome }: Verdict): string {
  if (!evidence || outcome === "terminating") return "";
  return JSON.stringify(outcome === "in-sync" || outcome === "staged" ? evidence : ofReplicaBehind(evidence, why));
}

export function reportOn(
  reporter: Reporter,
  { verdict, ungranted }: { verdict: Verdict | undefined; ungranted: Ungranted },
  changes: Change[],
): TargetReport {
  const tried = verdict && afterTrying(verdict, changes);
  const outcomes: TargetReport["outcomes"] = { [tried?.outcome ?? LEFT]: tried?.why ?? "" };
  if (ungranted) outcomes[ungranted === "named" ? UNSELECTED : UNGRANTED] = ungranted === "named" ? NOT_SELECTED : "";
  if (tried?.deletesAt !== undefined) outcomes[DELETING] = tried.deletesAt;
  if (reporter.staging) outcomes[EVIDENCE] = verdict && tried ? evidenceOf(verdict, tried) : "";
  return { outcomes, events: tried && eventsOf(reporter, tried) };
}
