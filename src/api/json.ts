import { randomUUID } from "node:crypto";
import { setFlagsFromString } from "node:v8";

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
  for (const key of path) value = isRecord(value) ? value[key] : undefined;
  return value;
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

/** Applies the limits before the parser spends memory, and tells whether a number might be rounded. */
function scan(text: string, limits: Limits): { hasLongNumber: boolean } {
  let depth = 0;
  let values = 0;
  let digits = 0;
  let hasLongNumber = false;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code >= ZERO && code <= NINE) {
      if (++digits === DIGITS_OF_2_53) hasLongNumber = true;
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
  return { hasLongNumber };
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

function exactInteger(_key: string, value: unknown, context?: { source?: string }): unknown {
  if (typeof value !== "number" || Number.isSafeInteger(value)) return value;
  if (context?.source === undefined) throw new RangeError("this Node.js cannot read integers above 2^53 exactly");
  return /^-?\d+$/.test(context.source) ? BigInt(context.source) : value;
}

// Revivers get the source text from Node 21 on. Node 20 has it behind a flag.
if (process.versions.node.startsWith("20.")) setFlagsFromString("--harmony-json-parse-with-source");

/** `JSON.parse`, within limits, and with integers past 2^53 as `bigint` instead of rounded. */
export function parseJson(text: string, limits: Limits = { depth: MAX_DEPTH, values: Infinity }): unknown {
  // A short text cannot take much memory, and its values are quicker to look over than its characters.
  if (text.length <= Math.min(SHORT_TEXT, limits.values)) {
    const value: unknown = JSON.parse(text);
    if (isOrdinary(value, limits.depth)) return value;
  }
  return scan(text, limits).hasLongNumber ? JSON.parse(text, exactInteger) : JSON.parse(text);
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
const NEEDS_ESCAPE = /["\\\u0000-\u001f\ud800-\udfff]/;
const jsonString = (text: string): string => (NEEDS_ESCAPE.test(text) ? JSON.stringify(text) : `"${text}"`);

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
  for (const key of Object.keys(value).sort()) {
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
  const changed = Object.keys({ ...from, ...to }).filter((key) => !sameJson(from[key], to[key]));
  return Object.fromEntries(
    changed.map((key) => {
      const [before, after] = [from[key], to[key]];
      return [key, isRecord(before) && isRecord(after) ? mergePatch(before, after) : (after ?? null)];
    }),
  );
}
