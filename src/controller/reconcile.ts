import { timeSliced } from "../api/event-loop.ts";
import { isLocal, isTerminating, LOCAL, type Ref, type KubeObject } from "../api/object.ts";
import { anError, fold, storedHealth, type Health } from "../api/health.ts";
import { isTransient, isUsersError, type Failure } from "../api/write.ts";
import { changesOf, reportOf, type Planned } from "../apply/changes.ts";
import { isWrite } from "../apply/diff.ts";
import { execute } from "../apply/execute.ts";
import { findingsIn } from "../framework/check.ts";
import type { Input } from "../framework/feature.ts";
import { lineOf, only } from "../framework/finding.ts";
import { mutate } from "../framework/mutate.ts";
import type { Debounce, Report, Sample } from "../framework/plan.ts";
import type { Suite } from "../framework/suite.ts";
import { isTrouble, REASONS } from "./conditions.ts";
import { disown, withStatus, writeOf } from "./own-writes.ts";
import { RateLimiter } from "./rate-limiter.ts";
import type { Requeue } from "./queue.ts";
import { reconcileTargets, type PassContext, type OwnedFanOut, type Progress } from "./reconcile-target.ts";
import { REFUSED_RETRY_MS, retryAfter } from "./retries.ts";
import { isSubject } from "./subjects.ts";

/** What is remembered of an object between passes. Losing it costs nothing but a little politeness. */
export interface Memory {
  limiter?: RateLimiter;
  /** The generation that the limiter counts for. */
  generation?: number;
  /** The version that the last status write made. */
  reportedAt?: string;
  samples?: Sample[];
}

export interface Pass extends PassContext {
  suite: Suite;
  count(sample: Sample): void;
  memory: Memory;
  isPreview?: boolean;
  /** Takes over the targets of the object's fan-outs. Without it, they are reconciled within the pass. */
  fanOut?: (all: OwnedFanOut[]) => Promise<Progress>;
  /** How long a write must still wait. It is told when none is due. Without it, nothing waits. */
  waitFor?: (debounce: Debounce | undefined) => number;
}

/** An object's status is written this many times at once, and then once in each interval, however fast it flaps. */
const [STATUS_BURST, STATUS_INTERVAL_MS] = [5, 5000];

/** With `forget`, nothing but a change to the object itself can call for another pass, so none of it is kept. */
export type Result = Requeue & { forget?: boolean };

/** Stores what admission would add if the object were written now. Gives the failure, or "written". */
async function complete(pass: Pass, input: Input): Promise<Failure | "written" | undefined> {
  const { ref, object } = input;
  const mutated = await mutate(pass.suite, input);
  await input.nextSlice?.();
  const write = writeOf(ref, object, mutated) ?? (pass.suite.isManaged(object) ? undefined : disown(ref, object));
  if (!write || pass.view.unsettled.has(LOCAL)) return undefined;
  const outcome = await pass.send(write);
  if (outcome.failure) return outcome.failure;
  // Another webhook may undo the write, and then there is nothing new to plan from.
  return outcome.stored?.metadata.resourceVersion === object.metadata.resourceVersion ? undefined : "written";
}

/** The one status write of a pass, and the Events that go with it. */
async function publish(pass: Pass, ref: Ref, object: KubeObject, reports: Report[]): Promise<Requeue> {
  const { memory } = pass;
  const condition = fold(reports.flatMap((report) => report.conditions ?? []));
  const fields = Object.assign({}, ...reports.map((report) => report.status)) as object;
  const write = writeOf(ref, object, withStatus(ref, object, condition, fields, new Date()));
  if (!write) return {};
  // Whoever has just written the object is waiting for an answer, so only changes from elsewhere are paced.
  if (memory.generation !== object.metadata.generation) memory.limiter = undefined;
  memory.generation = object.metadata.generation;
  if (memory.reportedAt === object.metadata.resourceVersion && !reports.some(({ isUrgent }) => isUrgent)) {
    const afterMs = (memory.limiter ??= new RateLimiter(STATUS_BURST, STATUS_INTERVAL_MS)).take(performance.now());
    if (afterMs > 0) return { afterMs };
  }
  const { stored, failure } = await pass.send(write);
  if (failure) {
    const message = `Pratique could not write this object's state: ${failure.message}. Let its account through.`;
    if (!isTransient(failure)) pass.notify({ about: ref, object, type: "Warning", reason: "StateRefused", message });
    return isUsersError(failure) ? { afterMs: REFUSED_RETRY_MS } : { retry: true };
  }
  memory.reportedAt = stored?.metadata.resourceVersion;
  if (!condition) return {};

  const { state, message } = condition;
  const before = storedHealth(ref.resource, object);
  if (state !== before.state || (isTrouble(state) && message !== before.message)) {
    const type = isTrouble(state) ? "Warning" : "Normal";
    pass.notify({ about: ref, object, type, reason: REASONS[state], message }, memory.reportedAt);
  }
  return {};
}

/** Makes the changes, and gives their Events. The result is how soon one that is debounced needs another pass. */
async function carryOut(pass: Pass, plans: Planned[]): Promise<number> {
  const due = plans.flatMap(({ changes }) => changes).find((change) => change.desired.debounce && isWrite(change));
  const waitMs = pass.waitFor?.(due?.desired.debounce) ?? 0;
  if (due && waitMs > 0) due.action = "wait";
  await Promise.all(plans.map(async (one) => (one.changes = await execute(pass.send, pass.key, one.changes))));
  for (const { desired, stored } of plans.flatMap(({ changes }) => changes)) {
    if (stored && desired.debounce) pass.waitFor?.(undefined);
    if (stored && desired.event)
      pass.notify({ ...desired.event, about: desired.ref, object: stored }, stored.metadata.resourceVersion);
  }
  return waitMs > 0 ? waitMs : Infinity;
}

/** One pass over one object: complete it, plan, write, report. It starts from what is stored, and nothing else. */
export async function reconcile(pass: Pass, ref: Ref): Promise<Result> {
  const { suite, view, key, memory } = pass;
  // Even if it is gone, so that what it has elsewhere stays as it is.
  if (suite.excludes(ref)) return { forget: true };
  const read = await view.get(ref);
  if (read.is === "unknown") return { retry: view.failed };
  const object = read.is === "found" ? read.value : undefined;
  const nextSlice = timeSliced();
  const context = { ref, view, key, now: new Date(), nextSlice };
  const isOurs = object !== undefined && isLocal(ref) && isSubject(suite, ref.resource, object);

  const own: Health[] = [];
  const failed: Failure[] = [];
  if (isOurs && !isTerminating(object)) {
    const input = { ...context, object, old: object };
    const completion = await complete(pass, input);
    if (completion === "written") return {};
    if (completion) failed.push(completion);
    if (completion) own.push(anError(`the API server refused an update: ${completion.message}`));
    const findings = await findingsIn(suite, input);
    own.push(...only("error", findings).map((finding) => anError(lineOf(finding))));
  }

  // What an invalid object seems no longer to ask for is not pruned.
  const options = { prunes: own.length === 0, isChecked: suite.admits(ref) };
  const plans: Planned[] = [];
  const fanOuts: OwnedFanOut[] = [];
  for (const feature of suite.admitting(ref.resource)) {
    await nextSlice();
    const planned = await changesOf(feature, { ...context, object, isPreview: pass.isPreview }, options);
    if (planned) plans.push(planned);
    for (const fanOut of planned?.plan.fanOuts ?? []) fanOuts.push({ feature, owner: ref, fanOut });
  }
  if (view.unsettled.has(ref.cluster ?? LOCAL) || view.unsettled.has(LOCAL)) return {};
  const waitMs = await carryOut(pass, plans);
  for (const { changes } of plans) for (const { failure } of changes) if (failure) failed.push(failure);
  const { outcomes, isPending } = await (pass.fanOut?.(fanOuts) ?? reconcileTargets(pass, fanOuts));
  await nextSlice();
  const reports: Report[] = [{ conditions: own }, ...plans.map((planned) => reportOf(planned, outcomes))];
  for (const sample of reports.flatMap((report) => report.counts ?? [])) pass.count(sample);

  const { isProvisional, ...requeue } = retryAfter(
    pass,
    failed,
    plans.map(({ plan }) => plan),
  );
  requeue.afterMs = Math.min(requeue.afterMs, waitMs);
  if (!isProvisional && !isPending && !reports.some((report) => report.provisional)) {
    memory.samples = reports.flatMap((report) => report.samples ?? []);
    if (object && isLocal(ref)) {
      await nextSlice();
      const published = await publish(pass, ref, object, reports);
      requeue.retry ||= published.retry ?? false;
      requeue.afterMs = Math.min(requeue.afterMs, published.afterMs ?? Infinity);
    }
    for (const event of reports.flatMap((report) => report.events ?? [])) {
      await nextSlice();
      pass.notify(event);
    }
  }
  const hasTargets = isPending || [...outcomes.values()].some((one) => one.is === "unknown" || one.value.size > 0);
  const isInUse =
    hasTargets || plans.some(({ plan }) => !plan.fanOuts) || reports.some((one) => one.conditions?.length);
  return isInUse || view.incomplete || requeue.retry || requeue.afterMs !== Infinity ? requeue : { forget: true };
}

/** Says on the object that a pass could not be finished, so that it does not stall in silence. */
export async function reportFault(pass: Pass, ref: Ref, message: string): Promise<void> {
  const read = await pass.view.get(ref);
  if (read.is === "found" && isLocal(ref) && isSubject(pass.suite, ref.resource, read.value))
    await publish(pass, ref, read.value, [{ conditions: [anError(message)] }]);
}
