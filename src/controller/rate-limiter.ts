const BURST = 5;
const INTERVAL_MS = 5000;

/** Spaces out one object's status writes: a few at once, then one every few seconds, however fast its state flaps. */
export class RateLimiter {
  /** When the allowance will be whole again. */
  #fullAt = 0;

  /** How long until a write is allowed. At 0, the write is counted. */
  take(now: number): number {
    const wait = this.#fullAt - (BURST - 1) * INTERVAL_MS - now;
    if (wait > 0) return wait;
    this.#fullAt = Math.max(this.#fullAt, now) + INTERVAL_MS;
    return 0;
  }
}
