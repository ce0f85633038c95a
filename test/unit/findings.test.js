import { join } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import { withCode } from "../../dist/framework/finding.js";
import { ROOT, textOf } from "../support/docs.js";

/** Every string in the source that stands where a `Code` is expected. No other type there is `Lowercase<string>`. */
function codesInSource() {
  const { config } = ts.readConfigFile(join(ROOT, "tsconfig.json"), ts.sys.readFile);
  const { fileNames, options } = ts.parseJsonConfigFileContent(config, ts.sys, ROOT);
  const program = ts.createProgram(fileNames, options);
  const checker = program.getTypeChecker();
  const isCode = (type) => (type?.isUnion() ? type.types.some(isCode) : type?.flags === ts.TypeFlags.StringMapping);
  const codes = new Set();
  function visit(node) {
    // In a callback whose type is inferred, nothing is expected of the string, so its property's name tells.
    if (ts.isStringLiteral(node) && (node.parent.name?.text === "code" || isCode(checker.getContextualType(node))))
      codes.add(node.text);
    ts.forEachChild(node, visit);
  }
  for (const name of fileNames) visit(program.getSourceFile(name));
  return [...codes].sort();
}

test("docs/reference/findings.md lists every code, in order, and no other", () => {
  const listed = [...textOf("docs/reference/findings.md").matchAll(/^\| `([^`]+)`/gm)].map(([, code]) => code);
  expect(listed).toEqual(codesInSource());
});

test.for([
  ["is wrong; write this", "is wrong; write this [x]"],
  ["lacks it; an administrator can run: kubectl a; b", "lacks it [x]; an administrator can run: kubectl a; b"],
  ["a; b; detach this copy first: kubectl annotate c", "a; b [x]; detach this copy first: kubectl annotate c"],
])("the code of %j leaves any command at the end", ([message, shown]) => {
  expect(withCode({ code: "x", path: [], message }).message).toBe(shown);
});
