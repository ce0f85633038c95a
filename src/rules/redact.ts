import { randomInt } from "node:crypto";
import { decode, encode } from "./base64.ts";

/** Shorter values match ordinary words, and hiding those would give them away. */
const SHORTEST_WHOLE = 4;

interface Caution {
  /** A run this long that a message shares with a secret is taken to be a quotation from it. */
  shortestPart?: number;
  /** Global patterns for what is hidden although it is not known to be secret. */
  suspects?: RegExp[];
}

/** The secrets in a Secret's `data`. Decoding loses bytes that are not UTF-8, so the encoded form is one too. */
export const secretsOf = (data: Record<string, unknown>): string[] =>
  Object.values(data)
    .map(String)
    .flatMap((value) => [value, decode(value)]);

/** No encoding but base64 changes a text of these. */
const PLAIN = /^[\w.-]*$/;

function* formsOf(secret: string): Generator<string> {
  // A round trip mends lone surrogates, which the URL encoders refuse.
  const text = Buffer.from(secret).toString();
  const trimmed = text.trim();
  for (const one of trimmed === text ? [text] : [text, trimmed]) {
    yield one;
    yield encode(one);
    if (PLAIN.test(one)) continue;
    let last = one;
    for (const escape of [(it: string) => JSON.stringify(it).slice(1, -1), encodeURI, encodeURIComponent]) {
      const form = escape(one);
      if (form !== last) yield form;
      last = form;
    }
  }
}

/** It differs between processes, so that nobody can write a text whose parts collide. */
const BASE = 2 * randomInt(2 ** 28, 2 ** 30) + 1;

/** The parts of one length in a message, in a table by rolling hash, so that a secret is scanned without being cut up. */
class Parts {
  readonly #message: string;
  readonly #length: number;
  readonly #shift: number;
  /** For each distinct part, where it first occurs, plus one. */
  readonly #slots: Int32Array;
  readonly #hashes: Int32Array;
  /** The slot of the part at each position. */
  readonly #slotAt: Int32Array;
  readonly #quoted: Uint8Array;

  constructor(message: string, length: number) {
    this.#message = message;
    this.#length = length;
    // A table that is nearly empty answers most look-ups at once.
    const bits = Math.max(Math.ceil(Math.log2(message.length + 1)) + 1, 14);
    this.#shift = 32 - bits;
    this.#slots = new Int32Array(2 ** bits);
    this.#hashes = new Int32Array(2 ** bits);
    this.#quoted = new Uint8Array(2 ** bits);
    this.#slotAt = new Int32Array(Math.max(message.length - length + 1, 0));
    this.#scan(message, true);
  }

  /** Notes the parts that this text has too. */
  match(text: string): void {
    this.#scan(text, false);
  }

  hideIn(hidden: Uint8Array): void {
    for (let at = 0, end = 0; at < hidden.length; at++) {
      if (at < this.#slotAt.length && this.#quoted[this.#slotAt[at] as number]) end = at + this.#length;
      if (at < end) hidden[at] = 1;
    }
  }

  #scan(text: string, isMessage: boolean): void {
    const [length, shift, slots, hashes] = [this.#length, this.#shift, this.#slots, this.#hashes];
    let [hash, weight] = [0, 1];
    for (let i = 0; i < length; i++) weight = Math.imul(weight, BASE);
    for (let end = 0; end < text.length; end++) {
      const at = end - length + 1;
      const leaving = at > 0 ? Math.imul(text.charCodeAt(at - 1), weight) : 0;
      hash = Math.imul(hash + text.charCodeAt(end) - leaving, BASE);
      if (at < 0) continue;
      let slot = hash >>> shift;
      while (slots[slot] !== 0 && !(hashes[slot] === hash && this.#isSame(slot, text, at)))
        slot = (slot + 1) & (slots.length - 1);
      if (isMessage) {
        slots[slot] ||= at + 1;
        hashes[slot] = hash;
        this.#slotAt[at] = slot;
      } else if (slots[slot] !== 0) this.#quoted[slot] = 1;
    }
  }

  #isSame(slot: number, text: string, at: number): boolean {
    const first = (this.#slots[slot] as number) - 1;
    for (let i = 0; i < this.#length; i++)
      if (this.#message.charCodeAt(first + i) !== text.charCodeAt(at + i)) return false;
    return true;
  }
}

function withHidden(message: string, hidden: Uint8Array): string {
  let [shown, from] = ["", 0];
  for (let at = hidden.indexOf(1); at !== -1; at = hidden.indexOf(1, from)) {
    shown += `${message.slice(from, at)}[hidden]`;
    from = hidden.indexOf(0, at);
    if (from === -1) return shown;
  }
  return shown + message.slice(from);
}

/** `redact` for several messages, as work that can be paused at each `yield`. */
export function* redacting(
  messages: string[],
  secrets: Iterable<string>,
  { shortestPart = 8, suspects = [] }: Caution = {},
): Generator<void, string[]> {
  const byLength = new Map<number, Parts[]>();
  for (const secret of secrets) {
    for (const form of formsOf(secret)) {
      const length = Math.min(form.length, shortestPart);
      yield;
      if (length < Math.min(SHORTEST_WHOLE, shortestPart)) continue;
      if (!byLength.has(length))
        byLength.set(
          length,
          messages.map((message) => new Parts(message, length)),
        );
      for (const parts of byLength.get(length) ?? []) parts.match(form);
    }
  }
  return messages.map((message, i) => {
    const hidden = new Uint8Array(message.length);
    for (const parts of byLength.values()) parts[i]?.hideIn(hidden);
    for (const suspect of suspects)
      for (const match of message.matchAll(suspect)) hidden.fill(1, match.index, match.index + match[0].length);
    return withHidden(message, hidden);
  });
}

/** Does such work with no pause. */
export function atOnce<T>(work: Generator<void, T>): T {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}

/** The message with these secrets hidden, whole or in part, plain or encoded. It takes time linear in their size. */
export const redact = (message: string, secrets: string[], caution?: Caution): string =>
  atOnce(redacting([message], new Set(secrets), caution))[0] ?? "";
