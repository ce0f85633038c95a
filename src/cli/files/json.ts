import { type JSONVisitor, printParseErrorCode, visit } from "jsonc-parser";
import { decimal } from "./scalars.ts";
import { type Lines, orFault, type Part, type Placed, Unreadable } from "./source.ts";

const BAD_STRING = "a string that ends on its line, with tabs and backslashes escaped";
const EXPECTED: Record<string, string> = {
  ColonExpected: '":"',
  InvalidSymbol: "a value, a key in double quotes, a comma or a bracket",
  PropertyNameExpected: "a key in double quotes",
  UnexpectedEndOfNumber: "a digit",
  ValueExpected: "a value",
};

/** A fault of syntax, as against a limit. */
export class NotJson extends Unreadable {}

/** To the library, the next value of a stream is a fault too. Made once, as a stack trace costs more than a value. */
const NEXT_VALUE = new Unreadable("another value follows");

/** Reads the first JSON value of a text. `stop` is where the next value starts, or where the fault is. */
export function readJson({ text, lineAt }: Part, lines: Lines): { document: Placed | Unreadable; stop: number } {
  const open: object[] = [];
  const root: Placed = { value: undefined, line: 0 };
  let key = { name: "", offset: 0 };
  let stop = 0;

  function add(value: unknown, offset: number): void {
    const parent = open.at(-1);
    if (parent === undefined) Object.assign(root, { value, line: lineAt(offset) });
    else if (Array.isArray(parent)) lines.put(parent, parent.length, value, lineAt(offset));
    else lines.put(parent, key.name, value, lineAt(key.offset));
  }
  function begin(collection: object, offset: number): void {
    stop = offset;
    add(lines.track(collection, open.length + 1, lineAt(offset)), offset);
    open.push(collection);
  }
  function expected(what: string, offset: number): never {
    stop = offset;
    if (root.value !== undefined && open.length === 0) throw NEXT_VALUE;
    const why = text[offset] === "/" ? "it cannot have comments; remove this one" : `expected ${what}`;
    throw new NotJson(`not valid JSON: ${why}`, lineAt(offset));
  }
  // The library also reports an end, of no length, where the text is cut short.
  const end = (_: number, length: number): unknown => length > 0 && open.pop();
  const visitor: JSONVisitor = {
    onObjectBegin: (offset) => begin({}, offset),
    onArrayBegin: (offset) => begin([], offset),
    onObjectEnd: end,
    onArrayEnd: end,
    onObjectProperty: (name, offset) => (key = { name, offset }),
    onLiteralValue(value: unknown, offset, length) {
      const literal = text.slice(offset, offset + length);
      // The library builds a string from two pieces for each escape, and V8 would keep every piece.
      if (typeof value !== "number") add(JSON.parse(literal), offset);
      else add(decimal(literal) ?? expected("a smaller number", offset), offset);
    },
    onError(code, offset) {
      const name = printParseErrorCode(code);
      const separator = `"," or "${Array.isArray(open.at(-1)) ? "]" : "}"}"`;
      expected(EXPECTED[name] ?? (/^(?:Comma|Close)/.test(name) ? separator : BAD_STRING), offset);
    },
  };
  const fault = orFault(() => void visit(text, visitor, { disallowComments: true }));
  if (fault === undefined) return { document: root, stop: text.length };
  return { document: fault === NEXT_VALUE ? root : fault, stop };
}
