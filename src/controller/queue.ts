/** When a job wants to run again: after a failure, with growing delays; or after a set time. */
export interface Again {
  retry?: boolean;
  afterMs?: number;
}

interface QueueOptions<T> {
  keyOf(item: T): string;
  /** `failures` counts the runs in a row that asked to be retried. A job must not throw. */
  job(item: T, failures: number): Promise<Again>;
  workers: number;
}

const FIRST_RETRY_MS = 100;
const LAST_RETRY_MS = 30_000;
/** `setTimeout` fires at once past 24 days. Running early does no harm. */
const LONGEST_WAIT_MS = 86_400_000;

export const backoffMs = (failures: number): number => Math.min(FIRST_RETRY_MS * 2 ** failures, LAST_RETRY_MS);

/** Runs a job for each key in order of arrival. Duplicates merge, and one key never runs twice at once. */
export class Queue<T> {
  readonly #options: QueueOptions<T>;
  readonly #waiting = new Map<string, T>();
  readonly #running = new Map<string, Promise<void>>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #failures = new Map<string, number>();
  #isDue = false;
  #stopped = false;

  constructor(options: QueueOptions<T>) {
    this.#options = options;
  }

  get depth(): number {
    return this.#waiting.size;
  }

  add(item: T): void {
    if (this.#stopped) return;
    this.#waiting.set(this.#options.keyOf(item), item);
    this.#schedule();
  }

  /** Starts nothing more, and waits for what is running. */
  async stop(): Promise<void> {
    this.#stopped = true;
    this.#waiting.clear();
    for (const timer of this.#timers.values()) clearTimeout(timer);
    await Promise.all(this.#running.values());
  }

  /** Jobs start from the event loop, so that a long run of them which the cache can answer does not starve admission. */
  #schedule(): void {
    if (this.#isDue) return;
    this.#isDue = true;
    setImmediate(() => {
      this.#isDue = false;
      for (const [key, item] of this.#waiting) {
        if (this.#running.size >= this.#options.workers) break;
        if (this.#running.has(key)) continue;
        this.#waiting.delete(key);
        this.#running.set(key, this.#run(key, item));
      }
    });
  }

  async #run(key: string, item: T): Promise<void> {
    clearTimeout(this.#timers.get(key));
    this.#timers.delete(key);
    const failures = this.#failures.get(key) ?? 0;
    const { retry, afterMs = Infinity } = await this.#options.job(item, failures);
    if (retry) this.#failures.set(key, failures + 1);
    else this.#failures.delete(key);
    const wait = Math.min(afterMs, retry ? backoffMs(failures) * (1 + Math.random() / 4) : Infinity);
    if (wait !== Infinity && !this.#stopped) {
      const timer = setTimeout(() => this.add(item), Math.min(Math.max(wait, 0), LONGEST_WAIT_MS));
      this.#timers.set(key, timer);
    }
    this.#running.delete(key);
    this.#schedule();
  }
}
