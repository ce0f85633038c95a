/** Shortens a text to `limit` characters, without splitting one in two. */
export function clip(text: string, limit: number): string {
  return text.length <= limit ? text : `${text.slice(0, limit - 3).replace(/[\ud800-\udbff]$/, "")}...`;
}

/** Makes a text safe for one line of a terminal, a header or a log: control characters are spelled out. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

// eslint-disable-next-line no-control-regex -- this is how a terminal is told of colours
export const uncoloured = (text: string): string => text.replace(/\u001b\[[\d;]*[A-Za-z]/g, "");

/** What JSON leaves as it is, and Kubernetes' YAML parser refuses or takes for a line break. */
export const UNSAFE_IN_YAML = /[\x7f-\x9f\u2028\u2029]/g;

/** A user's value, as messages show it. */
export const quote = (value: string): string => printable(JSON.stringify(clip(value, 80)));

/** A word that a shell reads as it stands, for the commands that messages suggest. */
export const shellWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

export const count = (n: number, noun: string): string => `${n} ${noun}${n === 1 ? "" : "s"}`;

/** The first few items, and how many more there are. */
export function firstFew(items: string[], limit: number, separator = ", "): string {
  const more = items.length > limit ? [`and ${items.length - limit} more`] : [];
  return [...items.slice(0, limit), ...more].join(separator);
}

/** `a`, `a or b`, `a, b or c`. */
export const either = (words: readonly string[]): string =>
  [words.slice(0, -1).join(", "), ...words.slice(-1)].filter(Boolean).join(" or ");

/** As `either`, or of many words the first few. */
export const eitherOrFirstFew = (words: string[]): string => (words.length > 5 ? firstFew(words, 5) : either(words));

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Orders by code unit, which is the same on every machine. */
export const compareText = (a: string, b: string): number => (a < b ? -1 : Number(a > b));
