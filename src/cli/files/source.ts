import { LineCounter } from "yaml";
import { MAX_DEPTH } from "../../api/json.ts";

/** Bounds memory where the size of a file does not, as with aliases. A Deployment has about twenty. */
const MAX_COLLECTIONS = 1_000_000;
export const TOO_DEEP = `the document is nested more than ${MAX_DEPTH} levels deep`;

/** A fault in a file. Its message never quotes the file, which may hold a Secret. */
export class Unreadable extends Error {
  readonly line: number | undefined;

  constructor(message: string, line?: number) {
    super(message);
    this.line = line;
  }
}

/** A value in a file, and the line that it starts on. */
export interface Placed {
  value: unknown;
  line: number;
}

/** A part of a file's text, and the file's line for an offset in that part. */
export interface Part {
  text: string;
  lineAt: (offset: number) => number;
}

export function wholeOf(text: string): Part {
  const counter = new LineCounter();
  counter.addNewLine(0);
  for (const { index } of text.matchAll(/\n/g)) counter.addNewLine(index + 1);
  return { text, lineAt: (offset) => counter.linePos(offset).line };
}

export function partOf({ text, lineAt }: Part, start: number, end = text.length): Part {
  return { text: text.slice(start, end), lineAt: (offset) => lineAt(Math.min(start + offset, end - 1)) };
}

/** The line of each key and item in the maps and lists that were read from one file. */
export class Lines {
  readonly #of = new Map<object, Record<string | number, number>>();

  /** Starts to record a map or list. A copy has the lines of its original. */
  track<T extends object>(collection: T, depth: number, line: number, original?: object): T {
    if (depth > MAX_DEPTH) throw new Unreadable(TOO_DEEP, line);
    if (this.#of.size >= MAX_COLLECTIONS) {
      throw new Unreadable(`the file has more than ${MAX_COLLECTIONS} maps and lists; split it`, line);
    }
    this.#of.set(collection, (original && this.#of.get(original)) ?? {});
    return collection;
  }

  /** As in kubectl, the last of two equal keys wins. */
  put(parent: object, key: string | number, value: unknown, line: number): void {
    define(parent, key, value);
    define(this.#of.get(parent) ?? {}, key, line);
  }

  /** What is at a path. Where that leads nowhere: `undefined`, on the line of the nearest ancestor that exists. */
  at({ value, line }: Placed, path: (string | number)[]): Placed {
    for (const key of path) {
      if (typeof value !== "object" || value === null) return { value: undefined, line };
      if (!Object.prototype.propertyIsEnumerable.call(value, key)) return { value: undefined, line };
      line = this.#of.get(value)?.[key] ?? line;
      value = Reflect.get(value, key);
    }
    return { value, line };
  }
}

/** Plain assignment to `__proto__` would change the prototype. */
export function define(target: object, key: string | number, value: unknown): void {
  if (key !== "__proto__") Reflect.set(target, key, value);
  else Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
}

/** What `read` returns, or the fault that it throws. */
export function orFault<T>(read: () => T): T | Unreadable {
  try {
    return read();
  } catch (error) {
    if (error instanceof Unreadable) return error;
    throw error;
  }
}
