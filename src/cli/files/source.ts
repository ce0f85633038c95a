import { LineCounter } from "yaml";
import { MAX_DEPTH } from "../../api/json.ts";

/** Bounds memory where the size of a file does not, as with aliases. A Deployment has about twenty. */
const MAX_COLLECTIONS = 1_000_000;

/** A fault in a file. Its message never quotes the file, which may hold a Secret. */
export class Unreadable extends Error {
  readonly line: number | undefined;

  constructor(message: string, line?: number) {
    super(message);
    this.line = line;
  }
}

export const tooDeep = (line: number): Unreadable =>
  new Unreadable(`the document is nested more than ${MAX_DEPTH} levels deep`, line);

export type Path = (string | number)[];

/** A value in a file, and the line that it starts on. */
export interface Placed {
  value: unknown;
  line: number;
}

/** The lines of a map's keys, or of a list's items. */
type Lines = Record<string | number, number>;

/** A file's text, and where each value that was read from it stands. */
export class Source {
  readonly text: string;
  readonly #lines = new Map<object, Lines>();
  readonly #counter = new LineCounter();

  constructor(text: string) {
    this.text = text;
    let start = 0;
    do this.#counter.addNewLine(start);
    while ((start = text.indexOf("\n", start) + 1) > 0);
  }

  lineAt(offset: number): number {
    return this.#counter.linePos(Math.min(offset, this.text.length - 1)).line;
  }

  /** Starts to record the lines of a map or list. A copy has those of its original. */
  track<T extends object>(collection: T, line: number, original?: object): T {
    if (this.#lines.size >= MAX_COLLECTIONS) {
      throw new Unreadable(`the file has more than ${MAX_COLLECTIONS} maps and lists; split it`, line);
    }
    this.#lines.set(collection, (original && this.#lines.get(original)) ?? {});
    return collection;
  }

  /** Adds a member to a map or list from this source. As in kubectl, the last of two equal keys wins. */
  put(parent: object, key: string | number, value: unknown, line: number): void {
    define(parent, key, value);
    define(this.#lines.get(parent) ?? {}, key, line);
  }

  /** What is at a path. Where that leads nowhere: `undefined`, on the line of the nearest ancestor that exists. */
  at({ value, line }: Placed, path: Path): Placed {
    for (const key of path) {
      if (typeof value !== "object" || value === null) return { value: undefined, line };
      if (!Object.prototype.propertyIsEnumerable.call(value, key)) return { value: undefined, line };
      line = this.#lines.get(value)?.[key] ?? line;
      value = Reflect.get(value, key);
    }
    return { value, line };
  }
}

/** Plain assignment to `__proto__` would change the prototype. */
function define(target: object, key: string | number, value: unknown): void {
  if (key !== "__proto__") (target as Record<string, unknown>)[key] = value;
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
