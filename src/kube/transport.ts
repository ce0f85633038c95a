import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { checkServerIdentity } from "node:tls";
import type { V1Status } from "@kubernetes/client-node";
import { z } from "zod";
import { LARGE_TEXT, nextIteration } from "../api/event-loop.ts";
import { MAX_DEPTH, parseJson, parseJsonOrNothing, stringifyJson, valueAt } from "../api/json.ts";
import { clip, messageOf, printable, UNSAFE_IN_YAML } from "../api/text.ts";
import type { Json } from "../api/types.ts";
import { hostOf, type Connection, type Credentials } from "./connection.ts";

/** A request that did not succeed. `code` is the HTTP status, or 0 if there was no answer. */
export class ApiError extends Error {
  readonly code: number;
  /** The API server's `Status`, if it sent one. */
  readonly status?: Json<V1Status>;
  readonly retryAfterMs: number;

  constructor(code: number, message: string, status?: Json<V1Status>, retryAfterMs = 0) {
    super(message);
    this.code = code;
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }
}

export class Timeout extends ApiError {
  constructor(ms: number) {
    super(0, `no answer within ${ms / 1000} s`);
  }
}

export const hasCode = (error: unknown, ...codes: number[]): error is ApiError =>
  error instanceof ApiError && codes.includes(error.code);

export interface Request {
  method?: string;
  path: string;
  query?: Record<string, string | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string;
  signal?: AbortSignal;
  timeoutMs?: number;
  /** Receives the answer's `Warning` headers. */
  onWarnings?: (headers: string[]) => void;
}

/** Far more than any one object, so only a broken server reaches it. */
const MAX_ANSWER_BYTES = 128 * 1024 * 1024;
// The API server closes connections that have been idle for 90 s. Leaving first avoids racing it.
const IDLE_MS = 60_000;
const MAX_RETRY_AFTER_MS = 30_000;
/** As in client-go. */
const MAX_RETRIES = 10;

/** A proxy may send any JSON, so this checks as much as reading a `Status` relies on. */
const details = z.looseObject({ causes: z.array(z.looseObject({})).optional() }).optional();
const Status = z.looseObject({ message: z.string().optional(), details });

/** A list or a watch event wraps its objects in a few more levels. */
export const parseAnswer = (text: string): unknown => {
  try {
    return parseJson(text, { depth: 10 * MAX_DEPTH, values: Infinity });
  } catch {
    throw new ApiError(0, "the answer is not JSON; is this a Kubernetes API server?");
  }
};

async function textOf(response: IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  return new Promise((resolve, reject) => {
    response.on("data", (chunk: Buffer) => {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_ANSWER_BYTES) response.destroy(new Error("the answer is over 128 MiB"));
    });
    response.on("end", () => resolve(Buffer.concat(chunks, size).toString())).on("error", reject);
  });
}

export function failure(code: number, body: unknown, retryAfterMs = 0): ApiError {
  const status = Status.safeParse(body).data;
  const message = clip(status?.message ?? `HTTP ${code} ${http.STATUS_CODES[code] ?? ""}`, 4000);
  return new ApiError(code, message, status, Math.min(retryAfterMs || 0, MAX_RETRY_AFTER_MS));
}

/** Raw JSON over kept-alive connections to one API server. */
export class Transport {
  readonly timeoutMs: number;
  readonly #connection: Connection;
  readonly #agent: http.Agent;

  constructor(connection: Connection, timeoutMs: number) {
    this.#connection = connection;
    this.timeoutMs = timeoutMs;
    const options = { keepAlive: true, timeout: IDLE_MS, noDelay: true, maxSockets: connection.maxSockets };
    this.#agent =
      connection.proxy?.(options) ?? new (connection.server.protocol === "http:" ? http : https).Agent(options);
  }

  /** The parsed answer, which is taken to be a `T`. Throws an `ApiError` for anything but success. */
  async json<T>(request: Request): Promise<T> {
    const text = await this.exchange(request, textOf);
    if (text.length > LARGE_TEXT) await nextIteration();
    const answer = parseAnswer(text) as T;
    // What the caller does with it may take as long again.
    if (text.length > LARGE_TEXT) await nextIteration();
    return answer;
  }

  /** Hands a successful response to `read`, under a deadline that `read` may push back with `alive`. */
  async exchange<T>(
    request: Request,
    read: (response: IncomingMessage, alive: (forMs: number) => void) => Promise<T>,
  ): Promise<T> {
    const { method = "GET", signal, timeoutMs = this.timeoutMs } = request;
    const endsAt = performance.now() + timeoutMs;
    let sent: http.ClientRequest | undefined;
    let isOver = false;
    let stop: (reason: ApiError) => void = () => undefined;
    const stopped = new Promise<never>((_, reject) => (stop = reject));
    const cancel = (): void => stop(new ApiError(0, "cancelled"));
    let deadline: NodeJS.Timeout | undefined;
    const alive = (forMs: number): void => {
      clearTimeout(deadline);
      deadline = setTimeout(() => stop(new Timeout(forMs)), forMs);
    };
    const attempt = async (retries: number): Promise<T> => {
      const credentials = await this.#connection.credentials();
      if (isOver || signal?.aborted) throw new ApiError(0, "cancelled");
      const response = await new Promise<IncomingMessage | Error>((resolve) => {
        sent = this.#send(request, credentials).on("response", resolve).on("error", resolve);
      });
      if (response instanceof Error) {
        // The server may have closed an idle connection just as it was taken. Only a read is safe to repeat.
        if (method === "GET" && sent?.reusedSocket && retries === 0) return attempt(1);
        throw response;
      }
      const { statusCode: code = 0, headers } = response;
      const waitMs = Number(headers["retry-after"] || NaN) * 1000;
      const error = code >= 300 && failure(code, parseJsonOrNothing(await textOf(response)), waitMs);
      if (code === 401) credentials.refused?.();
      if (code === 401 && credentials.refused && retries === 0) return attempt(1);
      if ((code === 429 || code >= 500) && retries < MAX_RETRIES && performance.now() + waitMs < endsAt) {
        // If the process was frozen meanwhile, a later timer is due too, and may abort the signal as the Lease is lost.
        await sleep(waitMs, undefined, { ref: false }).then(nextIteration);
        return attempt(retries + 1);
      }
      request.onWarnings?.(response.headersDistinct.warning ?? []);
      if (error) throw error;
      return read(response, alive);
    };
    alive(timeoutMs);
    signal?.addEventListener("abort", cancel);
    try {
      return await Promise.race([stopped, attempt(0)]);
    } catch (error) {
      isOver = true;
      if (!sent?.destroyed) sent?.destroy();
      throw error instanceof ApiError ? error : new ApiError(0, messageOf(error) || String(valueAt(error, "code")));
    } finally {
      clearTimeout(deadline);
      signal?.removeEventListener("abort", cancel);
    }
  }

  #send(request: Request, credentials: Credentials): http.ClientRequest {
    const { method, path, query = {}, body, contentType, accept } = request;
    const { server, proxy, tls } = this.#connection;
    const hostname = hostOf(server);
    const search = new URLSearchParams();
    for (const [key, value] of Object.entries(query)) if (value) search.set(key, value);
    const json = body === undefined ? undefined : stringifyJson(body);
    const text = contentType?.endsWith("+yaml") ? json?.replace(UNSAFE_IN_YAML, printable) : json;
    const options: https.RequestOptions = {
      agent: this.#agent,
      protocol: server.protocol,
      hostname,
      port: server.port,
      path: `${server.pathname.replace(/\/$/, "")}${path}${search.size > 0 ? "?" : ""}${search.toString()}`,
      method,
      headers: {
        accept: accept ?? "application/json",
        "user-agent": "pratique",
        ...credentials.headers,
        // Node frames no body on a DELETE by itself, and the API server would then delete with no preconditions.
        ...(text && { "content-type": contentType ?? "application/json", "content-length": Buffer.byteLength(text) }),
      },
      allowPartialTrustChain: tls.ca !== undefined,
      ...tls,
      ...credentials.tls,
    };
    // For a server with no DNS name, the proxy agents would check its certificate against the wrong host.
    if (proxy) options.checkServerIdentity = (_, cert) => checkServerIdentity(tls.servername ?? hostname, cert);
    return (server.protocol === "http:" ? http : https).request(options).end(text);
  }

  close(): void {
    this.#agent.destroy();
  }
}
