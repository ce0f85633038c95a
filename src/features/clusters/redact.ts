import { decode, encode } from "../../api/base64.ts";
import { isRecord } from "../../api/json.ts";
import { redacting, secretsOf } from "../../api/redact.ts";
import type { Files } from "./record.ts";
import type { Spec } from "./schema.ts";

/** Secrets here are whole files, such as a kubeconfig, whose shorter words a log needs too. */
const SHORTEST_PART = 12;

/** What looks secret, for those that a stage prints and never declares. */
const SECRET_PATTERNS = [
  /-----BEGIN [A-Z ]+-----[^]*?(-----END [A-Z ]+-----|$)/g,
  // The end of a log may begin inside such a block.
  /^(?:(?!-----BEGIN )[^])*?-----END [A-Z ]+-----/g,
  /^\s*(?:[A-Za-z\d+/]{64,76}\r?\n)+(?:[A-Za-z\d+/=]+(?=\r?\n|$))?/g,
  /(?<![\w+/-])(?=[A-Za-z+/_-]*\d)[\w+/-]{40,}={0,2}/g,
  /\b[a-z0-9]{6}\.[a-z0-9]{16}\b/g,
  /(?<=(password|passwd|token|secret|key)["']? ?[=:] ?["']?)[^\s"',]+/gi,
  /(?<=\bBearer )\S+/gi,
  /(?<=:\/\/[^\s/:@]{1,100}:)[^\s/@]+(?=@)/g,
];

/** A file's lines, and the values in those like `PIN=58213`, may be secrets however short they are. */
function* piecesOf(files: Iterable<string>): Generator<string> {
  for (const file of files) {
    yield file;
    for (const whole of file.split("\n")) {
      const line = whole.trim();
      if (line !== file) yield line;
      const value = /^[^=:]+[=:] *["']?(.+?)["']?,?$/s.exec(line)?.[1];
      if (value !== undefined) yield value;
    }
  }
}

/** A login such as `root` is part of many words. Any other secret may be run together with one, as in `-proot`. */
const isLogin = ([key, data]: [string, string]): boolean =>
  /^user(name)?$/.test(key) && /^[a-z]{4,11}$/.test(decode(data).trim());

/** A letter that ends an escape of JSON or of a URL is no part of the word after it. */
const WORD_START = String.raw`(?<=^|[^a-z]|\\[bfnrt]|(?:%|\\u\w\w)\w\w)`;

function textsIn(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(textsIn);
  if (!isRecord(value)) return typeof value === "string" || typeof value === "number" ? [String(value)] : [];
  return Object.entries(value).flatMap(([key, member]) => textsIn(key.length < SHORTEST_PART ? member : [key, member]));
}

/** The texts that a KubeCluster's writer may choose freely. */
export const paramsIn = ({ params, pools, loadBalancers = [] }: Spec): string[] =>
  textsIn([params, ...[...pools, ...loadBalancers].map((one) => one.params)]);

/** Takes the nodes' addresses out of one file. Status shows them anyway, and a message needs them to say which node failed. */
export function withoutAddresses(files: Files, name: string, nodes: { host?: string; address?: string }[] = []): Files {
  const addresses = new Set(nodes.flatMap(({ host, address }) => [host, address]));
  const [data, blank] = [files[name], (word: string): string => (addresses.has(word) ? "\n" : word)];
  return data === undefined ? files : { ...files, [name]: encode(decode(data).replace(/[\w.-]+/g, blank)) };
}

/** What a stage was given, and the secrets that it has just declared. */
interface Known {
  /** The credentials, and the data of each of the recipe's Secrets. */
  given: Files[];
  secrets: Files;
  declared: string[];
}

/** Hides what is known to be secret, and whatever looks like it. It can be paused at each `yield`. */
export function redactingAll(texts: string[], { given, secrets, declared }: Known): Generator<void, string[]> {
  const logins = given.flatMap(({ user = "", username = "" }) => Object.entries({ user, username }).filter(isLogin));
  function* files(): Generator<string> {
    for (const data of given) {
      for (const key in data) {
        const value = data[key] ?? "";
        yield* isLogin([key, value]) ? [value, encode(decode(value).trim())] : secretsOf({ value });
      }
    }
    yield* secretsOf(secrets);
    yield* declared;
  }
  const words = logins.map(([, data]) => new RegExp(`${WORD_START}${decode(data).trim()}(?![a-z])`, "g"));
  return redacting(texts, piecesOf(files()), { shortestPart: SHORTEST_PART, suspects: [...SECRET_PATTERNS, ...words] });
}
