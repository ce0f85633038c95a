import { ApiError } from "./transport.ts";

const [QUOTE, OPEN_LIST, BACKSLASH, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] = [34, 91, 92, 93, 123, 125];

/** Several times the largest object that an API server stores. */
export const MAX_OBJECT_BYTES = 16 * 1024 * 1024;

/**
 * The splitter takes bytes as strings, a character for each. V8 collects those by the megabyte, whereas it lets 64 MB
 * of buffers pile up first.
 */
export const BYTES = "latin1";

/** The depth of an item: in the list object, in its `items`. */
const ITEM = 3;

/** No label's value is this long, and a shorter string costs little to decode. */
const LONG = 1024;

/** Bytes that are set aside until the rest of them have come. The room for them is used again. */
class Pieces {
  #bytes = Buffer.alloc(0);
  size = 0;

  add(piece: string): void {
    const size = this.size + piece.length;
    if (size > MAX_OBJECT_BYTES) throw new ApiError(0, "an object in the list is over 16 MiB");
    if (size > this.#bytes.length) this.#bytes = Buffer.concat([this.#bytes], 2 * size);
    this.size += this.#bytes.write(piece, this.size, BYTES);
  }

  /** Drops the bytes from `at` on, if `before` comes just before them. */
  dropAfter(before: Buffer, at: number): void {
    if (at >= before.length && before.equals(this.#bytes.subarray(at - before.length, at))) this.size = at;
  }

  take(): string {
    const text = this.#bytes.toString("utf8", 0, this.size);
    this.size = 0;
    return text;
  }
}

/**
 * Cuts the JSON of a Kubernetes list into its items as it arrives, so that a page takes the memory of one object and
 * not of all. It only finds where they begin and end; parsing each, and the rest, finds any fault.
 */
export class ListSplitter {
  readonly #item = new Pieces();
  readonly #rest = new Pieces();
  #depth = 0;
  #isInItems = false;
  #isInItem = false;
  #isInString = false;
  /** How much of the next chunk belongs to an escape. */
  #escaped = 0;
  /** Where in the item the last string began. */
  #stringAt = 0;
  readonly #unwanted: Buffer | undefined;

  /** A long string under the key `unwanted` comes out empty, and is never decoded. */
  constructor(unwanted?: string) {
    if (unwanted !== undefined) this.#unwanted = Buffer.from(`${JSON.stringify(unwanted)}:"`);
  }

  /** The items that end in this chunk. */
  push(chunk: string): string[] {
    const items: string[] = [];
    let from = 0;
    let at = this.#escaped;
    for (; at < chunk.length; at++) {
      if (this.#isInString) {
        while (at < chunk.length && chunk.charCodeAt(at) !== QUOTE) at += chunk.charCodeAt(at) === BACKSLASH ? 2 : 1;
        if (at >= chunk.length) break;
      }
      const byte = chunk.charCodeAt(at);
      if (byte === QUOTE) {
        this.#isInString = !this.#isInString;
        if (!this.#unwanted || !this.#isInItem) continue;
        const offset = this.#item.size + at - from;
        if (this.#isInString) this.#stringAt = offset + 1;
        else if (offset - this.#stringAt > LONG) {
          this.#item.add(chunk.slice(from, at));
          this.#item.dropAfter(this.#unwanted, this.#stringAt);
          from = at;
        }
      } else if (byte === OPEN_MAP || byte === OPEN_LIST) {
        if (++this.#depth === ITEM - 1) this.#isInItems = byte === OPEN_LIST;
        if (this.#depth !== ITEM || !this.#isInItems) continue;
        this.#rest.add(`${chunk.slice(from, at)}0`);
        [from, this.#isInItem] = [at, true];
      } else if ((byte === CLOSE_MAP || byte === CLOSE_LIST) && this.#depth-- === ITEM && this.#isInItem) {
        this.#item.add(chunk.slice(from, at + 1));
        items.push(this.#item.take());
        [from, this.#isInItem] = [at + 1, false];
      }
    }
    this.#escaped = at - chunk.length;
    if (from < chunk.length) (this.#isInItem ? this.#item : this.#rest).add(chunk.slice(from));
    return items;
  }

  /** The list, with a 0 for each item. */
  end(): string {
    return this.#rest.take();
  }
}
