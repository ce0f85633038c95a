import { timeSliced } from "../api/event-loop.ts";
import { getOrInsert } from "../api/get-or-insert.ts";
import { FIELD_MANAGER } from "../api/object.ts";
import { PREVIEW_TIMEOUT_S } from "../api/installed.ts";
import { previewOf } from "../framework/preview.ts";
import type { Access } from "../framework/finding.ts";
import { ConcurrencyLimiter } from "./concurrency.ts";
import { ALLOWED, withWarnings, type Response } from "./response.ts";
import { isStored, type Review } from "./review.ts";
import type { Reviewer } from "./reviewer.ts";

/** One may list all workloads of the cluster. */
const AT_ONCE = 2;

// Shares of the budget, from the review's arrival.
const WAIT_SHARE = 0.3;
const READ_SHARE = 0.65;
const ACCESS_SHARE = 0.85;

/** Tells the writer of a dry run what the write would lead to. It refuses nothing, and says nothing when it is busy. */
export function previewer({ suite, keys, cluster }: Reviewer): (review: Review) => Promise<Response> {
  const limiter = new ConcurrencyLimiter(AT_ONCE);
  return async (review) => {
    const began = performance.now();
    const by = (share: number): number => began + PREVIEW_TIMEOUT_S * 1000 * share;
    // `pratique plan` tries each replica's write, and works this out by itself.
    if (!review.dryRun || !isStored(review) || review.fieldManager === FIELD_MANAGER) return ALLOWED;
    if (!(await limiter.take(by(WAIT_SHARE)))) return ALLOWED;
    try {
      const { ref, object, old, user } = review;
      const answers = new Map<string, Promise<boolean>>();
      const writerMay = (access: Access): Promise<boolean> =>
        getOrInsert(answers, JSON.stringify(access), () =>
          cluster.isAllowed(user, access, by(ACCESS_SHARE)).catch(() => false),
        );
      const context = { view: cluster.view(by(READ_SHARE), { failsOpen: true }), key: keys.current, now: new Date() };
      const notes = await previewOf(suite, { ...context, ref, object, old, writerMay, nextSlice: timeSliced() });
      return withWarnings(ALLOWED, notes);
    } finally {
      limiter.release();
    }
  };
}
