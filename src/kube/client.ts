import type { V1Status } from "@kubernetes/client-node";
import { timeSliced } from "../api/event-loop.ts";
import { API_TIMEOUT_MS } from "../api/installed.ts";
import { isRecord, valueAt } from "../api/json.ts";
import { partsOf, SECRETS } from "../api/resources.ts";
import { FIELD_MANAGER, LAST_APPLIED, type KubeObject, type PartialObjectMetadata, type Ref } from "../api/object.ts";
import { formatSelector } from "../api/selector.ts";
import { quote } from "../api/text.ts";
import type { ObjectOf } from "../api/types.ts";
import type { Query } from "../api/view.ts";
import type { Write } from "../api/write.ts";
import type { Connection } from "./connection.ts";
import { Discovery, NotServed, rootOf } from "./discovery.ts";
import { BYTES, ListSplitter, MAX_OBJECT_BYTES } from "./list-splitter.ts";
import { withoutSecretData } from "./secret-refusal.ts";
import { ApiError, failure, hasCode, parseAnswer, Transport, type Request } from "./transport.ts";

const PAGE_SIZE = 250;
const METADATA_LIST = "PartialObjectMetadataList";
const FROM_CACHE = { resourceVersion: "0" };
const APPLY_PATCH = "application/apply-patch+yaml";
const MERGE_PATCH = "application/merge-patch+json";

export type Call = Pick<Request, "signal" | "timeoutMs" | "onWarnings">;

/** With `mayBeStale`, the API server answers from its own cache, and does not ask etcd. A list then comes in one page. */
export type ReadCall = Call & { mayBeStale?: boolean };

/** A call that ends by a deadline on `performance.now()`, if there is one. Throws if that has passed. */
export function callBy(deadline: number | undefined, signal?: AbortSignal): Call {
  const timeoutMs = deadline === undefined ? undefined : Math.ceil(deadline - performance.now());
  if (timeoutMs !== undefined && timeoutMs <= 0) throw new ApiError(0, "there was no time left to ask");
  return { timeoutMs, signal };
}

type Writing = Write & { manager?: string };

/** client-node's `V1ListMeta` calls the second field `_continue`. */
type ListMeta = { resourceVersion: string; continue?: string };
type OnItem = (item: PartialObjectMetadata) => void;

type WatchEvent = { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: PartialObjectMetadata };

interface WatchOptions {
  signal: AbortSignal;
  /** How long it may carry nothing before it counts as dead. */
  silenceMs: number;
  resourceVersion: string;
  /** When the server should end the watch. */
  timeoutSeconds: number;
  onOpen(): void;
  onEvent(event: WatchEvent): void;
}

/** The API server decodes a path before it routes it, so escaping alone would not keep a name in its segment. */
const fitsInPath = (name: string): boolean => name !== "" && name !== "." && name !== ".." && !/[/%]/.test(name);

function segment(name: string): string {
  if (!fitsInPath(name)) throw new ApiError(400, `${quote(name)} is not a valid name`);
  return encodeURIComponent(name);
}

/** One cluster's API. Objects travel as raw JSON, so fields that Pratique does not know survive. */
export class Client {
  readonly transport: Transport;
  readonly discovery: Discovery;

  /** A remote cluster borrows the local one's discovery, so that both speak the same version of each kind. */
  constructor(connection: Connection, timeoutMs = API_TIMEOUT_MS, discovery?: Discovery) {
    this.transport = new Transport(connection, timeoutMs);
    this.discovery = discovery ?? new Discovery(this.transport);
  }

  /** The object, or `undefined` if the API server says that it does not exist. */
  async get<Resource extends string>(ref: Ref<Resource>, call: ReadCall = {}): Promise<ObjectOf<Resource> | undefined> {
    if (!fitsInPath(ref.name)) return undefined;
    try {
      return await this.transport.json({
        ...call,
        path: await this.#pathTo(ref),
        query: call.mayBeStale ? FROM_CACHE : undefined,
      });
    } catch (error) {
      if (!hasCode(error, 404)) throw error;
      // A proxy's 404, or that of a kind which is not served, does not name the object.
      if (error.status?.details?.name !== undefined) return undefined;
      throw new NotServed(ref.resource);
    }
  }

  /**
   * Hands over the metadata of each object as it arrives, and gives the version of the list. A long last-applied
   * annotation comes empty: decoding thousands of them makes garbage faster than Node 24 collects it.
   */
  each(query: Query, onItem: (partial: PartialObjectMetadata) => void, call: Call = {}): Promise<string> {
    return this.#pages(query, METADATA_LIST, onItem, call);
  }

  /** The same for whole objects. */
  async eachObject(query: Query, onObject: (object: KubeObject) => void, call: ReadCall = {}): Promise<string> {
    // The items of a built-in kind's list do not say what they are.
    const { apiVersion, kind } = await this.discovery.served(query.resource);
    return this.#pages(query, undefined, (item) => onObject({ apiVersion, kind, ...item }), call);
  }

  async list(query: Query, call: Call = {}): Promise<PartialObjectMetadata[]> {
    const items: PartialObjectMetadata[] = [];
    await this.each(query, (item) => items.push(item), call);
    return items;
  }

  /** The version that the cluster's store has reached. */
  async version(query: Query, call: Call = {}): Promise<string> {
    const request = await this.#reading(query, METADATA_LIST, { limit: "1" }, call);
    return (await this.#page(query, request, () => undefined)).resourceVersion;
  }

  /** Follows changes to metadata until the server ends the watch. */
  async watch(query: Query, options: WatchOptions): Promise<void> {
    const { resourceVersion, timeoutSeconds, signal, silenceMs } = options;
    const watching = { watch: "1", allowWatchBookmarks: "true", resourceVersion, timeoutSeconds: `${timeoutSeconds}` };
    const request = await this.#reading(query, "PartialObjectMetadata", watching, { signal });
    await this.transport
      .exchange(request, async (response, alive) => {
        alive(silenceMs);
        options.onOpen();
        let rest = "";
        const nextSlice = timeSliced();
        for await (const chunk of response.setEncoding("utf8") as AsyncIterable<string>) {
          alive(silenceMs);
          await nextSlice();
          if (signal.aborted) return;
          const lines = chunk.split("\n");
          lines[0] = rest + (lines[0] ?? "");
          rest = lines.pop() ?? "";
          if (rest.length > MAX_OBJECT_BYTES) throw new ApiError(0, "a watch event is over 16 MiB");
          for (const line of lines) options.onEvent(eventIn(line));
        }
      })
      .catch((error: unknown) => this.#unserved(query.resource, error));
  }

  /** Makes a change, and gives the object as stored. A deletion gives nothing. */
  async write(write: Writing, call: Call = {}): Promise<KubeObject | undefined> {
    try {
      return await this.#write(write, call);
    } catch (error) {
      if (write.ref.resource !== SECRETS || !(error instanceof ApiError) || error.code === 0) throw error;
      const sent = valueAt(write, write.do === "merge" ? "patch" : "object");
      throw await withoutSecretData(error, sent, () => this.get(write.ref, call));
    }
  }

  async #write(write: Writing, call: Call): Promise<KubeObject | undefined> {
    const { ref } = write;
    const query = { fieldManager: write.manager ?? FIELD_MANAGER, dryRun: write.dryRun ? "All" : undefined };
    const path = write.do === "create" ? await this.#collection(ref) : await this.#pathTo(ref);
    const send = (method: string, body: unknown, request?: Partial<Request>): Promise<KubeObject> =>
      this.transport.json({ ...call, method, path, query, body, ...request });
    switch (write.do) {
      case "create":
        return send("POST", write.object, { query: write.strict ? { ...query, fieldValidation: "Strict" } : query });
      case "replace":
        return send("PUT", write.object);
      case "apply":
        return send("PATCH", write.object, { contentType: APPLY_PATCH, query: { ...query, force: "true" } });
      case "merge": {
        const target = write.subresource ? `${path}/${write.subresource}` : path;
        return send("PATCH", write.patch, { contentType: MERGE_PATCH, path: target });
      }
      case "delete": {
        // With a body, the API server reads a deletion's options from there alone.
        const preconditions = { uid: write.uid, resourceVersion: write.resourceVersion };
        const options = { preconditions, propagationPolicy: "Background", dryRun: write.dryRun ? ["All"] : undefined };
        await send("DELETE", options, { query: {} });
        return undefined;
      }
    }
  }

  close(): void {
    this.transport.close();
  }

  async #pages(query: Query, as: string | undefined, onItem: OnItem, call: ReadCall): Promise<string> {
    for (let next: string | undefined; ;) {
      const paging = call.mayBeStale ? FROM_CACHE : { limit: String(PAGE_SIZE), continue: next };
      const request = await this.#reading(query, as, paging, call);
      const page = await this.#page(query, request, onItem);
      next = page.continue;
      if (!next) return page.resourceVersion;
    }
  }

  async #page({ resource }: Query, request: Request, onItem: OnItem): Promise<ListMeta> {
    const notAList = (): ApiError => new ApiError(0, `the answer is not a list of ${resource}`);
    const rest = await this.transport
      .exchange(request, async (response, alive) => {
        const splitter = new ListSplitter(request.accept?.includes(METADATA_LIST) ? LAST_APPLIED : undefined);
        const nextSlice = timeSliced();
        for await (const chunk of response.setEncoding(BYTES) as AsyncIterable<string>) {
          // A page of large objects takes long, and is no sign of a dead server. A caller's own deadline stands.
          if (request.timeoutMs === undefined) alive(this.transport.timeoutMs);
          await nextSlice();
          request.signal?.throwIfAborted();
          for (const item of splitter.push(chunk).map(parseAnswer)) {
            if (!isRecord(valueAt(item, "metadata"))) throw notAList();
            onItem(item as PartialObjectMetadata);
          }
        }
        return splitter.end();
      })
      .catch((error: unknown) => this.#unserved(resource, error));
    const metadata = valueAt(parseAnswer(rest), "metadata");
    if (typeof valueAt(metadata, "resourceVersion") !== "string") throw notAList();
    return metadata as ListMeta;
  }

  /** The request for what a query finds: whole, or `as` this kind of metadata. */
  async #reading(query: Query, as: string | undefined, parameters: Request["query"], call: Call): Promise<Request> {
    const labelSelector = query.labels && formatSelector(query.labels);
    const fieldSelector = query.name ? `metadata.name=${query.name.replace(/[\\,=]/g, "\\$&")}` : query.fields;
    const path = await this.#collection(query);
    const accept = as && `application/json;as=${as};g=meta.k8s.io;v=v1,application/json`;
    return { ...call, path, accept, query: { labelSelector, fieldSelector, ...parameters } };
  }

  #unserved(resource: string, error: unknown): never {
    if (!hasCode(error, 404)) throw error;
    this.discovery.forget(resource);
    throw new NotServed(resource);
  }

  async #collection(place: Pick<Ref, "resource" | "namespace" | "apiVersion">): Promise<string> {
    const { resource, namespace } = place;
    const { apiVersion, namespaced } = await this.discovery.served(resource);
    const scope = namespaced && namespace !== undefined ? `/namespaces/${segment(namespace)}` : "";
    return `${rootOf(place.apiVersion ?? apiVersion)}${scope}/${partsOf(resource).resource}`;
  }

  async #pathTo(ref: Ref): Promise<string> {
    return `${await this.#collection(ref)}/${segment(ref.name)}`;
  }
}

function eventIn(line: string): WatchEvent {
  // Whatever is in front of the API server may send any JSON.
  const event = parseAnswer(line) as WatchEvent | { type: "ERROR"; object?: V1Status } | null;
  if (event?.type === "ERROR") throw failure(Number(event.object?.code), event.object);
  if (event && typeof valueAt(event.object, "metadata", "resourceVersion") === "string") return event;
  throw new ApiError(0, "the answer is not a watch event");
}
