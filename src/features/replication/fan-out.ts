import { isTerminating, LOCAL, nameOf, type KubeObject, type Ref } from "../../api/object.ts";
import { HUB } from "../../api/registration.ts";
import { shortName } from "../../api/resources.ts";
import { ownNamespaces } from "../../api/settings.ts";
import type { View } from "../../api/view.ts";
import { targetIn, type FanOut, type Target, type TargetPlan, type TargetReport } from "../../framework/fan-out.ts";
import type { Change, Event } from "../../framework/plan.ts";
import { releaseOf } from "./finalizers.ts";
import type { Intent } from "./intent.ts";
import { CONFIRM_AGAIN_MS, orphanVerdict, standsStill, type Orphaning } from "./orphan.ts";
import { claimsOf, type Place } from "./seal.ts";
import { isCopyOf, syncVerdict, type SourceContext } from "./sync.ts";
import { includesNamespace, namesIn } from "./targeting.ts";
import type { Verdict } from "./verdict.ts";

export interface Walk extends SourceContext, Orphaning {
  /** The source is paused, invalid or being deleted. */
  isAtStandstill: boolean;
  /** Whether the grant still says of a place what the plan read. A hub's is not watched, so this asks the hub. */
  isGrantCurrent(place: Place, view: View): Promise<boolean>;
  /** What all the rest follows from. */
  inputs: unknown;
}

export interface PlacePlan extends TargetPlan {
  place: Place;
  verdict: Verdict | undefined;
  /** A glob or a selector asks for the namespace, and the grant leaves it out. */
  isUngranted: boolean;
}

/** Outcomes besides those of verdicts: for a place that `isUngranted`, and for one that is left as it is. */
export const [UNGRANTED, LEFT] = ["ungranted", "left"];

const REASONS: Partial<Record<Verdict["outcome"], string>> = {
  held: "ReplicaHeld",
  blocked: "ReplicaBlocked",
  orphaned: "ReplicaOrphaned",
  failed: "ReplicaFailed",
};

/** Tenants cannot read a source in another namespace, so they are told where they can see it. */
function eventOf(ref: Ref, like: KubeObject | undefined, verdict: Verdict): Event[] {
  const { place, outcome, why = "", fix = "", tell } = verdict;
  const reason = REASONS[outcome];
  const object =
    tell ?? (outcome === "failed" && like ? { apiVersion: like.apiVersion, kind: like.kind, metadata: {} } : undefined);
  if (!reason || !object) return [];
  const source = `${shortName(ref)}${ref.namespace ? ` of namespace ${ref.namespace}` : ""}${ref.cluster === HUB ? " at the hub" : ""}`;
  const type = outcome === "orphaned" ? "Normal" : "Warning";
  return [{ about: place.ref, object, reason, type, message: `Replica of ${source}: ${why}. ${fix}`.trim() }];
}

/** A verdict once its change has been tried. */
function afterTrying(verdict: Verdict, changes: Change[]): Verdict {
  const { place, outcome, tell, change } = verdict;
  const { action, failure } = changes.find(({ desired }) => desired === change?.desired) ?? {};
  if (action === "hold") return verdict;
  if (!failure) return outcome === "held" && action ? { place, outcome: "in-sync" } : verdict;
  return {
    place,
    outcome: "failed",
    why: action === "delete" ? `could not be deleted: ${failure.message}` : failure.message,
    tell: outcome === "orphaned" ? tell : undefined,
    fix: "Remove that cause; Pratique tries again within 10 minutes.",
  };
}

/** A source's replicas in one cluster. Without an intent, it has no targets there. */
export function fanOutTo(walk: Walk, site: { name: string; cluster: string }, intent?: Intent): FanOut<PlacePlan> {
  const { ref, settings, key } = walk;
  const query = { cluster: site.cluster, resource: ref.resource, name: ref.name };
  const placeAt = (namespace?: string): Place => ({ site: site.name, ref: targetIn(query, namespace) });
  const barred = [...ownNamespaces(settings), ...(site.name === LOCAL ? [ref.namespace] : [])];
  const scope = ref.namespace === undefined ? undefined : intent;
  const isAsked = ({ metadata: { name = "", labels = {} } }: NonNullable<Target["home"]>): boolean =>
    scope !== undefined && !barred.includes(name) && includesNamespace(scope.asked, name, labels);
  const named = new Set(
    scope
      ? namesIn(scope.asked.namespaces).filter(
          (name) => includesNamespace(scope.granted, name) && !barred.includes(name),
        )
      : intent && site.name !== LOCAL
        ? [""]
        : [],
  );

  async function synced(place: Place, { home }: Target, view: View, now: Date, { original }: Intent): Promise<Verdict> {
    if (scope && !home) return { place, outcome: "waiting", why: "no such namespace yet" };
    if (home && isTerminating(home)) return { place, outcome: "waiting", why: "the namespace is terminating" };
    const read = await view.get(place.ref);
    if (read.is === "unknown") return { place, outcome: "failed", why: `cannot be read: ${read.why}` };
    await walk.nextSlice();
    const verdict = syncVerdict(walk, original, place, read.is === "found" ? read.value : undefined);
    if (!verdict.change || (await walk.isGrantCurrent(place, view))) return verdict;
    const why = "the grant at the hub has changed, or cannot be read";
    return { place, outcome: "waiting", why, wakeAt: now.getTime() + CONFIRM_AGAIN_MS };
  }

  async function orphaned(
    place: Place,
    { home, namesake }: Target,
    view: View,
    now: Date,
  ): Promise<Verdict | undefined> {
    // A namespace that has not been seen yet may well be a target, for all that is known of its labels.
    if (!namesake || claimsOf(namesake).keyId !== key.id || (scope && !home)) return undefined;
    if (walk.isAtStandstill && standsStill(walk, place, namesake)) return undefined;
    const read = await view.get(place.ref);
    return read.is === "found" ? orphanVerdict(walk, { view, now }, place, read.value) : undefined;
  }

  async function plan(target: Target, view: View, now: Date): Promise<PlacePlan | undefined> {
    const { namespace, home, namesake } = target;
    const place = placeAt(namespace);
    await walk.nextSlice();
    const isMatched = home !== undefined && isAsked(home);
    const isTarget = named.has(namespace) || (isMatched && !!scope && includesNamespace(scope.granted, nameOf(home)));
    const isUngranted = isMatched && !isTarget && !scope?.asked.namespaces.names.has(namespace);
    const isOwn = namesake !== undefined && isCopyOf(walk, place, namesake);
    if (!isTarget && !isUngranted && !isOwn) return undefined;
    const verdict =
      isTarget && intent
        ? await synced(place, target, view, now, intent)
        : isOwn
          ? await orphaned(place, target, view, now)
          : undefined;
    const release =
      isOwn && isTerminating(namesake) ? await releaseOf(walk, { view, now }, place, namesake) : undefined;
    function report(changes: Change[]): TargetReport {
      const tried = verdict && afterTrying(verdict, changes);
      const outcomes = { [tried?.outcome ?? LEFT]: tried?.why ?? "", ...(isUngranted && { [UNGRANTED]: "" }) };
      return { outcomes, events: tried && eventOf(ref, walk.namesake, tried) };
    }
    const desired = [verdict, release].flatMap((work) => work?.change?.desired ?? []);
    const wakeAt = Math.min(verdict?.wakeAt ?? Infinity, release?.wakeAt ?? Infinity);
    return { place, verdict, isUngranted, desired, wakeAt, report };
  }

  const { globs = [], selector } = scope?.asked.namespaces ?? {};
  return {
    query,
    inputs: [walk.inputs, intent !== undefined],
    named,
    readsNamespaces: scope !== undefined,
    matches: globs.length > 0 || selector ? isAsked : undefined,
    owns: (namesake) => isCopyOf(walk, placeAt(namesake.metadata.namespace), namesake),
    plan,
  };
}
