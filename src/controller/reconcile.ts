import { timeSliced } from "../api/event-loop.ts";
import type { InstallationKey } from "../api/installation-key.ts";
import { isLocal, isTerminating, LOCAL, type Ref, type KubeObject } from "../api/object.ts";
import { anError, fold, storedHealth, type Health } from "../api/health.ts";
import type { Reads, View } from "../api/view.ts";
import { isHiccup, isLostRace, isUsersError, type Failure, type Send } from "../api/write.ts";
import { changesOf, reportOf, type Planned } from "../apply/changes.ts";
import { execute } from "../apply/execute.ts";
import { findingsIn } from "../framework/check.ts";
import type { Input } from "../framework/feature.ts";
import { lineOf, only } from "../framework/finding.ts";
import { mutate } from "../framework/mutate.ts";
import type { Event, Report, Sample } from "../framework/plan.ts";
import type { Suite } from "../framework/suite.ts";
import { isTrouble, REASONS } from "./conditions.ts";
import { disown, withStatus, writeOf } from "./own-writes.ts";
import { RateLimiter } from "./rate-limiter.ts";
import type { Again } from "./queue.ts";
import { isSubject } from "./subjects.ts";

/** What is remembered of an object between passes. Losing it costs nothing but a little politeness. */
export interface Memory {
  limiter?: RateLimiter;
  /** The version that the last status write made. */
  reportedAt?: string;
  /** When the first of the passes in a row that have failed began. */
  failingSince?: number;
  samples?: Sample[];
}

export interface Pass {
  suite: Suite;
  key: InstallationKey;
  view: View & Reads;
  send: Send;
  notify(event: Event, occasion?: string): void;
  count(sample: Sample): void;
  memory: Memory;
  /** How many passes in a row have failed. */
  failures: number;
}

/** With `forget`, nothing but a change to the object itself can call for another pass, so none of it is kept. */
export type Result = Again & { forget?: boolean };

/** A hiccup is reported only once it has outlasted this many passes or, unless it is a lost race, this long. */
const QUIET_RETRIES = 4;
const QUIET_MS = 1500;
/** What refused a write, such as a policy at the target, can be lifted without anything that is watched changing. */
const REFUSED_RETRY_MS = 600_000;
const UNWATCHED_POLL_MS = 30_000;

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
async function publish(pass: Pass, ref: Ref, object: KubeObject, reports: Report[]): Promise<Again> {
  const { memory } = pass;
  const condition = fold(reports.flatMap((report) => report.conditions ?? []));
  const fields = Object.assign({}, ...reports.map((report) => report.status)) as object;
  const write = writeOf(ref, object, withStatus(ref, object, condition, fields, new Date()));
  if (!write) return {};
  // Whoever has just written the object is waiting for an answer, so only changes from elsewhere are paced.
  if (memory.reportedAt === object.metadata.resourceVersion) {
    const afterMs = (memory.limiter ??= new RateLimiter()).take(performance.now());
    if (afterMs > 0) return { afterMs };
  }
  const { stored, failure } = await pass.send(write);
  if (failure) {
    const message = `Pratique could not write this object's state: ${failure.message}. Let its account through.`;
    if (!isHiccup(failure)) pass.notify({ about: ref, object, type: "Warning", reason: "StateRefused", message });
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

/** One pass over one object: complete it, plan, write, report. It starts from what is stored, and nothing else. */
export async function reconcile(pass: Pass, ref: Ref): Promise<Result> {
  const { suite, view, key, memory } = pass;
  if (pass.failures === 0) memory.failingSince = performance.now();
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
  for (const feature of suite.admitting(ref.resource)) {
    await nextSlice();
    const planned = await changesOf(feature, { ...context, object }, options);
    if (planned) plans.push(planned);
  }
  if (view.unsettled.has(ref.cluster ?? LOCAL) || view.unsettled.has(LOCAL)) return {};
  await Promise.all(plans.map(async (one) => (one.changes = await execute(pass.send, key, one.changes))));
  for (const { changes } of plans) for (const { failure } of changes) if (failure) failed.push(failure);
  await nextSlice();
  const reports: Report[] = [{ conditions: own }, ...plans.map(reportOf)];
  for (const sample of reports.flatMap((report) => report.counts ?? [])) pass.count(sample);

  const waits = plans.map(({ plan: { wakeAt = Infinity } }) => wakeAt - Date.now());
  if (failed.some(isUsersError)) waits.push(REFUSED_RETRY_MS);
  if (view.unwatched) waits.push(UNWATCHED_POLL_MS);
  let retry = view.failed || failed.some((failure) => !isUsersError(failure));

  const isRecent = performance.now() - (memory.failingSince ?? 0) < QUIET_MS;
  const mayPass = isRecent ? view.failed || failed.some(isHiccup) : failed.some(isLostRace);
  const isBlip = reports.some((report) => report.provisional) || (pass.failures < QUIET_RETRIES && mayPass);
  if (!isBlip) {
    memory.samples = reports.flatMap((report) => report.samples ?? []);
    if (object && isLocal(ref)) {
      await nextSlice();
      const again = await publish(pass, ref, object, reports);
      retry ||= again.retry ?? false;
      waits.push(again.afterMs ?? Infinity);
    }
    for (const event of reports.flatMap((report) => report.events ?? [])) {
      await nextSlice();
      pass.notify(event);
    }
  }
  const afterMs = Math.min(...waits);
  const forget = plans.length === 0 && own.length === 0 && !view.incomplete && !retry && afterMs === Infinity;
  return forget ? { forget } : { retry, afterMs };
}

/** Says on the object that a pass could not be finished, so that it does not stall in silence. */
export async function reportFault(pass: Pass, ref: Ref, message: string): Promise<void> {
  const read = await pass.view.get(ref);
  if (read.is === "found" && isLocal(ref) && isSubject(pass.suite, ref.resource, read.value))
    await publish(pass, ref, read.value, [{ conditions: [anError(message)] }]);
}
