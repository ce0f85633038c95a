import { randomBytes, randomUUID } from "node:crypto";
import { atOnce } from "./event-loop.ts";

/** Deeper than any real object, and shallow enough for every recursive walk. */
export const MAX_DEPTH = 200;

/** JSON that is refused unread. The message completes "it is". */
export class TooComplex extends Error {}

interface Limits {
  depth: number;
  values: number;
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** The value at a path, or `undefined` where the path leads nowhere. */
export function valueAt(root: unknown, ...path: string[]): unknown {
  let value = root;
  for (const key of path) value = isRecord(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  return value;
}

/** The map with a value at a path, making the maps on the way. `undefined` removes it, and the maps that this empties. */
export function withValueAt<T extends object>(root: T, [key = "", ...rest]: string[], value: unknown): T {
  const { [key]: stored, ...others } = root as Record<string, unknown>;
  if (value === undefined && valueAt(stored, ...rest) === undefined) return root;
  const member = rest.length === 0 ? value : withValueAt(isRecord(stored) ? stored : {}, rest, value);
  const isGone = value === undefined && (member === undefined || sameJson(member, {}));
  return (isGone ? others : { ...root, [key]: member }) as T;
}

/** Kubernetes takes an empty value in YAML as no value. */
export function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isRecord(value)) return value;
  const given = Object.entries(value).filter(([, member]) => member !== null);
  return Object.fromEntries(given.map(([key, member]) => [key, withoutNulls(member)]));
}

const [QUOTE, COMMA, ZERO, NINE, OPEN_LIST, BACKSLASH, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] = [
  34, 44, 48, 57, 91, 92, 93, 123, 125,
];
const DIGITS_OF_2_53 = 16;

function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end !== -1; end = text.indexOf('"', end + 1)) {
    let before = end - 1;
    while (text.charCodeAt(before) === BACKSLASH) before--;
    if ((end - before) % 2 === 1) return end;
  }
  return text.length;
}

/** Applies the limits before the parser spends memory. Gives the start of each run of digits that might be rounded. */
function scan(text: string, limits: Limits): number[] {
  let depth = 0;
  let values = 0;
  let digits = 0;
  const longRuns: number[] = [];
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code >= ZERO && code <= NINE) {
      if (++digits === DIGITS_OF_2_53) longRuns.push(at + 1 - digits);
      continue;
    }
    digits = 0;
    if (code === QUOTE) at = endOfString(text, at);
    else if (code === CLOSE_MAP || code === CLOSE_LIST) depth--;
    else if (code === COMMA || code === OPEN_MAP || code === OPEN_LIST) {
      if (code !== COMMA && ++depth > limits.depth)
        throw new TooComplex(`nested more than ${limits.depth} levels deep`);
      if (++values > limits.values) throw new TooComplex(`made of more than ${limits.values} values`);
    }
  }
  return longRuns;
}

const SHORT_TEXT = 65_536;

/** Whether a value is nested no deeper than this, and has no number that may have been rounded. */
function isOrdinary(value: unknown, depth: number): boolean {
  if (typeof value === "number") return Math.abs(value) <= Number.MAX_SAFE_INTEGER;
  if (typeof value !== "object" || value === null) return true;
  if (depth === 0) return false;
  if (Array.isArray(value)) {
    for (const item of value) if (!isOrdinary(item, depth - 1)) return false;
  } else for (const key in value) if (!isOrdinary((value as Record<string, unknown>)[key], depth - 1)) return false;
  return true;
}

/** A whole integer where JSON allows a value. Quoting anything else could make an invalid text valid. */
const INTEGER = /(?<=^|[\s:,[])-?[1-9]\d*(?=\s*(?:[,\]}]|$))/y;
const STEP = 4096;

/** The text with each integer past 2^53 as a string that starts with `mark`. */
function* quoting(text: string, longRuns: number[], mark: string): Generator<void, string> {
  const pieces: string[] = [];
  let from = 0;
  for (let step = 0; step < longRuns.length; step += STEP) {
    const parts: string[] = [];
    for (const run of longRuns.slice(step, step + STEP)) {
      const start = (INTEGER.lastIndex = text[run - 1] === "-" ? run - 1 : run);
      const integer = INTEGER.exec(text)?.[0];
      if (integer === undefined || Number.isSafeInteger(Number(integer))) continue;
      parts.push(text.slice(from, start), `"${mark}${integer}"`);
      from = start + integer.length;
    }
    pieces.push(parts.join(""));
    yield;
  }
  return [...pieces, text.slice(from)].join("");
}

/** Turns the strings that `quoting` made into `bigint`, in place. */
function* unquoting(root: unknown, mark: string): Generator<void, unknown> {
  const holder = [root];
  const pending: object[] = [holder];
  let seen = 0;
  for (let parent = pending.pop(); parent; parent = pending.pop()) {
    const members = parent as Record<string | number, unknown>;
    for (const key of Array.isArray(parent) ? parent.keys() : Object.keys(parent)) {
      const member = members[key];
      if (typeof member === "object" && member !== null) pending.push(member);
      else if (typeof member === "string" && member.startsWith(mark)) members[key] = BigInt(member.slice(mark.length));
      if (++seen % STEP === 0) yield;
    }
  }
  return holder[0];
}

/** `parseJson` in steps. A reviver could read long integers too, but in one step, and seven times as slowly. */
export function* parsing(text: string, limits: Limits): Generator<void, unknown> {
  const longRuns = scan(text, limits);
  yield;
  if (longRuns.length === 0) return JSON.parse(text) as unknown;
  const mark = randomBytes(9).toString("base64");
  const quoted = yield* quoting(text, longRuns, mark);
  yield;
  const value: unknown = JSON.parse(quoted);
  yield;
  return yield* unquoting(value, mark);
}

/** `JSON.parse`, within limits, and with integers past 2^53 as `bigint` instead of rounded. */
export function parseJson(text: string, limits: Limits = { depth: MAX_DEPTH, values: Infinity }): unknown {
  // A short text cannot take much memory, and its values are quicker to look over than its characters.
  if (text.length <= Math.min(SHORT_TEXT, limits.values)) {
    const value: unknown = JSON.parse(text);
    if (isOrdinary(value, limits.depth)) return value;
  }
  return atOnce(parsing(text, limits));
}

/** `JSON.stringify` for what `parseJson` gives. */
export function stringifyJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    const mark = randomUUID();
    const marked = (_key: string, item: unknown): unknown => (typeof item === "bigint" ? mark + String(item) : item);
    return JSON.stringify(value, marked, indent).replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1");
  }
}

/** JSON that a user could have damaged, such as an annotation: `undefined` if it does not parse. */
export function parseJsonOrNothing(text: string | undefined): unknown {
  try {
    return text === undefined ? undefined : parseJson(text);
  } catch {
    return undefined;
  }
}

// eslint-disable-next-line no-control-regex -- these are the characters that JSON escapes
const NEEDS_NO_ESCAPE = /^[^"\\\u0000-\u001f\ud800-\udfff]*$/;
const jsonString = (text: string): string => (NEEDS_NO_ESCAPE.test(text) ? `"${text}"` : JSON.stringify(text));

/** Most maps have a few keys, and `sort` takes longer to set up than to sort those. */
function sortedKeys(map: object): string[] {
  const keys = Object.keys(map);
  if (keys.length > 24) return keys.sort();
  for (const [from, key] of keys.entries()) {
    let to = from;
    for (let before; to > 0 && (before = keys[to - 1] ?? "") > key; to--) keys[to] = before;
    keys[to] = key;
  }
  return keys;
}

type Spill = (piece: string) => void;
const PIECE_LENGTH = 16_384;

function appended(text: string, value: unknown, spill: Spill | undefined): string {
  if (spill && text.length > PIECE_LENGTH) {
    spill(text);
    text = "";
  }
  if (typeof value === "string") return text + jsonString(value);
  if (typeof value !== "object" || value === null) return text + String(value);
  let comma = "";
  if (Array.isArray(value)) {
    text += "[";
    for (const item of value) {
      text = appended(text + comma, item, spill);
      comma = ",";
    }
    return `${text}]`;
  }
  text += "{";
  for (const key of sortedKeys(value)) {
    const member = (value as Record<string, unknown>)[key];
    if (member === undefined) continue;
    text = appended(`${text}${comma}${jsonString(key)}:`, member, spill);
    comma = ",";
  }
  return `${text}}`;
}

/**
 * The RFC 8785 form of a value. An integer past 2^53, which the RFC does not cover, keeps its digits. With `spill`, a
 * long text is handed over in pieces as it grows, and only the last is returned.
 */
export const canonicalJson = (value: unknown, spill?: Spill): string => appended("", value, spill);

/** `canonicalJson` in steps, for a value so large that other work must run meanwhile. All of it goes to `spill`. */
export function* canonicalizing(root: unknown, spill: Spill): Generator<void, void> {
  let text = "";
  function* members(parent: object): Generator<void, void> {
    const isList = Array.isArray(parent);
    let comma = "";
    text += isList ? "[" : "{";
    for (const key of isList ? parent.keys() : sortedKeys(parent)) {
      const member = (parent as Record<string | number, unknown>)[key];
      if (member === undefined && !isList) continue;
      text += typeof key === "string" ? `${comma}${jsonString(key)}:` : comma;
      comma = ",";
      if (typeof member === "object" && member !== null) yield* members(member);
      else text += canonicalJson(member);
      if (text.length <= PIECE_LENGTH) continue;
      spill(text);
      text = "";
      yield;
    }
    text += isList ? "]" : "}";
  }
  if (typeof root === "object" && root !== null) yield* members(root);
  else text = canonicalJson(root);
  spill(text);
}

/** Whether two values are the same JSON: key order and `undefined` members do not count. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => sameJson(item, b[i]));
  if (!isRecord(a) || !isRecord(b)) return false;
  for (const key in a) if (!sameJson(a[key], Object.hasOwn(b, key) ? b[key] : undefined)) return false;
  for (const key in b) if (b[key] !== undefined && !Object.hasOwn(a, key)) return false;
  return true;
}

/** The RFC 7386 merge patch that turns one object into another. */
export function mergePatch(from: Record<string, unknown>, to: Record<string, unknown>): Record<string, unknown> {
  const changed = Object.keys({ ...from, ...to }).filter((key) => !sameJson(valueAt(from, key), valueAt(to, key)));
  return Object.fromEntries(
    changed.map((key) => {
      const [before, after] = [valueAt(from, key), valueAt(to, key)];
      return [key, isRecord(before) && isRecord(after) ? mergePatch(before, after) : (after ?? null)];
    }),
  );
}
