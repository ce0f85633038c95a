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
  // A round trip fixes lone surrogates, which the URL encoders refuse.
  const text = /\p{Cs}/u.test(secret) ? Buffer.from(secret).toString() : secret;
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
const BASE = 2 * randomInt(2 ** 27, 2 ** 29) + 1;

function hashOf(text: string, at: number, length: number): number {
  let hash = 0;
  for (let i = at; i < at + length; i++) hash = Math.imul(hash + text.charCodeAt(i), BASE);
  return hash;
}

/** Most parts of a secret are ruled out by their last few characters, and so is every other part that has those. */
const TAIL = 3;
const FILTER_BITS = 18;
const tailAt = (text: string, at: number): number => hashOf(text, at, TAIL) >>> (32 - FILTER_BITS);

/** The parts of one length in a message, in a hash table, so that a secret is searched without being cut up. */
class Parts {
  readonly #message: string;
  readonly #length: number;
  readonly #bits: number;
  readonly #tails = new Uint8Array(2 ** FILTER_BITS);
  /** For each distinct part, where it first occurs, plus one. */
  readonly #slots: Int32Array;
  readonly #quoted: Uint8Array;
  /** The slot of the part at each position. */
  readonly #slotAt: Int32Array;

  constructor(message: string, length: number) {
    this.#message = message;
    this.#length = length;
    this.#bits = Math.ceil(Math.log2(message.length + 1)) + 2;
    this.#slots = new Int32Array(2 ** this.#bits);
    this.#quoted = new Uint8Array(2 ** this.#bits);
    this.#slotAt = new Int32Array(Math.max(message.length - length + 1, 0));
    for (let at = 0; at + TAIL <= message.length; at++) this.#tails[tailAt(message, at)] = 1;
    for (let at = 0; at < this.#slotAt.length; at++) {
      const slot = this.#slotFor(message, at);
      this.#slots[slot] ||= at + 1;
      this.#slotAt[at] = slot;
    }
  }

  /** Notes the parts that this text has too, of those that start in a range. */
  match(text: string, from: number, to: number): void {
    const length = this.#length;
    for (let at = from; at < to && at + length <= text.length; at++) {
      if (this.#tails[tailAt(text, at + length - TAIL)] === 0) at += length - TAIL;
      else this.#quoted[this.#slotFor(text, at)] = 1;
    }
  }

  hideIn(hidden: Uint8Array): void {
    for (let at = 0, end = 0; at < hidden.length; at++) {
      if (at < this.#slotAt.length && this.#quoted[this.#slotAt[at] as number]) end = at + this.#length;
      if (at < end) hidden[at] = 1;
    }
  }

  /** The slot that has this part of a text, or else an empty one. */
  #slotFor(text: string, at: number): number {
    const length = this.#length;
    for (let slot = hashOf(text, at, length) >>> (32 - this.#bits); ; slot = (slot + 1) & (this.#slots.length - 1)) {
      const first = (this.#slots[slot] as number) - 1;
      if (first === -1) return slot;
      let same = 0;
      while (same < length && this.#message.charCodeAt(first + same) === text.charCodeAt(at + same)) same++;
      if (same === length) return slot;
    }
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

const CHUNK = 65_536;

/**
 * The messages with these secrets hidden, whole or in part, plain or encoded. It takes time linear in their size, and can
 * be paused at each `yield`.
 */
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
      if (length < SHORTEST_WHOLE) continue;
      const tables = byLength.get(length) ?? messages.map((message) => new Parts(message, length));
      byLength.set(length, tables);
      for (let from = 0; from < form.length; from += CHUNK) {
        if (from > 0) yield;
        for (const parts of tables) parts.match(form, from, from + CHUNK);
      }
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
