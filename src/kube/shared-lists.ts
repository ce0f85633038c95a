import { getOrInsert } from "../api/get-or-insert.ts";
import type { Query } from "../api/view.ts";
import type { Preflight } from "../framework/preflight.ts";
import type { Client } from "./client.ts";
import { listTrimmed, type Listed } from "./reader.ts";
import { Watch } from "./watch.ts";

/** In a large cluster some Node is always changing. A list then stands for this many times as long as it took. */
const TTL_FACTOR = 20;
/** A list that takes longer is read while the last one answers. */
const SLOW_MS = 500;
const UNUSED_MS = 600_000;

/** One cluster-scoped kind, listed again only once a watch has told of a change. */
class SharedList {
  readonly #read: () => Promise<Listed>;
  readonly watch: Watch;
  #answer: Promise<Listed> | undefined;
  #isWatching = false;
  #hasChanged = true;
  #restsUntil = 0;
  #isSlow = false;

  constructor(client: Client, preflight: Preflight, query: Query) {
    this.#read = () => listTrimmed(client, preflight, query);
    const changed = (): boolean => (this.#hasChanged = true);
    this.watch = new Watch(client, query, {
      seen: changed,
      gone: changed,
      listBegan: changed,
      heard: () => (this.#isWatching = true),
      failed: () => (this.#isWatching = false),
    });
  }

  list(): Promise<Listed> {
    const [last, began] = [this.#answer, performance.now()];
    if (last && ((this.#isWatching && !this.#hasChanged) || began < this.#restsUntil)) return last;
    [this.#hasChanged, this.#restsUntil] = [false, Infinity];
    const answer = this.#read().then((listed) => {
      const took = listed.is === "found" ? performance.now() - began : 0;
      this.#hasChanged ||= listed.is !== "found";
      [this.#answer, this.#isSlow] = [answer, took > SLOW_MS];
      this.#restsUntil = performance.now() + TTL_FACTOR * took;
      return listed;
    });
    return (this.#answer = last && this.#isSlow ? last : answer);
  }
}

/** Lists of cluster-scoped kinds, such as Nodes, which can be long. A kind is watched only while it is asked for. */
export class SharedLists {
  readonly #client: Client;
  readonly #preflight: Preflight;
  readonly #kinds = new Map<string, { shared: SharedList; unused: NodeJS.Timeout }>();

  constructor(client: Client, preflight: Preflight) {
    this.#client = client;
    this.#preflight = preflight;
  }

  readonly list = ({ resource }: Query): Promise<Listed> => {
    const kind = getOrInsert(this.#kinds, resource, () => ({
      shared: new SharedList(this.#client, this.#preflight, { resource }),
      unused: setTimeout(() => this.#drop(resource), UNUSED_MS).unref(),
    }));
    kind.unused.refresh();
    return kind.shared.list();
  };

  stop(): void {
    for (const resource of this.#kinds.keys()) this.#drop(resource);
  }

  #drop(resource: string): void {
    const kind = this.#kinds.get(resource);
    clearTimeout(kind?.unused);
    kind?.shared.watch.stop();
    this.#kinds.delete(resource);
  }
}
