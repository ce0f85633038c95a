import type { Reads } from "../api/view.ts";
import { isTransient, isLostRace, isUsersError, type Failure } from "../api/write.ts";
import type { Requeue, Streak } from "./queue.ts";

/** A transient failure is reported only after this many passes or, unless it is a lost race, this long. */
const QUIET_RETRIES = 4;
const QUIET_MS = 1500;
/** What refused a write, such as a policy at the target, can be lifted without anything that is watched changing. */
export const REFUSED_RETRY_MS = 600_000;
const UNWATCHED_POLL_MS = 30_000;

/** When to run again after a pass whose writes had these failures, and whether what went wrong is too fresh to report. */
export function retryAfter(
  { view, streak }: { view: Reads; streak: Streak },
  failed: Failure[],
  plans: { wakeAt?: number }[],
): Required<Requeue> & { isProvisional: boolean } {
  const waits = plans.map(({ wakeAt = Infinity }) => wakeAt - Date.now());
  if (failed.some(isUsersError)) waits.push(REFUSED_RETRY_MS);
  if (view.unwatched) waits.push(UNWATCHED_POLL_MS);
  const isRecent = performance.now() - streak.since < QUIET_MS;
  const mayPass = isRecent ? view.failed || failed.some(isTransient) : failed.some(isLostRace);
  return {
    retry: view.failed || failed.some((failure) => !isUsersError(failure)),
    afterMs: Math.min(...waits),
    isProvisional: streak.failures < QUIET_RETRIES && mayPass,
  };
}
