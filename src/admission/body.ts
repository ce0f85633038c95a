import type { IncomingMessage } from "node:http";
import { inSlices, LARGE_TEXT } from "../api/event-loop.ts";
import { MAX_DEPTH, parseJson, parsing, TooComplex } from "../api/json.ts";

/** A request that is refused before it becomes a review. */
export class BadRequest extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

const MIB = 1024 * 1024;
/** Two objects of 3 MiB, the most that the API server takes, and their envelope. */
export const MAX_BODY_BYTES = 7 * MIB;
/** A body takes several times its size once parsed, so this is what keeps the server inside its memory limit. */
const MAX_BYTES_IN_FLIGHT = 24 * MIB;
/** Ordinary reviews are smaller than this, and are never shed to make room. */
const SMALL_BYTES = 64 * 1024;
/** A value takes up to 100 bytes once parsed, however short its text. Two real objects of 3 MiB have fewer than this. */
const LIMITS = { depth: MAX_DEPTH, values: 500_000 };

const tooLarge = (): BadRequest => new BadRequest(413, `the body is over the limit of ${MAX_BODY_BYTES / MIB} MiB`);

/** One request's share of the bytes that the server holds at once. */
interface Share {
  bytes: number;
}

/** Reads JSON bodies, within limits on each one and on all of them together. */
export class BodyReader {
  #inFlight = 0;
  #turn: Promise<void> | undefined;

  async read(request: IncomingMessage, share: Share): Promise<unknown> {
    const { "content-type": type = "", "content-length": length, "content-encoding": encoding } = request.headers;
    if (!/^application\/json *(;|$)/i.test(type))
      throw new BadRequest(415, "the content type must be application/json");
    if (encoding !== undefined && encoding !== "identity") throw new BadRequest(415, "the body must not be compressed");
    if (Number(length) > MAX_BODY_BYTES) throw tooLarge();
    const text = await this.#text(request, share);
    try {
      if (text.length > LARGE_TEXT) return await inSlices(parsing(text, LIMITS));
      // A step of a large review would come before the end of the turn.
      if (this.#inFlight < MIB) await this.#endOfTurn();
      return parseJson(text, LIMITS);
    } catch (error) {
      // The parser's own message quotes the body, which may hold a Secret.
      const why = error instanceof TooComplex ? error.message : "not valid JSON";
      throw new BadRequest(400, `the body is ${why}`);
    }
  }

  release(share: Share): void {
    this.#inFlight -= share.bytes;
    share.bytes = 0;
  }

  /**
   * Under load, many bodies arrive in one turn of the event loop. Taking them through each step together keeps that
   * step's code in the processor's caches. Alone, a review waits only microseconds here.
   */
  #endOfTurn(): Promise<void> {
    return (this.#turn ??= new Promise((resolve) =>
      setImmediate(() => {
        this.#turn = undefined;
        resolve();
      }),
    ));
  }

  #text(request: IncomingMessage, share: Share): Promise<string> {
    return new Promise((resolve, reject) => {
      let chunks: Buffer[] | undefined = [];
      const refuse = (error: BadRequest): void => {
        chunks = undefined;
        this.release(share);
        reject(error);
      };
      request.on("data", (chunk: Buffer) => {
        if (!chunks) return;
        chunks.push(chunk);
        share.bytes += chunk.length;
        this.#inFlight += chunk.length;
        if (share.bytes > MAX_BODY_BYTES) refuse(tooLarge());
        else if (share.bytes > SMALL_BYTES && this.#inFlight > MAX_BYTES_IN_FLIGHT) {
          refuse(new BadRequest(429, "too many large reviews are in flight; try again in a second"));
        }
      });
      request.on("end", () => {
        if (chunks) resolve((chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks)).toString());
        chunks = undefined;
      });
      request.on("error", () => refuse(new BadRequest(400, "the body ended early")));
    });
  }
}
