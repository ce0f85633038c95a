/** Spaces out writes: a few at once, and then one in each interval. */
export class RateLimiter {
  readonly #burst: number;
  readonly #intervalMs: number;
  /** When the allowance will be whole again. */
  #fullAt = 0;

  constructor(burst: number, intervalMs: number) {
    this.#burst = burst;
    this.#intervalMs = intervalMs;
  }

  /** How long until a write is allowed. At 0, the write is counted. */
  take(now: number): number {
    const wait = this.#fullAt - (this.#burst - 1) * this.#intervalMs - now;
    if (wait > 0) return wait;
    this.#fullAt = Math.max(this.#fullAt, now) + this.#intervalMs;
    return 0;
  }
}
