import { either, quote } from "./text.ts";

/** A value, or everything that is wrong with the text. Each problem names what it found and what to write. */
export type Parsed<T> = { value: T; problems?: undefined } | { value?: undefined; problems: string[] };
export type Parser<T> = (text: string) => Parsed<T>;

export const refuse = (problem: string): Parsed<never> => ({ problems: [problem] });

export const MAX_ITEMS = 1000;

/** A list whose items are separated by spaces, newlines or commas. */
export function listOf<T>(parseItem: Parser<T>): Parser<T[]> {
  return (text) => {
    const words = text.split(/[\s,]+/, MAX_ITEMS + 2).filter(Boolean);
    if (words.length > MAX_ITEMS) return refuse(`has more than ${MAX_ITEMS} items; shorten the list`);
    const items = words.map((word) => parseItem(word));
    const problems = [...new Set(items.flatMap((item) => item.problems ?? []))];
    return problems.length > 0 ? { problems } : { value: items.map((item) => item.value as T) };
  };
}

/** One of these words, in any letter case. */
export function oneOf<const W extends string>(...words: W[]): Parser<W> {
  return (text) => {
    const value = words.find((word) => word.toLowerCase() === text.trim().toLowerCase());
    return value ? { value } : refuse(`${quote(text)} is not a choice; write ${either(words.map(quote))}`);
  };
}

export const boolean: Parser<boolean> = (text) => {
  const word = text.trim();
  if (/^(true|t|1|yes)$/i.test(word)) return { value: true };
  if (/^(false|f|0|no)$/i.test(word)) return { value: false };
  return refuse(`${quote(text)} is not a boolean; write "true" or "false"`);
};

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Milliseconds, from `90s`, `10m`, `1h30m` or `7d`. */
export const duration: Parser<number> = (text) => {
  const word = text.trim().toLowerCase();
  if (!/^(\d{1,6}[smhd] ?){1,4}$/.test(word))
    return refuse(`${quote(text)} is not a duration; write one like "30s" or "10m"`);
  const parts = [...word.matchAll(/(\d+)(\w)/g)];
  return { value: parts.reduce((sum, [, n, unit = ""]) => sum + Number(n) * (UNIT_MS[unit] ?? 0), 0) };
};

export const durationWithin =
  (min: string, max: string): Parser<number> =>
  (text) => {
    const parsed = duration(text);
    const [ms, low = 0, high = 0] = [parsed, duration(min), duration(max)].map(({ value }) => value);
    return ms !== undefined && (ms < low || ms > high) ? refuse(`write a duration from ${min} to ${max}`) : parsed;
  };

export const isDnsLabel = (text: string): boolean => /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(text);

export const isDnsName = (text: string): boolean =>
  text.length <= 253 && text.split(".").every((part) => /^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/.test(part));

export const isServiceName = (text: string): boolean => isDnsLabel(text) && /^[a-z]/.test(text);
