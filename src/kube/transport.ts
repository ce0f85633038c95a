import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { LARGE_TEXT, nextIteration } from "../api/event-loop.ts";
import { MAX_DEPTH, parseJson, parseJsonOrNothing, stringifyJson, valueAt } from "../api/json.ts";
import { clip, messageOf } from "../api/text.ts";
import type { Connection } from "./connection.ts";

/** A request that did not succeed. `code` is the HTTP status, or 0 if there was no answer. */
export class ApiError extends Error {
  readonly code: number;
  /** The API server's `Status`, if it sent one. */
  readonly status: unknown;
  readonly retryAfterMs: number;

  constructor(code: number, message: string, status?: unknown, retryAfterMs = 0) {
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

/** Far more than a page of metadata or any one object, so only a broken server reaches it. */
const MAX_ANSWER_BYTES = 128 * 1024 * 1024;
// The API server closes connections that have been idle for 90 s. Leaving first avoids racing it.
const IDLE_MS = 60_000;
const MAX_RETRY_AFTER_MS = 30_000;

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

async function refusal(response: IncomingMessage): Promise<ApiError> {
  const code = response.statusCode ?? 0;
  const status = parseJsonOrNothing(await textOf(response));
  const message = valueAt(status, "message");
  const retryAfterMs = Math.min(Number(response.headers["retry-after"]) * 1000 || 0, MAX_RETRY_AFTER_MS);
  const text = typeof message === "string" ? clip(message, 4000) : `HTTP ${code} ${http.STATUS_CODES[code] ?? ""}`;
  return new ApiError(code, text, status, retryAfterMs);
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
    const isPlain = connection.server.protocol === "http:";
    this.#agent =
      connection.proxy ?? (isPlain ? new http.Agent(options) : new https.Agent({ ...options, ...connection.tls }));
  }

  /** The parsed answer. Throws an `ApiError` for anything but success. */
  async json(request: Request): Promise<unknown> {
    const text = await this.exchange(request, textOf);
    if (text.length <= LARGE_TEXT) return parseAnswer(text);
    await nextIteration();
    const answer = parseAnswer(text);
    // What the caller does with it may take as long again.
    await nextIteration();
    return answer;
  }

  /** Hands a successful response to `read`, under a deadline that `read` may push back with `alive`. */
  async exchange<T>(
    request: Request,
    read: (response: IncomingMessage, alive: (forMs: number) => void) => Promise<T>,
  ): Promise<T> {
    const { method = "GET", signal, timeoutMs = this.timeoutMs } = request;
    let sent: http.ClientRequest | undefined;
    let stop: (reason: ApiError) => void = () => undefined;
    const stopped = new Promise<never>((_, reject) => (stop = reject));
    const cancel = (): void => stop(new ApiError(0, "cancelled"));
    let deadline: NodeJS.Timeout | undefined;
    const alive = (forMs: number): void => {
      clearTimeout(deadline);
      deadline = setTimeout(() => stop(new Timeout(forMs)), forMs);
    };
    alive(timeoutMs);
    signal?.addEventListener("abort", cancel);
    try {
      const options = await Promise.race([stopped, this.#options(request)]);
      const body = request.body === undefined ? undefined : stringifyJson(request.body);
      const send = (): Promise<IncomingMessage> =>
        new Promise((resolve, reject) => {
          if (signal?.aborted) throw new ApiError(0, "cancelled");
          sent = (options.protocol === "http:" ? http : https).request(options, resolve).on("error", reject);
          // Node frames no body on a DELETE by itself, and the API server would then delete with no preconditions.
          if (body !== undefined) sent.setHeader("content-length", Buffer.byteLength(body));
          sent.end(body);
        });
      const response = await Promise.race([stopped, send()]).catch((error: unknown) => {
        // The server may have closed an idle connection just as it was taken. Only a read is safe to repeat.
        if (method === "GET" && sent?.reusedSocket && !(error instanceof ApiError))
          return Promise.race([stopped, send()]);
        throw error;
      });
      request.onWarnings?.(response.headersDistinct.warning ?? []);
      if ((response.statusCode ?? 0) >= 300) throw await Promise.race([stopped, refusal(response)]);
      return await Promise.race([stopped, read(response, alive)]);
    } catch (error) {
      if (!sent?.destroyed) sent?.destroy();
      throw error instanceof ApiError ? error : new ApiError(0, messageOf(error) || String(valueAt(error, "code")));
    } finally {
      clearTimeout(deadline);
      signal?.removeEventListener("abort", cancel);
    }
  }

  async #options({ method, path, query = {}, body, contentType, accept }: Request): Promise<https.RequestOptions> {
    const { server, proxy, tls } = this.#connection;
    const { headers, ...certificate } = await this.#connection.credentials();
    const search = new URLSearchParams();
    for (const [key, value] of Object.entries(query)) if (value) search.set(key, value);
    return {
      ...(proxy ? tls : {}),
      ...certificate,
      agent: this.#agent,
      protocol: server.protocol,
      hostname: server.hostname.replace(/^\[|\]$/g, ""),
      port: server.port,
      path: `${server.pathname.replace(/\/$/, "")}${path}${search.size > 0 ? "?" : ""}${search.toString()}`,
      method,
      headers: {
        ...headers,
        accept: accept ?? "application/json",
        "user-agent": "pratique",
        ...(body === undefined ? {} : { "content-type": contentType ?? "application/json" }),
      },
    };
  }

  close(): void {
    this.#agent.destroy();
  }
}
