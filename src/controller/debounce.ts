import { getOrInsert } from "../api/get-or-insert.ts";
import type { Debounce } from "../framework/plan.ts";
import { RateLimiter } from "./rate-limiter.ts";

/** What never stops changing is written all the same after this long, or after two quiet periods if those are longer. */
const LONGEST_MS = 30_000;
/** Of one group, this many are written at once, and then one in each interval. */
const [BURST, INTERVAL_MS] = [10, 200];

interface Waiter {
  value: string;
  since: number;
  changedAt: number;
  /** The group whose turn it waits for. */
  group?: Group;
  hasTurn?: boolean;
}

interface Group {
  limiter: RateLimiter;
  /** In order of arrival, each with the way to ask for its pass. */
  waiting: Map<Waiter, () => void>;
  timer?: NodeJS.Timeout;
}

/** Holds back the writes that have a `debounce`, one for each object. A new leader only waits once more. */
export class Debouncer {
  readonly #waiters = new Map<string, Waiter>();
  readonly #groups = new Map<string, Group>();

  /** How long an object's write must still wait. With `Infinity` it waits for its turn, and `wake` tells of that. */
  waitFor(key: string, debounce: Debounce | undefined, wake: () => void): number {
    if (!debounce) {
      this.#forget(key);
      return 0;
    }
    const { value, quietMs, group } = debounce;
    const now = performance.now();
    const waiter = getOrInsert(this.#waiters, key, () => ({ value, since: now, changedAt: now }));
    if (waiter.value !== value) Object.assign(waiter, { value, changedAt: now });
    const wait = Math.min(waiter.changedAt + quietMs, waiter.since + Math.max(LONGEST_MS, 2 * quietMs)) - now;
    if (wait > 0) return wait;
    if (!waiter.group) this.#join(group, waiter, wake);
    return waiter.hasTurn ? 0 : Infinity;
  }

  /** The write has been made, or is no longer due, so its turn goes to the next. */
  #forget(key: string): void {
    const waiter = this.#waiters.get(key);
    waiter?.group?.waiting.delete(waiter);
    this.#waiters.delete(key);
  }

  #join(name: string, waiter: Waiter, wake: () => void): void {
    const group = getOrInsert(this.#groups, name, () => ({
      limiter: new RateLimiter(BURST, INTERVAL_MS),
      waiting: new Map(),
    }));
    waiter.group = group;
    group.waiting.set(waiter, wake);
    this.#serve(name, group, waiter);
  }

  /** `asking` is in the middle of its pass, and needs no other. */
  #serve(name: string, group: Group, asking?: Waiter): void {
    clearTimeout(group.timer);
    for (const [waiter, wake] of group.waiting) {
      const wait = group.limiter.take(performance.now());
      if (wait > 0) {
        group.timer = setTimeout(() => this.#serve(name, group), wait).unref();
        return;
      }
      group.waiting.delete(waiter);
      waiter.hasTurn = true;
      if (waiter !== asking) wake();
    }
    group.timer = setTimeout(() => this.#groups.delete(name), BURST * INTERVAL_MS).unref();
  }
}
