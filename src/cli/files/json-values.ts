import { MAX_DEPTH } from "../../api/json.ts";
import { decimal } from "./scalars.ts";
import { type Placed, type Source, tooDeep, Unreadable } from "./source.ts";

const SPACE = /[ \t\n]*/y;
const LITERAL = /true|false|null/y;
const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?/y;
const STRING_STOP = /["\n]|\\./g;

/** A fault of syntax, as against a limit. */
export class NotJson extends Unreadable {}

/** Reads JSON values one after another. `JSON.parse` would tell neither their lines nor where each one ends. */
export class JsonReader {
  /** Where it reads next; after a fault, where that is. */
  offset: number;
  readonly #source: Source;
  readonly #text: string;

  constructor(source: Source, start: number, end: number) {
    this.offset = start;
    this.#source = source;
    this.#text = source.text.slice(0, end);
  }

  /** The next character that is not white space, or "" at the end. */
  peek(): string {
    this.#take(SPACE);
    return this.#text.charAt(this.offset);
  }

  read(): Placed {
    const line = this.#line();
    return { value: this.#value(1), line };
  }

  #value(depth: number): unknown {
    const first = this.peek();
    if (first === "{" || first === "[") return this.#collection(first === "{", depth);
    if (first === '"') return this.#string();
    const literal = this.#take(LITERAL);
    if (literal !== undefined) return JSON.parse(literal);
    return decimal(this.#take(NUMBER) ?? this.#expected("a value")) ?? this.#expected("a smaller number");
  }

  #collection(isMap: boolean, depth: number): object {
    if (depth > MAX_DEPTH) throw tooDeep(this.#line());
    const collection = this.#source.track(isMap ? {} : [], this.#line());
    const close = isMap ? "}" : "]";
    this.offset++;
    if (this.#skip(close)) return collection;
    let index = 0;
    do {
      const line = this.#line();
      const key = isMap ? this.#key() : index++;
      this.#source.put(collection, key, this.#value(depth + 1), line);
    } while (this.#skip(","));
    return this.#skip(close) ? collection : this.#expected(`"," or "${close}"`);
  }

  #key(): string {
    const key = this.peek() === '"' ? this.#string() : this.#expected("a key in double quotes");
    return this.#skip(":") ? key : this.#expected('":"');
  }

  #string(): string {
    STRING_STOP.lastIndex = this.offset + 1;
    let stop = STRING_STOP.exec(this.#text);
    while (stop?.[0].length === 2) stop = STRING_STOP.exec(this.#text);
    try {
      const value = JSON.parse(this.#text.slice(this.offset, STRING_STOP.lastIndex)) as string;
      this.offset = STRING_STOP.lastIndex;
      return value;
    } catch {
      return this.#expected("a string that ends on its line, with tabs and backslashes escaped");
    }
  }

  #take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.offset;
    const token = pattern.exec(this.#text)?.[0];
    this.offset += token?.length ?? 0;
    return token;
  }

  #skip(character: string): boolean {
    const found = this.peek() === character;
    if (found) this.offset++;
    return found;
  }

  #line(): number {
    this.peek();
    return this.#source.lineAt(Math.min(this.offset, this.#text.length - 1));
  }

  #expected(what: string): never {
    const why = this.peek() === "/" ? "it cannot have comments; remove this one" : `expected ${what}`;
    throw new NotJson(`not valid JSON: ${why}`, this.#line());
  }
}
