import { timeSliced } from "../api/event-loop.ts";
import { sameJson } from "../api/json.ts";
import { nameOf, refKey, type Ref } from "../api/object.ts";
import { NAMESPACES } from "../api/resources.ts";
import { found, type Found, type Unknown } from "../api/view.ts";
import { namespaceFields, targetIn, targetsAmong, type FanOut, type Target } from "../framework/fan-out.ts";
import type { CachedView } from "../kube/cached-view.ts";
import type { Change, Store } from "../kube/store.ts";
import { reconcileTarget, Tally, type PassContext, type OwnedFanOut, type Progress } from "./reconcile-target.ts";
import type { TargetResult } from "./reconcile-target.ts";

/** While targets keep changing, their owner hears of it this often. */
const REPORT_EVERY_MS = 1000;

interface Stores {
  objects: Store;
  namespaces: Store | undefined;
}

/** One fan-out, for as long as its inputs and its cluster's watches stay the same. */
interface Round extends Stores {
  owned: OwnedFanOut;
  tally: Tally;
  /** The namespaces of the targets that have had no outcome yet. */
  pending: Set<string>;
  /** The last views of those targets that depend on more than the fan-out's own subscriptions cover. */
  views: Map<string, CachedView>;
}

interface TargetsListener {
  /** Queues a pass over a target. */
  due(target: Ref): void;
  /** Queues a pass over the owner, to report on its targets. */
  news(): void;
}

type TargetPass = PassContext & { view: CachedView };

const fanOutKey = ({ cluster, resource, name }: Omit<Ref, "namespace">): string => refKey({ cluster, resource, name });

function storesOf(
  view: CachedView,
  { query, readsNamespaces }: FanOut,
  on?: Record<keyof Stores, (change: Change) => void>,
): Found<Stores> | Unknown {
  const all = { cluster: query.cluster, resource: NAMESPACES };
  const namespaces = readsNamespaces ? view.storeFor(all, on?.namespaces) : found(undefined);
  const objects = view.storeFor(query, on?.objects);
  if (namespaces.is === "unknown") return namespaces;
  return objects.is === "unknown" ? objects : found({ objects: objects.value, namespaces: namespaces.value });
}

/**
 * The targets of one object's fan-outs, between passes. A pass over the object says what they should be, and each has
 * passes of its own. For a target that is in order nothing is kept but its outcome.
 */
export class Targets {
  readonly #listener: TargetsListener;
  #rounds = new Map<string, Round>();
  /** Counts the changes to what the owner's plan read. */
  #changes = 0;
  /** How many of them the fan-outs take account of, and how many the pass that is under way does. */
  #planned = 0;
  #planning = 0;
  /** Targets that came up after such a change. They wait for the new plan, which may withdraw a grant. */
  readonly #held = new Map<string, { target: Ref; changes: number }>();
  readonly #queued = new Set<string>();
  /** The targets whose pass is under way, and whether their object has changed meanwhile. */
  readonly #running = new Map<string, boolean>();
  #isUpdated = false;
  #hasNews = false;
  #reportedAt = -Infinity;

  constructor(listener: TargetsListener) {
    this.#listener = listener;
  }

  /** Whether changes to this object reach its target without a pass over the owner. */
  covers(ref: Ref): boolean {
    return this.#rounds.has(fanOutKey(ref));
  }

  /** Ends all rounds, unless a target has come up since the owner's pass looked. Another pass then follows it. */
  finish(): boolean {
    const hasOutcomes = [...this.#rounds.values()].some(({ tally }) => tally.outcomes.size > 0);
    const isIdle = !hasOutcomes && this.#queued.size + this.#held.size + this.#running.size === 0;
    if (isIdle) this.#replace(new Map());
    else this.#hasNews = true;
    return isIdle;
  }

  ownerChanged(): void {
    this.#changes++;
  }

  ownerPassBegan(): void {
    this.#planning = this.#changes;
    this.#isUpdated = false;
  }

  /** A pass that got no further than its plan has subscribed to nothing, so the next must start afresh. */
  ownerPassEnded(): void {
    if (!this.#isUpdated) this.#replace(new Map());
  }

  /** Takes the fan-outs of the pass over the owner that has this view, and says how they stand. */
  async update(view: CachedView, all: OwnedFanOut[]): Promise<Progress> {
    const outcomes: Progress["outcomes"] = new Map();
    const rounds = new Map<string, Round>();
    const fresh: Round[] = [];
    for (const owned of all) {
      const { fanOut } = owned;
      const stores = this.#subscribe(view, fanOut);
      if (stores.is === "unknown") {
        outcomes.set(fanOut, stores);
        continue;
      }
      const { objects, namespaces } = stores.value;
      let round = this.#rounds.get(fanOutKey(fanOut.query));
      const isWatched = round?.objects === objects && round.namespaces === namespaces;
      if (round && isWatched && sameJson(round.owned.fanOut.inputs, fanOut.inputs)) round.owned = owned;
      else
        fresh.push((round = { objects, namespaces, owned, tally: new Tally(), pending: new Set(), views: new Map() }));
      rounds.set(fanOutKey(fanOut.query), round);
      outcomes.set(fanOut, found(round.tally.outcomes));
    }
    this.#replace(rounds);
    this.#isUpdated = true;
    this.#planned = this.#planning;
    for (const [key, { target, changes }] of this.#held)
      if (changes <= this.#planned && this.#held.delete(key)) this.#queue(target);
    for (const round of fresh) await this.#start(round);
    this.#hasNews = false;
    this.#reportedAt = performance.now();
    return { outcomes, isPending: this.#isPending() };
  }

  /** Asks for a pass over one target. */
  wake(target: Ref): void {
    if (this.#planned === this.#changes) this.#queue(target);
    else this.#held.set(refKey(target), { target, changes: this.#changes });
  }

  /** Tells of a change to something that a target depends on. Its own pass's write calls for no other pass. */
  changed(target: Ref, object: Ref | undefined): void {
    const key = refKey(target);
    if (object && this.#running.has(key) && refKey(object) === key) this.#running.set(key, true);
    else this.wake(target);
  }

  /** One pass over one target, with a view that is this class's to release. A fault is `onFault`'s to describe. */
  async reconcile(pass: TargetPass, ref: Ref, onFault: (fault: unknown) => TargetResult): Promise<TargetResult> {
    const { view } = pass;
    const { namespace = "", name } = ref;
    const key = refKey(ref);
    // It may have been queued already when it was held, and is queued again with the new plan.
    const round = this.#held.has(key) ? undefined : this.#rounds.get(fanOutKey(ref));
    this.#queued.delete(key);
    this.#running.set(key, false);
    const result: TargetResult = round ? await this.#reconcileIn(round, pass, namespace).catch(onFault) : {};
    const hasChanged = this.#running.get(key);
    this.#running.delete(key);
    const isCurrent = round !== undefined && this.#rounds.get(fanOutKey(ref)) === round;
    const stored = round?.objects.peek(namespace, name);
    const isSettled =
      isCurrent && result.settledAt !== undefined && stored?.metadata.resourceVersion === result.settledAt;
    if (hasChanged && !isSettled) this.wake(ref);
    const covered = stored && round?.owned.fanOut.owns(stored) && view.holds(ref) ? 1 : 0;
    round?.views.get(namespace)?.release();
    round?.views.delete(namespace);
    if (isCurrent && (view.incomplete || view.dependencies > covered)) round.views.set(namespace, view);
    else view.release();
    const hasOutcome = isCurrent && !result.isProvisional;
    if (hasOutcome && round.tally.set(namespace, result.report)) this.#hasNews = true;
    this.#report(hasOutcome && round.pending.delete(namespace));
    return isCurrent ? result : {};
  }

  /** The owner hears at once when the last target has its first outcome, and of later changes in batches. */
  #report(isFirstOutcome: boolean): void {
    const isTime =
      this.#queued.size + this.#running.size === 0 || performance.now() - this.#reportedAt > REPORT_EVERY_MS;
    if (this.#isPending() || !(isFirstOutcome || (this.#hasNews && isTime))) return;
    this.#hasNews = false;
    this.#reportedAt = performance.now();
    this.#listener.news();
  }

  async #reconcileIn({ owned }: Round, pass: TargetPass, namespace: string): Promise<TargetResult> {
    const stores = storesOf(pass.view, owned.fanOut);
    // The owner hears of an outage that lasts, and this view of its end.
    if (stores.is === "unknown") return { isProvisional: true };
    const home = stores.value.namespaces?.peek(undefined, namespace);
    const namesake = stores.value.objects.peek(namespace, owned.fanOut.query.name);
    const target: Target = { namespace, home: home && namespaceFields(home), namesake };
    return reconcileTarget(pass, owned, target);
  }

  #subscribe(view: CachedView, fanOut: FanOut): Found<Stores> | Unknown {
    const { query, named } = fanOut;
    const stores = storesOf(view, fanOut, {
      objects: ({ before, after }) => {
        const own = [before, after].find((one) => one && fanOut.owns(one));
        const target = own && targetIn(query, own.metadata.namespace);
        if (target) this.changed(target, target);
      },
      namespaces: (change) => {
        const [before, after] = [change.before, change.after].map((one) => one && namespaceFields(one));
        const latest = after ?? before;
        if (!latest || sameJson(before, after) || stores.is === "unknown") return;
        const namespace = nameOf(latest);
        const stored = stores.value.objects.peek(namespace, query.name);
        const matches = [before, after].some((one) => one && fanOut.matches?.(one));
        if (matches || named.has(namespace) || (stored && fanOut.owns(stored))) this.wake(targetIn(query, namespace));
      },
    });
    return stores;
  }

  async #start({ owned: { fanOut }, objects, namespaces, pending }: Round): Promise<void> {
    const { query } = fanOut;
    const all = fanOut.matches && namespaces?.list({ resource: NAMESPACES });
    const nextSlice = timeSliced();
    const targets = await targetsAmong(fanOut, { namespaces: all ?? [], namesakes: objects.list(query) }, nextSlice);
    for (const namespace of targets) pending.add(namespace);
    for (const namespace of targets) this.#queue(targetIn(query, namespace));
  }

  #queue(target: Ref): void {
    this.#queued.add(refKey(target));
    this.#listener.due(target);
  }

  #isPending(): boolean {
    return [...this.#rounds.values()].some(({ pending }) => pending.size > 0);
  }

  #replace(rounds: Map<string, Round>): void {
    for (const [key, round] of this.#rounds) {
      if (rounds.get(key) === round) continue;
      for (const view of round.views.values()) view.release();
      round.views.clear();
    }
    this.#rounds = rounds;
  }
}
