import { setTimeout as sleep } from "node:timers/promises";
import type { PartialObjectMetadata } from "../api/object.ts";
import { messageOf } from "../api/text.ts";
import type { Query } from "../api/view.ts";
import { backoffMs, jitter } from "./backoff.ts";
import type { Client } from "./client.ts";
import { ApiError, hasCode } from "./transport.ts";

interface WatchListener {
  /** A complete list follows, and whatever it leaves out is gone once `listEnded` is called. The watch waits for that. */
  listBegan?(): void;
  listEnded?(signal: AbortSignal): void | Promise<void>;
  seen(partial: PartialObjectMetadata): void;
  gone?(partial: PartialObjectMetadata): void;
  /** The server is answering, so what has been seen is current. */
  heard?(): void;
  failed?(why: string): void;
}

/** One who only wants the news. */
export type Observer = Pick<WatchListener, "seen" | "gone"> & { listEnded(): void };

const LAST_RETRY_MS = 10_000;
/** A watch that ends sooner than this did not really work, and is retried with the same care as a failure. */
const HEALTHY_AFTER_MS = 1000;

/** Lists, then watches, then recovers from whatever goes wrong, until stopped. Nothing is missed on the way. */
export class Watch {
  readonly #client: Client;
  readonly #query: Query;
  readonly #listener: WatchListener;
  readonly #stopped = new AbortController();
  #attempt = new AbortController();
  #resourceVersion: string | undefined;

  constructor(client: Client, query: Query, listener: WatchListener) {
    this.#client = client;
    this.#query = query;
    this.#listener = listener;
    void this.#run();
  }

  /** Drops the connection and makes another, for when there is reason to think that it is dead. */
  reconnect(why: string): void {
    this.#attempt.abort(why);
  }

  stop(): void {
    this.#stopped.abort();
    this.#attempt.abort();
  }

  async #run(): Promise<void> {
    const stopped = this.#stopped.signal;
    let wasCutOff = false;
    for (let failures = 0; !stopped.aborted;) {
      const { signal } = (this.#attempt = new AbortController());
      const began = performance.now();
      let wait = 0;
      try {
        if (wasCutOff && (await this.#isAhead(signal))) this.#resourceVersion = undefined;
        wasCutOff = false;
        await this.#follow(this.#resourceVersion ?? (await this.#list(signal)), signal);
      } catch (error) {
        if (this.#stopped.signal.aborted) return;
        wasCutOff = true;
        // 410: history has been compacted. 504: the server says that it is behind us.
        if (hasCode(error, 410, 504)) this.#resourceVersion = undefined;
        this.#listener.failed?.(signal.aborted ? String(signal.reason) : messageOf(error));
        wait = error instanceof ApiError ? error.retryAfterMs : 0;
      }
      failures = performance.now() - began > HEALTHY_AFTER_MS ? 0 : failures + 1;
      if (failures > 0) wait = Math.max(wait, Math.min(backoffMs(failures - 1), LAST_RETRY_MS));
      await sleep(jitter(wait), undefined, { signal: stopped }).catch(() => undefined);
    }
  }

  /**
   * Whether the cluster has gone back in time, as when etcd is restored. A watch from further on would stay silent.
   * `resourceVersionMatch` cannot tell: it asks the API server's cache, which lags for as long as a kind is quiet.
   */
  async #isAhead(signal: AbortSignal): Promise<boolean> {
    if (this.#resourceVersion === undefined) return false;
    const versions = [this.#resourceVersion, await this.#client.version(this.#query, { signal })];
    // Only an extension API server may have versions that are not numbers, and listing again is always safe.
    const [ours, theirs] = versions.map((version) => (/^\d+$/.test(version) ? BigInt(version) : undefined));
    return ours === undefined || theirs === undefined || ours > theirs;
  }

  async #list(signal: AbortSignal): Promise<string> {
    this.#listener.listBegan?.();
    const listedAt = await this.#client.each(this.#query, (partial) => this.#listener.seen(partial), { signal });
    await this.#listener.listEnded?.(signal);
    return (this.#resourceVersion = listedAt);
  }

  /**
   * The server is asked to end each watch after three to four request timeouts. So even where nothing changes and no
   * bookmark comes, silence for five means that the connection is dead.
   */
  async #follow(resourceVersion: string, signal: AbortSignal): Promise<void> {
    const unit = this.#client.transport.timeoutMs;
    await this.#client.watch(this.#query, {
      signal,
      resourceVersion,
      timeoutSeconds: Math.ceil((unit * (3 + Math.random())) / 1000),
      silenceMs: 5 * unit,
      onOpen: () => this.#listener.heard?.(),
      onEvent: ({ type, object }) => {
        if (type === "DELETED") this.#listener.gone?.(object);
        else if (type !== "BOOKMARK") this.#listener.seen(object);
        this.#resourceVersion = object.metadata.resourceVersion;
        this.#listener.heard?.();
      },
    });
  }
}
