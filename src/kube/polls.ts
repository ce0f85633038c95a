import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { sameJson } from "../api/json.ts";

/** Gives one answer after another until the signal is aborted. It must not throw. */
export type Poll<Request, Answer> = (request: Request, signal: AbortSignal) => AsyncIterable<Answer>;

/** Waits, and gives whether to go on. */
export const pause = (ms: number, signal: AbortSignal): Promise<boolean> =>
  sleep(ms, true, { signal, ref: false }).catch(() => false);

interface Running<Answer> {
  latest?: Answer;
  listeners: Set<() => void>;
  stop: AbortController;
}

/**
 * Polls what cannot be watched, each request for as long as someone listens. That is done outside any pass and any
 * limiter, so a server that does not answer holds up nothing.
 */
export class Polls<Request, Answer> {
  readonly #poll: Poll<Request, Answer>;
  readonly #running = new Map<string, Running<Answer>>();

  constructor(poll: Poll<Request, Answer>) {
    this.#poll = poll;
  }

  /** Gives the latest answer, if there is one, and calls `onChange` for each that differs. */
  subscribe(request: Request, onChange: () => void): { latest?: Answer; unsubscribe: () => void } {
    const key = hash("sha256", JSON.stringify(request));
    const running = this.#running.get(key) ?? { listeners: new Set(), stop: new AbortController() };
    if (!this.#running.has(key)) void this.#run(request, running);
    this.#running.set(key, running);
    running.listeners.add(onChange);
    const unsubscribe = (): void => {
      if (!running.listeners.delete(onChange) || running.listeners.size > 0) return;
      running.stop.abort();
      this.#running.delete(key);
    };
    return { latest: running.latest, unsubscribe };
  }

  stop(): void {
    for (const { stop } of this.#running.values()) stop.abort();
  }

  async #run(request: Request, running: Running<Answer>): Promise<void> {
    for await (const answer of this.#poll(request, running.stop.signal)) {
      const isNews = !sameJson(answer, running.latest);
      running.latest = answer;
      if (isNews) for (const listener of running.listeners) listener();
    }
  }
}
