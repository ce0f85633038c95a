import { isAlias, isMap, isScalar, isSeq, type ParsedNode, type YAMLMap, type YAMLSeq } from "yaml";
import { isRecord } from "../../api/json.ts";
import { floatKey, scalarOf } from "./scalars.ts";
import { define, type Lines, type Part, Unreadable } from "./source.ts";

// What aliases may add to a document, counted in values. A long string counts as several.
const ALIAS_BUDGET = { base: 10_000, perCharacter: 4, most: 2_000_000, charactersPerValue: 32 };
export const NO_BREAK_SPACE = "this line has a no-break space, as copied from a web page; type a plain space";

/** Turns the nodes of one YAML document into the JSON that kubectl would send. */
export class YamlValues {
  /** Lists under a top-level key, by offset. A long one comes as several nodes. */
  readonly #lists = new Map<number, unknown[]>();
  readonly #anchors = new Map<string, unknown>();
  readonly #lines: Lines;
  readonly #lineOf: (node: ParsedNode) => number;
  #budget: number;

  constructor({ text, lineAt }: Part, lines: Lines) {
    this.#lines = lines;
    this.#lineOf = (node) => lineAt(node.range[0]);
    this.#budget = Math.min(ALIAS_BUDGET.base + ALIAS_BUDGET.perCharacter * text.length, ALIAS_BUDGET.most);
  }

  convert(node: ParsedNode | null, depth = 1): unknown {
    if (node === null) return null;
    const line = this.#lineOf(node);
    if (isAlias(node)) {
      if (this.#anchors.has(node.source)) return this.#copy(this.#anchors.get(node.source), depth, line);
      throw new Unreadable("this alias has no finished anchor before it; quote a value that starts with *", line);
    }
    if (node.anchor !== undefined) this.#anchors.delete(node.anchor);
    const value = isScalar(node)
      ? scalarOf(node, line)
      : isMap(node)
        ? this.#map(node, depth)
        : this.#list(node, depth);
    if (node.anchor !== undefined) this.#anchors.set(node.anchor, value);
    return value;
  }

  #list(node: YAMLSeq.Parsed, depth: number): unknown[] {
    const list = this.#lists.get(node.range[0]) ?? this.#lines.track([], depth, this.#lineOf(node));
    if (depth === 2) this.#lists.set(node.range[0], list);
    for (const item of node.items)
      this.#lines.put(list, list.length, this.convert(item, depth + 1), this.#lineOf(item));
    return list;
  }

  #map(node: YAMLMap.Parsed, depth: number): object {
    const map = this.#lines.track({}, depth, this.#lineOf(node));
    for (const { key, value } of node.items) {
      const line = this.#lineOf(key);
      const isMerge = isScalar(key) && key.type === "PLAIN" && key.source === "<<";
      if (isMerge) this.#merge(map, this.convert(value, depth), line);
      else this.#lines.put(map, this.#key(key, line), this.convert(value, depth + 1), line);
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
        this.#lines.put(map, key, value[key], this.#lines.at({ value, line }, [key]).line);
      }
    }
  }

  #copy(value: unknown, depth: number, line: number): unknown {
    this.#budget -= 1 + (typeof value === "string" ? value.length / ALIAS_BUDGET.charactersPerValue : 0);
    if (this.#budget < 0) throw new Unreadable("the document's aliases expand too far; use fewer of them", line);
    if (typeof value !== "object" || value === null) return value;
    const copy = this.#lines.track(Array.isArray(value) ? [] : {}, depth, line, value);
    for (const [key, item] of Object.entries(value)) {
      if (!Array.isArray(value)) this.#copy(key, depth, line);
      define(copy, key, this.#copy(item, depth + 1, line));
    }
    return copy;
  }
}

const isInteger = (node: ParsedNode): boolean => isScalar(node) && /^[-+]?(?:0x|[^.e]*$)/i.test(node.source);
