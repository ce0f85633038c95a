import { isUtf8 } from "node:buffer";
import { decode, encode } from "../../../api/base64.ts";
import { isRecord } from "../../../api/json.ts";
import { matchesGlob } from "../../../api/name-list.ts";
import { didYouMean } from "../../../api/nearest.ts";
import type { KubeObject } from "../../../api/object.ts";
import { matchesAny } from "../../../api/patterns.ts";
import { CONFIG_MAPS, SECRETS } from "../../../api/resources.ts";
import { either, firstFew, quote } from "../../../api/text.ts";
import type { Code } from "../../../framework/finding.ts";
import type { KeyList } from "./lists.ts";

// The keys of a ConfigMap or a Secret, on their way to a replica. No message here quotes a value.

export interface DataProblem {
  code: Code;
  message: string;
  /** It names another key of the source, so it is only for someone who may read that. */
  hint?: string;
}

export interface Entry {
  /** Its key in the source. */
  from: string;
  value: string;
  isBase64: boolean;
}

const entriesIn = (map: unknown, isBase64: boolean): [string, Entry][] =>
  Object.entries(isRecord(map) ? map : {}).map(([from, value]) => [from, { from, value: String(value), isBase64 }]);

/** A Secret's `stringData` must have been folded in. */
export const entriesOf = (resource: string, { data, binaryData }: KubeObject): Map<string, Entry> =>
  new Map([...entriesIn(data, resource === SECRETS), ...entriesIn(binaryData, true)]);

/** The entries that a list takes, under their new keys, as far as that can be done. */
export function picked(
  all: Map<string, Entry>,
  list: KeyList,
): { entries: Map<string, Entry>; problems: DataProblem[] } {
  const entries = new Map<string, Entry>();
  const problems: DataProblem[] = [];
  const [missing, spelledOut] = [new Set<string>(), new Set(list.named.values())];
  for (const [key, from] of list.named) {
    const entry = all.get(from);
    if (entry) entries.set(key, entry);
    else missing.add(from);
  }
  for (const [key, entry] of all) {
    if (spelledOut.has(key) || !list.globs.some((glob) => matchesGlob(glob, key)) || matchesAny(list.exceptions, key))
      continue;
    const rival = list.named.get(key);
    const message = `${quote(key)} and ${quote(rival ?? "")} would both be ${quote(key)}; add ${quote(`!${key}`)}, or rename one`;
    if (rival === undefined) entries.set(key, entry);
    else problems.push({ code: "duplicate", message });
  }
  const [first] = missing;
  if (first !== undefined) {
    const message = `the source has no key ${firstFew([...missing].map(quote), 5)}`;
    problems.push({ code: "missing-key", message, hint: didYouMean(first, [...all.keys()]) });
  } else if (entries.size === 0 && !list.globs.includes("*")) {
    problems.push({ code: "missing-key", message: "no key of the source matches" });
  }
  return { entries, problems };
}

function mapOf(entries: [string, Entry][], valueOf: (entry: Entry) => string): object | undefined {
  return entries.length > 0 ? Object.fromEntries(entries.map(([key, entry]) => [key, valueOf(entry)])) : undefined;
}

/** The `data` and `binaryData` of a replica of this kind. */
export function fieldsFor(to: string, from: string, all: Map<string, Entry>): { data?: object; binaryData?: object } {
  const entries = [...all];
  if (to === SECRETS) return { data: mapOf(entries, ({ value, isBase64 }) => (isBase64 ? value : encode(value))) };
  if (from === SECRETS) return { data: mapOf(entries, ({ value }) => decode(value)) };
  const [data, binaryData] = [false, true].map((wanted) =>
    mapOf(
      entries.filter(([, { isBase64 }]) => isBase64 === wanted),
      ({ value }) => value,
    ),
  );
  return { data, binaryData };
}

/** A ConfigMap's `data` holds text, and whoever reads the key there would not find it in `binaryData`. */
export function binaryProblems(to: string, from: string, entries: Map<string, Entry>): DataProblem[] {
  if (from !== SECRETS || to !== CONFIG_MAPS) return [];
  const binary = [...entries.values()].filter(({ value }) => !isUtf8(Buffer.from(value, "base64")));
  const keys = firstFew(
    binary.map((entry) => quote(entry.from)),
    5,
  );
  const message = `the source has binary data under ${keys}, and a ConfigMap holds text; leave that out, or copy to a Secret`;
  return binary.length > 0 ? [{ code: "invalid-value", message }] : [];
}

export const TOKEN_TYPE = "kubernetes.io/service-account-token";

/** The API server demands one key of each list. */
const REQUIRED_KEYS: Record<string, string[][] | undefined> = {
  "kubernetes.io/tls": [["tls.crt"], ["tls.key"]],
  "kubernetes.io/dockerconfigjson": [[".dockerconfigjson"]],
  "kubernetes.io/dockercfg": [[".dockercfg"]],
  "kubernetes.io/basic-auth": [["username", "password"]],
  "kubernetes.io/ssh-auth": [["ssh-privatekey"]],
};

/** The built-in type that one which is not seems to stand for, as `tls` does. Any type is valid. */
export const typeMeantBy = (type: string): string | undefined =>
  ["Opaque", ...Object.keys(REQUIRED_KEYS)].find(
    (known) =>
      known !== type && [known, known.replace(/.*\//, "")].some((one) => one.toLowerCase() === type.toLowerCase()),
  );

/** The keys that a Secret's type demands and its data lacks: one of each list will do. */
export function lackedKeys({ type, data }: KubeObject): string[][] {
  const required = typeof type === "string" && Object.hasOwn(REQUIRED_KEYS, type) ? REQUIRED_KEYS[type] : undefined;
  return (required ?? []).filter((keys) => !keys.some((key) => isRecord(data) && Object.hasOwn(data, key)));
}

/** What a Secret's type forbids. `wayOut` says how to get another type. */
export function typeProblems(secret: KubeObject, wayOut: () => string): DataProblem[] {
  if (secret.type === TOKEN_TYPE)
    return [{ code: "not-replicable", message: "a replica cannot be a service account token" }];
  const lacked = lackedKeys(secret).map((keys) => either(keys.map(quote)));
  if (lacked.length === 0) return [];
  const what = `a Secret of type ${String(secret.type)} must have ${lacked.join(" and ")}`;
  return [{ code: "required", message: `${what}; add that, or ${wayOut()}` }];
}
