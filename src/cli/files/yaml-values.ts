import { isAlias, isMap, isScalar, isSeq, type ParsedNode, type Scalar as ScalarNode, type YAMLMap } from "yaml";
import { isRecord, MAX_DEPTH } from "../../api/json.ts";
import { floatKey, plainScalar, type Scalar } from "./scalars.ts";
import { type Source, tooDeep, Unreadable } from "./source.ts";

// What aliases may add to a document, counted in values. A long string counts as several.
const ALIAS_BUDGET = { base: 10_000, perCharacter: 4, most: 2_000_000, charactersPerValue: 32 };
export const NO_BREAK_SPACE = "this line has a no-break space, as copied from a web page; type a plain space";
const STANDARD_TAG = "tag:yaml.org,2002:";
const TAG_TYPES = new Map<string, (value: Scalar) => boolean>([
  ["null", (value) => value === null],
  ["bool", (value) => typeof value === "boolean"],
  ["int", (value) => typeof value === "bigint" || Number.isInteger(value)],
  ["float", (value) => typeof value === "bigint" || typeof value === "number"],
]);

/** Turns the nodes of one YAML document into the JSON that kubectl would send. */
export class YamlValues {
  /** The first items of lists that were converted ahead of the rest, by the offset of the list. */
  readonly #started = new Map<number, unknown[]>();
  readonly #anchors = new Map<string, unknown>();
  readonly #source: Source;
  readonly #start: number;
  readonly #end: number;
  #budget: number;

  constructor(source: Source, start: number, end: number) {
    this.#source = source;
    this.#start = start;
    this.#end = end;
    this.#budget = Math.min(ALIAS_BUDGET.base + ALIAS_BUDGET.perCharacter * (end - start), ALIAS_BUDGET.most);
  }

  /** The file's line for an offset in the document. */
  lineAt(offset: number): number {
    return this.#source.lineAt(Math.min(this.#start + offset, this.#end - 1));
  }

  lineTextAt(offset: number): string {
    const text = this.#source.text.slice(this.#start, this.#end);
    return text.slice(text.lastIndexOf("\n", offset - 1) + 1).split("\n", 1)[0] ?? "";
  }

  /** Converts the next items of a list under a top-level key. The node that holds its last items continues it. */
  startList(node: ParsedNode): void {
    this.#started.set(node.range[0], this.convert(node, 2) as unknown[]);
  }

  convert(node: ParsedNode | null, depth = 1): unknown {
    if (node === null) return null;
    const line = this.lineAt(node.range[0]);
    if (isAlias(node)) {
      const anchored = this.#anchors.get(node.source);
      if (anchored !== undefined) return this.#copy(anchored, depth, line);
      throw new Unreadable("this alias has no finished anchor before it; quote a value that starts with *", line);
    }
    if (!isScalar(node) && depth > MAX_DEPTH) throw tooDeep(line);
    if (node.anchor !== undefined) this.#anchors.delete(node.anchor);
    let value: unknown;
    if (isScalar(node)) value = scalarOf(node, line);
    else value = isMap(node) ? this.#map(node, depth) : this.#list(node.items, node.range[0], depth);
    if (node.anchor !== undefined) this.#anchors.set(node.anchor, value);
    return value;
  }

  #list(items: ParsedNode[], offset: number, depth: number): unknown[] {
    const list = this.#started.get(offset) ?? this.#source.track<unknown[]>([], this.lineAt(offset));
    for (const item of items) {
      this.#source.put(list, list.length, this.convert(item, depth + 1), this.lineAt(item.range[0]));
    }
    return list;
  }

  #map(node: YAMLMap.Parsed, depth: number): object {
    const map = this.#source.track({}, this.lineAt(node.range[0]));
    for (const { key, value } of node.items) {
      const line = this.lineAt(key.range[0]);
      const isMerge = isScalar(key) && key.type === "PLAIN" && key.source === "<<";
      if (isMerge) this.#merge(map, this.convert(value, depth), line);
      else this.#source.put(map, this.#key(key, line), this.convert(value, depth + 1), line);
    }
    return map;
  }

  #key(node: ParsedNode, line: number): string {
    if (isMap(node)) throw new Unreadable("a key is a map; if this is a {{ template }}, render it first", line);
    const key = isSeq(node) ? null : this.convert(node);
    if (typeof key === "string" && key.startsWith("\u00a0")) throw new Unreadable(NO_BREAK_SPACE, line);
    if (typeof key === "string") return key;
    if (typeof key === "number") return isInteger(node) ? String(key) : floatKey(key);
    if (typeof key === "boolean" || typeof key === "bigint") return String(key);
    throw new Unreadable("a key is empty, null or a list; put it in quotes", line);
  }

  /** In kubectl, unlike the specification, a merge overwrites the keys written above it. */
  #merge(map: object, merged: unknown, line: number): void {
    for (const value of [merged].flat().reverse()) {
      if (!isRecord(value)) throw new Unreadable("<< must be followed by a map, or a list of maps", line);
      for (const key of Object.keys(value)) {
        this.#source.put(map, key, value[key], this.#source.at({ value, line }, [key]).line);
      }
    }
  }

  #copy(value: unknown, depth: number, line: number): unknown {
    this.#budget -= 1 + (typeof value === "string" ? value.length / ALIAS_BUDGET.charactersPerValue : 0);
    if (this.#budget < 0) throw new Unreadable("the document's aliases expand too far; use fewer of them", line);
    if (typeof value !== "object" || value === null) return value;
    if (depth > MAX_DEPTH) throw tooDeep(line);
    const copy = Array.isArray(value)
      ? value.map((item) => this.#copy(item, depth + 1, line))
      : Object.fromEntries(
          Object.entries(value).map(([key, item]) => [
            this.#copy(key, depth, line) as string,
            this.#copy(item, depth + 1, line),
          ]),
        );
    return this.#source.track(copy, line, value);
  }
}

const isInteger = (node: ParsedNode): boolean => isScalar(node) && /^[-+]?(?:0x|[^.e]*$)/i.test(node.source);

function scalarOf({ source, type, tag }: ScalarNode.Parsed, line: number): Scalar {
  const name = tag?.replace(STANDARD_TAG, "");
  if (name === "binary") return Buffer.from(source, "base64").toString();
  const fits = name === undefined ? undefined : TAG_TYPES.get(name);
  if (fits === undefined && (name !== undefined || type !== "PLAIN")) return source;
  const value = plainScalar(source);
  if (fits?.(value) === false) throw new Unreadable("a value is not of the type that its tag names", line);
  if (typeof value !== "number" || Number.isFinite(value)) return value;
  throw new Unreadable("JSON has no infinity or NaN; put the value in quotes", line);
}
