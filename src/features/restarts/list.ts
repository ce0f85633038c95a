import { instruction } from "../../api/annotation.ts";
import { matchesAny, patternsOf, tooManyStars, type Patterns } from "../../api/patterns.ts";
import { CONFIG_MAPS, SECRETS, shortName } from "../../api/resources.ts";
import { quote } from "../../api/text.ts";
import type { Used } from "../../api/used-content.ts";
import { boolean, isDnsName, listOf, refuse, type Parsed, type Parser } from "../../api/values.ts";

/** Which objects restart a workload. */
export interface RestartList {
  /** All that its pods use. */
  isAuto: boolean;
  named: Used[];
  /** Short names, and globs of them. */
  exceptions: Patterns;
}

const KINDS = new Map([
  ...["configmap", "configmaps", "cm"].map((word) => [word, CONFIG_MAPS] as const),
  ...["secret", "secrets"].map((word) => [word, SECRETS] as const),
]);

const AUTO = "auto";

type Item = typeof AUTO | (Used & { isException: boolean });

const item: Parser<Item> = (word) => {
  const [, not = "", kind, name = ""] = /^(!?)(?:([^/]*)\/)?(.*)$/s.exec(word.toLowerCase()) ?? [];
  if (kind === undefined && !not && [AUTO, "true"].includes(name)) return { value: AUTO };
  if (/^\[|\]$/.test(word)) return refuse(`${quote(word)} is not an object; write a list with no brackets`);
  const resource = KINDS.get(kind ?? "");
  if (resource === undefined) {
    const shown = isDnsName(name) ? name : "NAME";
    const ways = `${quote(`${not}configmap/${shown}`)} or ${quote(`${not}secret/${shown}`)}`;
    return refuse(
      `${quote(word)} is not a ConfigMap or Secret; write ${not ? "" : '"true" for all that the pods use, or '}${ways}`,
    );
  }
  if (isDnsName(not ? name.replaceAll("*", "x") : name)) return { value: { resource, name, isException: not !== "" } };
  const hint = name.includes("/")
    ? "write KIND/NAME, with no namespace and no key"
    : name.includes("*")
      ? `only an exception can be a glob, as in "!secret/istio-*"`
      : `write letters, digits, "-" and "."`;
  return refuse(`${quote(word)} does not name an object; ${hint}`);
};

/** `false` is no list at all. */
function parse(text: string): Parsed<RestartList | false> {
  const flag = boolean(text).value;
  if (flag !== undefined) return { value: flag && { isAuto: true, named: [], exceptions: patternsOf([]) } };
  const { value: items, problems } = listOf(item)(text);
  if (problems) return { problems };
  if (items.length === 0) return refuse(`is empty; write "true", or a list such as "auto, !configmap/flags"`);
  const objects = items.filter((one) => one !== AUTO);
  const named = objects.flatMap(({ isException, ...object }) => (isException ? [] : object));
  const refusal = tooManyStars(text);
  if (refusal) return refusal;
  const exceptions = patternsOf(objects.filter(({ isException }) => isException).map(shortName));
  return { value: { isAuto: items.includes(AUTO) || named.length === 0, named, exceptions } };
}

export const RESTART_ON_CHANGE = instruction("restart-on-change", parse);

export const isExcepted = ({ exceptions }: RestartList, title: string): boolean => matchesAny(exceptions, title);
