import { Composer, CST, type ErrorCode, Lexer, type ParsedNode, Parser } from "yaml";
import { MAX_DEPTH } from "../../api/json.ts";
import { type Lines, type Part, type Placed, TOO_DEEP, Unreadable } from "./source.ts";
import { NO_BREAK_SPACE, YamlValues } from "./yaml-values.ts";

/** The library's trees take about 200 bytes a token. This allows some 300,000 lines, more than any object has. */
const MAX_TOKENS = 3_000_000;
const LIST_BATCH = 20;

// Scalars, merges and repeated keys are left to YamlValues, which treats them as kubectl does.
const OPTIONS = { schema: "failsafe", resolveKnownTags: false, merge: false, uniqueKeys: false, strict: false };

// eslint-disable-next-line no-control-regex -- these are the characters that YAML forbids
const FORBIDDEN = /[\0-\x08\x0b-\x1f\x7f-\x84\x86-\x9f]/;

// The library's own messages can quote the file.
const CHECK_LAYOUT = "check the indentation and brackets, and quote a value that has a colon and a space in it";
const HINTS: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: "a backslash in double quotes starts no known escape; double it, or use single quotes",
  BAD_INDENT: "the indentation is uneven, or a bracket is not closed",
  BAD_SCALAR_START: "a value starts with a reserved character; put it in quotes",
  BLOCK_IN_FLOW: "a bracket is not closed, or a comma is missing",
  MISSING_CHAR: "a quote, bracket, comma, dash or colon is missing, or the indentation is uneven",
  MULTILINE_IMPLICIT_KEY: "a key needs a colon and a space after it, or the indentation is uneven",
  TAB_AS_INDENT: "a tab is used to indent; use spaces",
};

/** What a line that failed to parse may show of the cause. */
const TELLTALES: [RegExp, string][] = [
  [/^\s*```/, "this line is a Markdown fence; remove it"],
  [/^\s*\/[/*]/, "a comment starts with #, and JSON has none"],
  [/^(?:<{7}|={7}|>{7})/, "this line marks a merge conflict; resolve it"],
  [/\u00a0/, NO_BREAK_SPACE],
  [/\{\{/, "if this is a {{ template }}, render it first"],
];

export function readYaml(part: Part, lines: Lines): Placed {
  const forbidden = part.text.search(FORBIDDEN);
  if (forbidden !== -1) {
    throw new Unreadable("not valid YAML: it has a control character; save it as UTF-8 text", part.lineAt(forbidden));
  }
  const values = new YamlValues(part, lines);
  const root = compose(parse(part, values), part);
  return { value: values.convert(root), line: part.lineAt(root?.range[0] ?? 0) };
}

/**
 * YAML wants the later lines of a quoted string or of `[…]` and `{…}` to be indented past their key. kubectl does
 * not, and the library has no option for that. So a new lexer, which has seen no key, takes over at each of them.
 */
function* lex(text: string, parser: Parser): Generator<string> {
  for (let start = -1, next = 0; start < next;) {
    start = next;
    let [depth, previous] = [0, ""];
    for (const lexeme of new Lexer().lex(text.slice(start))) {
      if (start > 0 && previous === "" && lexeme === CST.DOCUMENT) continue;
      const type = previous === CST.SCALAR ? "" : (CST.tokenType(lexeme) ?? "");
      const opens = type === "flow-map-start" || type === "flow-seq-start";
      // A quoted string that stops before the end of its line is whole, and may be a key.
      const mayGoOn = opens || (type.endsWith("quoted-scalar") && text[parser.offset + lexeme.length] === "\n");
      if (mayGoOn && depth === 0 && (next = parser.offset) > start) break;
      if (opens) depth++;
      else if (depth > 0 && (type === "flow-map-end" || type === "flow-seq-end")) depth--;
      yield (previous = lexeme);
    }
  }
}

function* parse({ text, lineAt }: Part, values: YamlValues): Generator<CST.Token> {
  const parser = new Parser();
  let tokens = 0;
  let hasAnchor = false;
  // kubectl ends the last line itself, which a block scalar keeps.
  for (const lexeme of lex(text.endsWith("\n") ? text : `${text}\n`, parser)) {
    for (const token of parser.next(lexeme)) {
      if (token.type === "directive") {
        throw new Unreadable("kubectl takes no % directives; remove this line", lineAt(token.offset));
      }
      yield token;
      // What follows a fault would only be thousands more.
      if (token.type === "error") return;
    }
    if (parser.stack.length > MAX_DEPTH + 2) throw new Unreadable(TOO_DEEP, lineAt(parser.offset));
    if (++tokens > MAX_TOKENS) {
      throw new Unreadable("the document is too large to read as YAML; split it with ---", lineAt(0));
    }
    // Finished items leave the parser, so that a long `List` is never held as one tree. The parser may still amend
    // the last two, and items that left early would miss the anchors above them.
    hasAnchor ||= lexeme.startsWith("&");
    const [, root, list] = parser.stack;
    if (!hasAnchor && root?.type === "block-map" && list?.type === "block-seq" && list.items.length >= LIST_BATCH + 2) {
      const value = { ...list, items: list.items.splice(0, LIST_BATCH) };
      values.convert(compose([{ type: "document", offset: list.offset, start: [], value }], { text, lineAt }), 2);
      tokens = 0;
    }
  }
  yield* parser.end();
}

function compose(tokens: Iterable<CST.Token>, { text, lineAt }: Part): ParsedNode | null {
  const [document, next] = new Composer(OPTIONS).compose(tokens, true);
  const [error] = document?.errors ?? [];
  if (error !== undefined) {
    const [line = ""] = text.slice(text.lastIndexOf("\n", error.pos[0] - 1) + 1).split("\n", 1);
    const hint = TELLTALES.find(([sign]) => sign.test(line))?.[1] ?? HINTS[error.code] ?? CHECK_LAYOUT;
    throw new Unreadable(`not valid YAML: ${hint}`, lineAt(error.pos[0]));
  }
  const [from = 0, to = 0] = next?.contents?.range ?? [];
  if (from < to) {
    const message = "kubectl ignores what follows the end of a document; put a line of --- before this";
    throw new Unreadable(message, lineAt(from));
  }
  return document?.contents ?? null;
}
