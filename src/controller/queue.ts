import { setImmediate } from "node:timers/promises";
import { backoffMs, jitter } from "../kube/backoff.ts";
import { FairLimiter, type Flow, type Limits } from "../kube/fair-limiter.ts";

/** When a job wants to run again: after a failure, with growing delays; or after a set time. */
export interface Requeue {
  retry?: boolean;
  afterMs?: number;
}

/** The runs in a row that asked to be retried. */
export interface Streak {
  failures: number;
  /** When the first of them began, or else the present run, on `performance.now()`. */
  since: number;
}

interface QueueOptions<T> {
  keyOf(item: T): string;
  flowOf(item: T): Flow;
  /** It must not throw. */
  job(item: T, streak: Streak): Promise<Requeue>;
  workers: Limits;
}

/** `setTimeout` fires at once past 24 days. Running early does no harm. */
const LONGEST_WAIT_MS = 86_400_000;

/** Runs a job for each key, with flows taking turns. Duplicates merge, and one key never runs twice at once. */
export class Queue<T> {
  readonly #options: QueueOptions<T>;
  readonly #workers: FairLimiter;
  readonly #waiting = new Set<string>();
  readonly #running = new Map<string, Promise<void>>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #streaks = new Map<string, Streak>();
  #stopped = false;

  constructor(options: QueueOptions<T>) {
    this.#options = options;
    this.#workers = new FairLimiter(options.workers);
  }

  get depth(): number {
    return this.#waiting.size;
  }

  add(item: T): void {
    const key = this.#options.keyOf(item);
    if (this.#stopped || this.#waiting.has(key)) return;
    this.#waiting.add(key);
    if (!this.#running.has(key)) this.#schedule(key, item);
  }

  /** Starts nothing more, and waits for what is running. */
  async stop(): Promise<void> {
    this.#stopped = true;
    this.#waiting.clear();
    for (const timer of this.#timers.values()) clearTimeout(timer);
    await Promise.all(this.#running.values());
  }

  #schedule(key: string, item: T): void {
    this.#workers.add(this.#options.flowOf(item), async () => {
      // Jobs start from the event loop, so that a long run of them which the cache can answer does not starve admission.
      await setImmediate();
      if (!this.#waiting.delete(key)) return;
      const running = this.#run(key, item);
      this.#running.set(key, running);
      await running;
      this.#running.delete(key);
      if (this.#waiting.has(key)) this.#schedule(key, item);
    });
  }

  async #run(key: string, item: T): Promise<void> {
    clearTimeout(this.#timers.get(key));
    this.#timers.delete(key);
    const { failures, since } = this.#streaks.get(key) ?? { failures: 0, since: performance.now() };
    // A job that adds its own key at once must find it running.
    await Promise.resolve();
    const { retry, afterMs = Infinity } = await this.#options.job(item, { failures, since });
    if (retry) this.#streaks.set(key, { failures: failures + 1, since });
    else this.#streaks.delete(key);
    const wait = Math.min(afterMs, retry ? jitter(backoffMs(failures)) : Infinity);
    if (wait !== Infinity && !this.#stopped) {
      const timer = setTimeout(() => this.add(item), Math.min(Math.max(wait, 0), LONGEST_WAIT_MS));
      this.#timers.set(key, timer);
    }
  }
}
