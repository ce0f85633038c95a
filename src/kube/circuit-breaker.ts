import { scopeKey, type Ref } from "../api/object.ts";
import { ApiError } from "./transport.ts";

/**
 * Remembers where writes fail slowly, as they do behind a webhook that hangs. Only one write at a time then goes
 * there, and the rest fail at once, so that one namespace cannot keep every worker waiting.
 */
export class CircuitBreaker {
  readonly #isProbing = new Map<string, boolean>();

  async send<T>(ref: Ref, slowMs: number, write: () => Promise<T>): Promise<T> {
    const place = scopeKey(ref);
    const isProbing = this.#isProbing.get(place);
    if (isProbing) throw new ApiError(503, "writes there are slow to fail; look for an admission webhook that hangs");
    if (isProbing === false) this.#isProbing.set(place, true);
    const began = performance.now();
    let isSlow = false;
    try {
      return await write();
    } catch (error) {
      isSlow = performance.now() - began > slowMs;
      throw error;
    } finally {
      if (isSlow) this.#isProbing.set(place, false);
      else this.#isProbing.delete(place);
    }
  }
}
