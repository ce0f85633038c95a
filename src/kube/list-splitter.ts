import { ApiError } from "./transport.ts";

const [QUOTE, OPEN_LIST, BACKSLASH, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] = [34, 91, 92, 93, 123, 125];

/** Several times the largest object that an API server stores. */
export const MAX_OBJECT_BYTES = 16 * 1024 * 1024;

/** The depth of an item: in the list object, in its `items`. */
const ITEM = 3;

/** Bytes that are set aside until the rest of them have come. */
class Pieces {
  #pieces: Buffer[] = [];
  #size = 0;

  add(piece: Buffer): void {
    this.#pieces.push(piece);
    this.#size += piece.length;
    if (this.#size > MAX_OBJECT_BYTES) throw new ApiError(0, "an object in the list is over 16 MiB");
  }

  take(): string {
    const text = Buffer.concat(this.#pieces, this.#size).toString();
    [this.#pieces, this.#size] = [[], 0];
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

  /** The items that end in this chunk. */
  push(chunk: Buffer): string[] {
    const items: string[] = [];
    let from = 0;
    let at = this.#escaped;
    for (; at < chunk.length; at++) {
      if (this.#isInString) {
        while (at < chunk.length && chunk[at] !== QUOTE) at += chunk[at] === BACKSLASH ? 2 : 1;
        if (at >= chunk.length) break;
      }
      const byte = chunk[at];
      if (byte === QUOTE) this.#isInString = !this.#isInString;
      else if (byte === OPEN_MAP || byte === OPEN_LIST) {
        if (++this.#depth === ITEM - 1) this.#isInItems = byte === OPEN_LIST;
        if (this.#depth !== ITEM || !this.#isInItems) continue;
        // A copy, which does not keep the whole chunk alive.
        this.#rest.add(Buffer.concat([chunk.subarray(from, at), Buffer.from("0")]));
        [from, this.#isInItem] = [at, true];
      } else if ((byte === CLOSE_MAP || byte === CLOSE_LIST) && this.#depth-- === ITEM && this.#isInItem) {
        this.#item.add(chunk.subarray(from, at + 1));
        items.push(this.#item.take());
        [from, this.#isInItem] = [at + 1, false];
      }
    }
    this.#escaped = at - chunk.length;
    if (from < chunk.length) (this.#isInItem ? this.#item : this.#rest).add(chunk.subarray(from));
    return items;
  }

  /** The list, with a 0 for each item. */
  end(): string {
    return this.#rest.take();
  }
}
