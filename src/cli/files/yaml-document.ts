import { Composer, type CST, type ErrorCode, type ParsedNode, Parser, type YAMLError } from "yaml";
import { MAX_DEPTH } from "../../api/json.ts";
import { type Placed, type Source, tooDeep, Unreadable } from "./source.ts";
import { LenientLexer } from "./yaml-lexer.ts";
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

/** Reads the one document between two offsets. */
export function readYaml(source: Source, start: number, end: number): Placed {
  const text = source.text.slice(start, end);
  const values = new YamlValues(source, start, end);
  const forbidden = text.search(FORBIDDEN);
  if (forbidden !== -1) {
    throw new Unreadable("not valid YAML: it has a control character; save it as UTF-8 text", values.lineAt(forbidden));
  }
  // kubectl ends the last line itself, which a block scalar keeps.
  const root = compose(parse(text.endsWith("\n") ? text : `${text}\n`, values), values);
  return { value: values.convert(root), line: values.lineAt(root?.range[0] ?? 0) };
}

function* parse(text: string, values: YamlValues): Generator<CST.Token> {
  const parser = new Parser();
  let tokens = 0;
  let hasAnchor = false;
  for (const lexeme of new LenientLexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      if (token.type === "directive") {
        throw new Unreadable("kubectl takes no % directives; remove this line", values.lineAt(token.offset));
      }
      yield token;
      // What follows a fault would only be thousands more.
      if (token.type === "error") return;
    }
    if (parser.stack.length > MAX_DEPTH + 2) throw tooDeep(values.lineAt(parser.offset));
    if (++tokens > MAX_TOKENS) {
      throw new Unreadable("the document is too large to read as YAML; split it with ---", values.lineAt(0));
    }
    // Items converted early would miss the anchors above them.
    hasAnchor ||= lexeme.startsWith("&");
    if (!hasAnchor && convertFinishedItems(parser, values)) tokens = 0;
  }
  yield* parser.end();
}

/** Takes finished items of a top-level list from the parser, so that a long `List` is never held as one tree. */
function convertFinishedItems({ stack: [, root, list] }: Parser, values: YamlValues): boolean {
  // The parser may still amend the last two.
  if (root?.type !== "block-map" || list?.type !== "block-seq" || list.items.length < LIST_BATCH + 2) return false;
  const value = { ...list, items: list.items.splice(0, LIST_BATCH) };
  const node = compose([{ type: "document", offset: list.offset, start: [], value }], values);
  if (node !== null) values.startList(node);
  return true;
}

function compose(tokens: Iterable<CST.Token>, values: YamlValues): ParsedNode | null {
  const [document, next] = new Composer(OPTIONS).compose(tokens, true);
  const [error] = document?.errors ?? [];
  if (error !== undefined) throw syntaxFault(error, values);
  if (next !== undefined && next.contents !== null && next.contents.range[0] < next.contents.range[1]) {
    const message = "kubectl ignores what follows the end of a document; put a line of --- before this";
    throw new Unreadable(message, values.lineAt(next.contents.range[0]));
  }
  return document?.contents ?? null;
}

function syntaxFault({ code, pos: [offset] }: YAMLError, values: YamlValues): Unreadable {
  const text = values.lineTextAt(offset);
  const hint = TELLTALES.find(([sign]) => sign.test(text))?.[1] ?? HINTS[code] ?? CHECK_LAYOUT;
  return new Unreadable(`not valid YAML: ${hint}`, values.lineAt(offset));
}
