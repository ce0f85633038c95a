import { quote } from "./text.ts";
import { isDnsLabel, listOf, refuse, type Parser } from "./values.ts";

/** Names of namespaces or clusters: `team-a`, globs such as `team-*`, and exceptions such as `!team-x`. */
export interface NameList {
  names: Set<string>;
  globs: string[];
  exceptions: string[];
}

/** Each is a search in each name that is matched. */
const MAX_STARS = 2000;

const item: Parser<string> = (word) => {
  const value = word.toLowerCase();
  const pattern = value.replace(/^!/, "");
  if (isDnsLabel(pattern.replaceAll("*", "x"))) return { value };
  if (!/[.^$+?|\\()[\]{}]/.test(pattern)) {
    return refuse(`${quote(word)} is not a name; write up to 63 letters, digits and "-", or a glob such as "team-*"`);
  }
  if (/^\[[^\]]*$|^[^[]*\]$/.test(word)) return refuse(`${quote(word)} is not a name; write a list with no brackets`);
  const glob = value.replace(/^(!?)\^|\$$/g, "$1").replace(/\.[*+]/g, "*");
  const example = /^!?[a-z0-9*-]+$/.test(glob) ? quote(glob) : `names, or globs such as "team-*"`;
  return refuse(`${quote(word)} looks like a regular expression; write ${example}`);
};

export const nameList: Parser<NameList> = (text) => {
  const { value: items, problems } = listOf(item)(text);
  if (problems) return { problems };
  if (text.split("*", MAX_STARS + 2).length > MAX_STARS + 1)
    return refuse(`has more than ${MAX_STARS} of "*"; use fewer`);
  const wanted = items.filter((word) => !word.startsWith("!"));
  return {
    value: {
      names: new Set(wanted.filter((word) => !word.includes("*"))),
      globs: wanted.filter((word) => word.includes("*")),
      exceptions: items.filter((word) => word.startsWith("!")).map((word) => word.slice(1)),
    },
  };
};

/** Matches the whole name. Taking each piece at its first place is enough for `*`, so nothing backtracks. */
export function matchesGlob(glob: string, name: string): boolean {
  let star = glob.indexOf("*");
  if (star === -1) return name === glob;
  if (!name.startsWith(glob.slice(0, star))) return false;
  let at = star;
  for (let next = glob.indexOf("*", star + 1); next !== -1; star = next, next = glob.indexOf("*", star + 1)) {
    at = name.indexOf(glob.slice(star + 1, next), at);
    if (at === -1) return false;
    at += next - star - 1;
  }
  const last = glob.slice(star + 1);
  return name.length - last.length >= at && name.endsWith(last);
}
