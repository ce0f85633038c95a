import { matchesGlob } from "./name-list.ts";
import { refuse, type Parsed } from "./values.ts";

/** Some names: those that are spelled out, and globs. */
export interface Patterns {
  names: Set<string>;
  globs: string[];
}

export const patternsOf = (words: string[]): Patterns => ({
  names: new Set(words.filter((word) => !word.includes("*"))),
  globs: words.filter((word) => word.includes("*")),
});

export const matchesAny = ({ names, globs }: Patterns, name: string): boolean =>
  names.has(name) || globs.some((glob) => matchesGlob(glob, name));

/** Each is a search in each name that is matched, and a Secret may have tens of thousands of keys. */
const MAX_STARS = 50;

/** The refusal of a list that has too many of `*`, if it has. */
export const tooManyStars = (text: string): Parsed<never> | undefined =>
  text.split("*", MAX_STARS + 2).length > MAX_STARS + 1
    ? refuse(`has more than ${MAX_STARS} of "*"; use fewer`)
    : undefined;
