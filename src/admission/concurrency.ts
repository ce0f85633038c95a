import type { PartialObjectMetadata, Ref, KubeObject } from "../api/object.ts";
import { unknown, type Found, type AccessReview, type Query, type Read, type Unknown, type View } from "../api/view.ts";

const AT_ONCE = 16;

/**
 * Lets a few reviews at a time ask the API server, in order of arrival. If a whole burst asked at once, every review
 * would be slow, and all would run out of time together.
 */
export class ConcurrencyLimiter {
  #free: number;
  readonly #waiting = new Set<() => void>();

  constructor(atOnce = AT_ONCE) {
    this.#free = atOnce;
  }

  /** Whether a turn came by the deadline, which is on `performance.now()`. One that came must be passed on. */
  take(deadline: number): Promise<boolean> {
    if (this.#free > 0) return Promise.resolve(this.#free-- > 0);
    return new Promise((resolve) => {
      const settle = (hasCome = true): void => {
        clearTimeout(timer);
        this.#waiting.delete(settle);
        resolve(hasCome);
      };
      const timer = setTimeout(settle, Math.max(deadline - performance.now(), 0), false);
      this.#waiting.add(settle);
    });
  }

  release(): void {
    const [next] = this.#waiting;
    if (next) next();
    else this.#free++;
  }
}

export const TOO_BUSY = unknown("Pratique has too many writes to check at once");

const GONE = Promise.resolve(undefined);

/** One review's view. It waits for a turn at its first look-up, so a review that needs none never waits. */
export class LimitedView implements View {
  /** Whether no turn came in time, so that every look-up was unknown. */
  isLate = false;
  readonly #limiter: ConcurrencyLimiter;
  readonly #deadline: number;
  readonly #open: () => View;
  #view: Promise<View | undefined> | undefined;

  constructor(limiter: ConcurrencyLimiter, deadline: number, open: () => View) {
    this.#limiter = limiter;
    this.#deadline = deadline;
    this.#open = open;
  }

  async get(ref: Ref): Promise<Read<KubeObject>> {
    return (await this.#enter())?.get(ref) ?? TOO_BUSY;
  }

  async list(query: Query): Promise<Found<PartialObjectMetadata[]> | Unknown> {
    return (await this.#enter())?.list(query) ?? TOO_BUSY;
  }

  readonly allows = async (review: AccessReview): Promise<Found<boolean> | Unknown> =>
    (await this.#enter())?.allows?.(review) ?? TOO_BUSY;

  /** Ends the turn. A look-up that a failed review left running takes no new one. */
  leave(): void {
    void this.#view?.then((view) => view && this.#limiter.release());
    this.#view = GONE;
  }

  #enter(): Promise<View | undefined> {
    return (this.#view ??= this.#limiter.take(this.#deadline).then((hasCome) => {
      this.isLate = !hasCome;
      return hasCome ? this.#open() : undefined;
    }));
  }
}
