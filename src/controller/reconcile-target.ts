import type { InstallationKey } from "../api/installation-key.ts";
import type { Ref } from "../api/object.ts";
import { found, type Found, type Reads, type Unknown, type View } from "../api/view.ts";
import type { Send } from "../api/write.ts";
import { changesTo } from "../apply/changes.ts";
import { execute } from "../apply/execute.ts";
import { listTargets, type FanOut, type Outcomes, type Target, type TargetReport } from "../framework/fan-out.ts";
import { FeatureFault } from "../framework/fault.ts";
import type { Feature } from "../framework/feature.ts";
import type { Event } from "../framework/plan.ts";
import type { Requeue, Streak } from "./queue.ts";
import { retryAfter } from "./retries.ts";

/** What a pass needs, over an object or over one target. */
export interface PassContext {
  key: InstallationKey;
  view: View & Reads;
  send: Send;
  notify(event: Event, occasion?: string): void;
  streak: Streak;
}

/** A fan-out, and whose it is. */
export interface OwnedFanOut {
  feature: Feature;
  owner: Ref;
  fanOut: FanOut;
}

/** How the fan-outs of one object stand. */
export interface Progress {
  outcomes: Map<FanOut, Found<Outcomes> | Unknown>;
  /** Some target has yet to have its first outcome. Another pass over the owner follows once all have. */
  isPending: boolean;
}

/** With `isProvisional`, the target's last outcome stands until the next pass. Otherwise no report means that it is none. */
export interface TargetResult extends Requeue {
  report?: TargetReport;
  isProvisional?: boolean;
  /** The version that the pass stored, if it wrote the whole object as desired, so that there is nothing more to do. */
  settledAt?: string;
}

/** One pass over one target: plan, write, and say how it stands. */
export async function reconcileTarget(pass: PassContext, owned: OwnedFanOut, target: Target): Promise<TargetResult> {
  const { view } = pass;
  const { feature, owner, fanOut } = owned;
  const plan = await fanOut.plan(target, view, new Date()).catch((cause: unknown) => {
    throw new FeatureFault(feature, cause);
  });
  if (view.unsettled.size > 0) return { isProvisional: true };
  const changes = await execute(pass.send, pass.key, changesTo(feature, owner, plan?.desired ?? []));
  const failed = changes.flatMap(({ failure }) => failure ?? []);
  const requeue = retryAfter(pass, failed, plan ? [plan] : []);
  if (requeue.isProvisional) return requeue;
  const report = plan?.report(changes);
  for (const event of report?.events ?? []) pass.notify(event);
  const [only, ...others] = changes;
  const isSettled = only && others.length === 0 && !only.desired.isEdit && !only.desired.hold;
  return { ...requeue, report, settledAt: isSettled ? only.stored?.metadata.resourceVersion : undefined };
}

/** The outcomes of one fan-out, as they come in. */
export class Tally {
  readonly outcomes = new Map<string, Map<string, string>>();

  /** Whether that is news. */
  set(namespace: string, report: TargetReport | undefined): boolean {
    const { outcomes = {} } = report ?? {};
    let isNews = false;
    for (const [outcome, targets] of this.outcomes) {
      if (!Object.hasOwn(outcomes, outcome) && targets.delete(namespace)) isNews = true;
      if (targets.size === 0) this.outcomes.delete(outcome);
    }
    for (const [outcome, why] of Object.entries(outcomes)) {
      const targets = this.outcomes.get(outcome) ?? new Map<string, string>();
      isNews ||= targets.get(namespace) !== why;
      this.outcomes.set(outcome, targets.set(namespace, why));
    }
    return isNews;
  }
}

/** Reconciles every target within the pass over their owner, for a driver that keeps nothing between passes. */
export async function reconcileTargets(pass: PassContext, all: OwnedFanOut[]): Promise<Progress> {
  const each = all.map(async (owned): Promise<[FanOut, Found<Outcomes> | Unknown]> => {
    const targets = await listTargets(owned.fanOut, pass.view);
    if (targets.is === "unknown") return [owned.fanOut, targets];
    const tally = new Tally();
    await Promise.all(
      targets.value.map(async (one) => tally.set(one.namespace, (await reconcileTarget(pass, owned, one)).report)),
    );
    return [owned.fanOut, found(tally.outcomes)];
  });
  return { outcomes: new Map(await Promise.all(each)), isPending: false };
}
