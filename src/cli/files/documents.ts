import { NotJson, readJson } from "./json.ts";
import { type Lines, orFault, type Part, partOf, type Placed, Unreadable } from "./source.ts";
import { readYaml } from "./yaml.ts";

type Documents = Generator<Placed | Unreadable, void, void>;

/** A file's documents and faults, in order. Like kubectl, it cuts at lines of `---` before it parses anything. */
export function* documentsIn(file: Part, lines: Lines): Documents {
  let start = 0;
  for (const { 0: separator, 1: rest = "", index } of file.text.matchAll(/(?<![^\n])\uFEFF?---([^\n]*)\n?/g)) {
    yield* between(file, start, index, lines);
    start = index + separator.length;
    if (!/^\s*(?:#|$)/.test(rest)) {
      yield new Unreadable("kubectl takes only a comment after ---; move the rest to a new line", file.lineAt(index));
    }
  }
  yield* between(file, start, file.text.length, lines);
}

function* between(file: Part, start: number, end: number, lines: Lines): Documents {
  // Joining files with `cat` leaves their byte order marks in the middle.
  const part = partOf(file, file.text[start] === "\uFEFF" ? start + 1 : start, end);
  const first = part.text.search(/[^ \t\n]/);
  if (part.text[first] === "{") yield* jsonStream(part, first, lines);
  else if (first !== -1) yield orFault(() => readYaml(part, lines));
}

/** What starts like JSON and stops being so may be YAML: with a comment, a trailing comma or unquoted keys. */
function* jsonStream(part: Part, start: number, lines: Lines): Documents {
  for (let mayBeYaml = true; start < part.text.length;) {
    const rest = partOf(part, start);
    const { document, stop } = readJson(rest, lines);
    // YAML would take a `//` comment for part of the next key.
    if (mayBeYaml && document instanceof NotJson && rest.text[stop] !== "/") {
      const asYaml = orFault(() => readYaml(rest, lines));
      if (!(asYaml instanceof Unreadable) || !/^\{\s*"/.test(rest.text)) return yield asYaml;
    }
    yield document;
    const isFault = document instanceof Unreadable;
    mayBeYaml &&= !isFault;
    start += isFault ? nextValueAfter(rest.text, stop) : stop;
  }
}

/** Taken to be the next line that starts with a brace and is not inside a comment at the fault. */
function nextValueAfter(text: string, fault: number): number {
  const from = text.startsWith("/*", fault) ? text.indexOf("*/", fault) : Math.max(fault - 1, 0);
  const next = from === -1 ? -1 : text.indexOf("\n{", from);
  return next === -1 ? text.length : next + 1;
}
