// kubectl's YAML is neither 1.1 nor 1.2: it has the booleans and octals of 1.1, but no base 60 and no dates.

import type { Scalar as ScalarNode } from "yaml";
import { Unreadable } from "./source.ts";

type Scalar = string | number | bigint | boolean | null;

const spellings = (value: Scalar, words: string): [string, Scalar][] => words.split(" ").map((word) => [word, value]);
const WORDS = new Map([
  ["", null],
  ...spellings(null, "~ null Null NULL"),
  ...spellings(true, "y Y yes Yes YES on On ON true True TRUE"),
  ...spellings(false, "n N no No NO off Off OFF false False FALSE"),
  // JSON has none of these, so which one it is does not matter.
  ...spellings(NaN, ".inf .Inf .INF +.inf +.Inf +.INF -.inf -.Inf -.INF .nan .NaN .NAN"),
]);
const BASED = /^([-+]?)(0x[\da-f]+|0b[01]+|0o?[0-7]+)$/i;
const DECIMAL = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i;
const TAG_TYPES = new Map<string, (value: Scalar) => boolean>([
  ["null", (value) => value === null],
  ["bool", (value) => typeof value === "boolean"],
  ["int", (value) => typeof value === "bigint" || Number.isInteger(value)],
  ["float", (value) => typeof value === "bigint" || typeof value === "number"],
]);

export function scalarOf({ source, type, tag }: ScalarNode.Parsed, line: number): Scalar {
  const name = tag?.replace("tag:yaml.org,2002:", "");
  if (name === "binary") return Buffer.from(source, "base64").toString();
  const fits = name === undefined ? undefined : TAG_TYPES.get(name);
  if (fits === undefined && (name !== undefined || type !== "PLAIN")) return source;
  const value = plainScalar(source);
  if (fits?.(value) === false) throw new Unreadable("a value is not of the type that its tag names", line);
  if (Number.isNaN(value)) throw new Unreadable("JSON has no infinity or NaN; put the value in quotes", line);
  return value;
}

function plainScalar(text: string): Scalar {
  const word = WORDS.get(text);
  if (word !== undefined) return word;
  if (!/^(?:[-+\d]|\.\d)/.test(text)) return text;
  const bare = text.replaceAll("_", "");
  const [, sign, digits] = BASED.exec(bare) ?? [];
  if (digits !== undefined) {
    const size = BigInt(digits.replace(/^0(?=\d)/, "0o"));
    if (sign === "-" ? size <= 2n ** 63n : size < 2n ** 64n)
      return decimal(String(sign === "-" ? -size : size)) ?? text;
  }
  return (DECIMAL.test(bare) ? decimal(bare) : undefined) ?? text;
}

/** A number in decimal notation, unless it is too large for any float. An integer keeps all its digits. */
export function decimal(text: string): number | bigint | undefined {
  const value = Number(text);
  if (!Number.isFinite(value)) return undefined;
  if (value === 0) return 0;
  return Number.isSafeInteger(value) || /[.e]/i.test(text) ? value : BigInt(text);
}

/** The key that kubectl makes of a fraction: the shortest form of the nearest 32-bit float, as Go prints it. */
export function floatKey(value: number): string {
  const single = Math.fround(value);
  let digits = 1;
  while (digits < 9 && Math.fround(Number(single.toPrecision(digits))) !== single) digits++;
  const short = Number(single.toPrecision(digits));
  const isPlain = short === 0 || (Math.abs(short) >= 1e-4 && Math.abs(short) < 1e6);
  return isPlain ? String(short) : short.toExponential().replace(/(?<=e[-+])\d$/, "0$&");
}
