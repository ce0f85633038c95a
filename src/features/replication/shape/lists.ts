import { PREFIX } from "../../../api/annotation.ts";
import { isDataKey } from "../../../api/data.ts";
import { matchesAny, patternsOf, tooManyStars, type Patterns } from "../../../api/patterns.ts";
import { CONFIG_MAPS, SECRETS } from "../../../api/resources.ts";
import { isLabelKey } from "../../../api/selector.ts";
import { quote } from "../../../api/text.ts";
import { isDnsName, listOf, refuse, type Parsed, type Parser } from "../../../api/values.ts";
import { LAST_APPLIED } from "../../../api/object.ts";

// The values of `replicate-as`, `replicate-keys` and `replicate-metadata`, and of the same fields of a Replication.

export const QUOTE_EXCEPTIONS = 'in YAML, what starts with "!" needs quotes';

function wordsIn(text: string, item: Parser<string>): Parsed<{ wanted: string[]; exceptions: Patterns }> {
  const { value: words, problems } = listOf(item)(text);
  if (problems) return { problems };
  if (words.length === 0) return refuse(`is empty; name a key, or remove it; ${QUOTE_EXCEPTIONS}`);
  const refusal = tooManyStars(text);
  if (refusal) return refusal;
  const exceptions = patternsOf(words.filter((word) => word.startsWith("!")).map((word) => word.slice(1)));
  return { value: { wanted: words.filter((word) => !word.startsWith("!")), exceptions } };
}

export interface KeyList {
  /** The source's key for each of the replica's that is spelled out. */
  named: Map<string, string>;
  globs: string[];
  exceptions: Patterns;
}

const keyItem: Parser<string> = (value) => {
  const sides = value.split("=");
  if (sides.length > 1) {
    const isRename = sides.length === 2 && sides.every(isDataKey);
    return isRename ? { value } : refuse(`${quote(value)} is not a renaming; write NEW=OLD, with both keys in full`);
  }
  if (isDataKey(value.replace(/^!/, "").replaceAll("*", "x"))) return { value };
  return refuse(`${quote(value)} is not a key; write letters, digits, "-", "_" and ".", or a glob such as "*.crt"`);
};

/** `ca.pem=ca.crt, *.conf, !local.conf`. With exceptions alone, it takes every other key. */
export const keyList: Parser<KeyList> = (text) => {
  const joined = text.split("=").map((piece) => piece.trim());
  const { value, problems } = wordsIn(joined.join("="), keyItem);
  if (problems) return { problems };
  const { wanted, exceptions } = value;
  const named = new Map<string, string>();
  const clashes: string[] = [];
  for (const word of wanted.filter((one) => !one.includes("*"))) {
    const [to = "", from = to] = word.split("=");
    const earlier = named.get(to) ?? from;
    if (earlier !== from) clashes.push(`${quote(earlier)} and ${quote(from)} would both be ${quote(to)}; rename one`);
    if (matchesAny(exceptions, from)) clashes.push(`${quote(from)} is both named and excepted; remove one`);
    named.set(to, from);
  }
  const globs = wanted.length === 0 ? ["*"] : wanted.filter((word) => word.includes("*"));
  return clashes.length > 0 ? { problems: clashes } : { value: { named, globs, exceptions } };
};

export interface MetadataList {
  /** Keys to copy that would otherwise stay behind. */
  named: Set<string>;
  exceptions: Patterns;
}

const metadataItem: Parser<string> = (value) => {
  const key = value.replace(/^!/, "");
  if (key.includes("*") ? !/^[\w.*/-]+$/.test(key) : !isLabelKey(key))
    return refuse(`${quote(value)} is not the key of a label or an annotation`);
  if (key !== value) return { value };
  // A glob would also take in the keys by which an operator finds what to delete.
  if (key.includes("*"))
    return refuse(`${quote(value)} is a glob; write ${quote(`!${key}`)} to leave those out, or name each key to copy`);
  if (key.startsWith(PREFIX) || key === LAST_APPLIED) return refuse(`${quote(key)} is never copied; remove it`);
  return { value };
};

/** `!operator.example/*, argocd.argoproj.io/secret-type`. */
export const metadataList: Parser<MetadataList> = (text) => {
  const { value, problems } = wordsIn(text, metadataItem);
  if (problems) return { problems };
  const both = value.wanted.filter((key) => value.exceptions.names.has(key));
  if (both.length > 0) return { problems: both.map((key) => `${quote(key)} is both named and excepted; remove one`) };
  return { value: { named: new Set(value.wanted), exceptions: value.exceptions } };
};

export const objectName: Parser<string> = (text) => {
  const value = text.trim();
  return isDnsName(value)
    ? { value }
    : refuse(`${quote(text)} is not a name; write up to 253 small letters, digits, "-" and "."`);
};

/** The kinds that can become each other, as kubectl takes them. */
export const dataKind: Parser<string> = (text) => {
  if (/^(cm|configmaps?)$/i.test(text.trim())) return { value: CONFIG_MAPS };
  if (/^secrets?$/i.test(text.trim())) return { value: SECRETS };
  return refuse(`${quote(text)} is not a kind that a replica can become; write "configmap" or "secret"`);
};

/** `NAME`, `configmap/NAME` or `secret/NAME`. */
export const replicaName: Parser<{ resource?: string; name: string }> = (text) => {
  const slash = text.indexOf("/");
  const kind = slash === -1 ? undefined : dataKind(text.slice(0, slash));
  const name = objectName(text.slice(slash + 1));
  if (name.problems || kind?.problems) return { problems: [...(kind?.problems ?? []), ...(name.problems ?? [])] };
  return { value: { resource: kind?.value, name: name.value } };
};
