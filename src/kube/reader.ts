import pLimit, { type LimitFunction } from "p-limit";
import { getOrInsert } from "../api/get-or-insert.ts";
import { nameOf, refKey, type KubeObject, type Ref } from "../api/object.ts";
import { PODS } from "../api/resources.ts";
import { messageOf } from "../api/text.ts";
import type { Pod } from "../api/types.ts";
import { found, MISSING, unknown, type Found, type Query, type Read, type Unknown } from "../api/view.ts";
import type { Access } from "../framework/finding.ts";
import { trimWith, type Listing, type PodDryRun, type Preflight, type Reader } from "../framework/preflight.ts";
import { callBy, type Call, type Client, type ReadCall } from "./client.ts";
import { NotServed } from "./discovery.ts";
import { isRefusal, namedCauses } from "./dry-run.ts";
import { ApiError } from "./transport.ts";

/** Past this many of one kind in a namespace, one list answers for the rest. */
const MAX_GETS = 16;
const READS_AT_ONCE = 16;

export type Listed = Found<KubeObject[]> | Unknown;

export interface ReaderOptions extends Pick<Reader, "dryRun"> {
  client: Client;
  preflight: Preflight;
  /** On `performance.now()`. What is not answered by then is unknown. */
  deadline?: number;
  signal?: AbortSignal;
  /** Whether those who will see the findings have this access. Without it, they have none. */
  allows?: (access: Access, call: Call) => Promise<boolean>;
  /** Lists of cluster-scoped kinds, which can be long, and are the same for everyone. */
  shared: (query: Query) => Promise<Listed>;
}

/** Whole objects, each trimmed as it arrives. A kind that the cluster does not serve has none. */
export async function listTrimmed(
  client: Client,
  preflight: Preflight,
  query: Query,
  call: ReadCall = {},
): Promise<Listed> {
  const objects: KubeObject[] = [];
  try {
    await client.eachObject(query, (object) => objects.push(trimWith(preflight, query.resource, object)), call);
  } catch (error) {
    if (!(error instanceof NotServed)) return unknown(messageOf(error));
  }
  return found(objects);
}

/** Tries to create a pod, and stores nothing. */
export async function dryRunPod(client: Client, pod: Pod, deadline?: number, signal?: AbortSignal): Promise<PodDryRun> {
  const ref = { resource: PODS, namespace: pod.metadata.namespace, name: "" };
  try {
    const stored = await client.write({ do: "create", ref, object: pod, dryRun: true }, callBy(deadline, signal));
    return found({ ...pod, spec: (stored as Pod).spec });
  } catch (error) {
    if (!(error instanceof ApiError) || !isRefusal(error)) return unknown(messageOf(error));
    return { is: "refused", message: error.message, causes: namedCauses(error) };
  }
}

/** Asks the API server, once for each question. */
export class LiveReader implements Reader {
  readonly dryRun: Reader["dryRun"];
  readonly #options: ReaderOptions;
  readonly #limit: LimitFunction = pLimit(READS_AT_ONCE);
  readonly #lists = new Map<string, Promise<Listed>>();
  readonly #names = new Map<string, Promise<string[]>>();
  readonly #peeks = new Map<string, Promise<KubeObject | undefined>>();
  readonly #reviews = new Map<string, Promise<boolean | Unknown>>();
  /** By kind and namespace. */
  readonly #gets = new Map<string, Map<string, Promise<Read<KubeObject>>>>();
  readonly #indexes = new WeakMap<KubeObject[], Map<string, KubeObject>>();

  constructor(options: ReaderOptions) {
    this.#options = options;
    this.dryRun = options.dryRun;
  }

  get(ref: Ref): Promise<Read<never>>;
  get({ name, ...scope }: Ref): Promise<Read<KubeObject>> {
    const key = keyOf({ ...scope, live: true });
    const gets = getOrInsert(this.#gets, key, () => new Map());
    const asked = gets.get(name);
    if (asked) return asked;
    if (gets.size >= MAX_GETS || this.#lists.has(key)) return this.#fromList(scope, name);
    const answer = this.#ask(async (call) => {
      const object = await this.#options.client.get({ ...scope, name }, call);
      return object ? found(trimWith(this.#options.preflight, scope.resource, object)) : MISSING;
    });
    gets.set(name, answer);
    return answer;
  }

  async peek(ref: Ref): Promise<KubeObject | undefined> {
    const { client, preflight } = this.#options;
    if (!this.#peeks.has(refKey(ref)) && this.#peeks.size < MAX_GETS) {
      const answer = this.#ask(async (call) => found(await client.get(ref, { ...call, mayBeStale: true })));
      this.#peeks.set(
        refKey(ref),
        answer.then((read) =>
          read.is === "found" && read.value ? trimWith(preflight, ref.resource, read.value) : undefined,
        ),
      );
    }
    return this.#peeks.get(refKey(ref));
  }

  list(query: Listing): Promise<Found<never[]> | Unknown>;
  list(query: Listing): Promise<Listed> {
    const { client, preflight, shared } = this.#options;
    return getOrInsert(this.#lists, keyOf(query), () =>
      this.#ask((call) =>
        query.namespace === undefined && !isLive(query)
          ? shared(query)
          : listTrimmed(client, preflight, query, { ...call, mayBeStale: !isLive(query) }),
      ),
    );
  }

  names(query: Query): Promise<string[]> {
    const list = (): Promise<Found<{ metadata: { name?: string } }[]> | Unknown> =>
      this.#lists.get(keyOf(query)) ?? this.#ask(async (call) => found(await this.#options.client.list(query, call)));
    return getOrInsert(this.#names, keyOf(query), () =>
      list().then((read) => (read.is === "found" ? read.value.map(nameOf) : [])),
    );
  }

  async mayRead({ resource, namespace, name }: Ref): Promise<boolean> {
    const [key, { allows }] = [refKey({ resource, namespace, name }), this.#options];
    if (allows && !this.#reviews.has(key) && this.#reviews.size < MAX_GETS)
      this.#reviews.set(
        key,
        this.#ask((call) => allows({ verb: "get", resource, namespace, name }, call)),
      );
    return (await this.#reviews.get(key)) === true;
  }

  async #fromList(scope: Query, name: string): Promise<Read<KubeObject>> {
    const read: Listed = await this.list({ ...scope, live: true });
    if (read.is === "unknown") return read;
    const index = this.#indexes.get(read.value) ?? new Map(read.value.map((object) => [nameOf(object), object]));
    this.#indexes.set(read.value, index);
    const object = index.get(name);
    return object ? found(object) : MISSING;
  }

  /** A request's own timeout is for one page, and a shared list or a discovery has none. */
  async #ask<T>(send: (call: Call) => Promise<T>): Promise<T | Unknown> {
    const { deadline, signal } = this.#options;
    const answer = this.#limit(() => send(callBy(deadline, signal))).catch((error: unknown) =>
      unknown(messageOf(error)),
    );
    if (deadline === undefined) return answer;
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<Unknown>((resolve) => {
      timer = setTimeout(resolve, Math.max(deadline - performance.now(), 0), unknown("no answer came in time"));
    });
    return Promise.race([answer, late]).finally(() => clearTimeout(timer));
  }
}

const isLive = ({ namespace, live }: Listing): boolean => live ?? namespace !== undefined;

const keyOf = (query: Listing): string =>
  JSON.stringify([query.resource, query.namespace, query.labels, isLive(query)]);
