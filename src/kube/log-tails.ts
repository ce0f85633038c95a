import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../api/text.ts";
import type { ContainerRef, LogLimits, LogTail } from "../api/view.ts";
import type { Client } from "./client.ts";
import { readTail } from "./pod-log.ts";

const POLL_MS = 10_000;

interface Polled {
  tail?: LogTail;
  listeners: Set<() => void>;
  stop: AbortController;
}

type OnFailure = (ref: ContainerRef, why: string) => void;

/**
 * Polls the ends of containers' logs, each for as long as someone listens. That is done outside any pass and any
 * limiter, so a kubelet that does not answer holds up nothing.
 */
export class LogTails {
  readonly #client: Client;
  readonly #onFailure: OnFailure;
  readonly #polled = new Map<string, Polled>();
  #isStopped = false;

  /** `onFailure` is told of the first failure in a row. */
  constructor(client: Client, onFailure: OnFailure) {
    this.#client = client;
    this.#onFailure = onFailure;
  }

  /** Gives what was last read, if anything, and calls `onChange` when that changes. */
  subscribe(ref: ContainerRef, limits: LogLimits, onChange: () => void): { tail?: LogTail; unsubscribe: () => void } {
    const key = JSON.stringify([ref, limits]);
    const polled = this.#polled.get(key) ?? { listeners: new Set(), stop: new AbortController() };
    if (!this.#polled.has(key) && !this.#isStopped) void this.#poll(ref, limits, polled);
    this.#polled.set(key, polled);
    const listener = (): void => onChange();
    polled.listeners.add(listener);
    const unsubscribe = (): void => {
      if (!polled.listeners.delete(listener) || polled.listeners.size > 0) return;
      polled.stop.abort();
      this.#polled.delete(key);
    };
    return { tail: polled.tail, unsubscribe };
  }

  stop(): void {
    this.#isStopped = true;
    for (const { stop } of this.#polled.values()) stop.abort();
    this.#client.close();
  }

  async #poll(ref: ContainerRef, limits: LogLimits, polled: Polled): Promise<void> {
    const { signal } = polled.stop;
    let isFailing = false;
    do {
      try {
        const tail = await readTail(this.#client, ref, limits, signal);
        const isNews = tail.text !== (polled.tail?.text ?? "");
        [polled.tail, isFailing] = [tail, false];
        if (isNews) for (const listener of polled.listeners) listener();
      } catch (error) {
        if (!isFailing && !signal.aborted) this.#onFailure(ref, messageOf(error));
        isFailing = true;
      }
    } while (await sleep(POLL_MS, true, { signal, ref: false }).catch(() => false));
  }
}
