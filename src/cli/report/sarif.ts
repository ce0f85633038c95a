import { createHash } from "node:crypto";
import { createRequire } from "node:module";
import { printable } from "../../api/text.ts";
import { fullMessage, objectOf, type Item } from "./item.ts";
import { relativePathOf } from "./paths.ts";

const SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/** In a SARIF message, `{0}` is a placeholder (3.11.5) and `[text](target)` is a link (3.11.6). */
const plainText = (text: string): { text: string } => ({
  text: printable(text)
    .replace(/[{}]/g, "$&$&")
    .replace(/[\\[\]]/g, "\\$&"),
});

// The round trip replaces half a surrogate pair, on which encodeURIComponent throws.
const uriOf = (path: string): string => Buffer.from(path).toString().split("/").map(encodeURIComponent).join("/");

/** GitHub refuses a whole log if one result has no physical location, so an object's name stands in for a file's. */
function locationOf(item: Item): object {
  const [path, object] = [relativePathOf(item), objectOf(item)];
  return {
    physicalLocation: {
      artifactLocation: { uri: uriOf(path ?? (object || "stdin")) },
      region: { startLine: (path === undefined ? undefined : item.line) ?? 1 },
    },
    ...(object && { logicalLocations: [{ name: item.name, fullyQualifiedName: object, kind: "resource" }] }),
  };
}

/** GitHub tells alerts apart by a hash of their line, which its upload action can add only where there is one. */
function fingerprintsOf(item: Item): object | undefined {
  if (relativePathOf(item) !== undefined && item.line !== undefined) return undefined;
  return { primaryLocationLineHash: createHash("sha256").update(fullMessage(item)).digest("hex").slice(0, 32) };
}

function ruleFor(code: string): object {
  const help = plainText(`Pratique's docs/reference/findings.md says what "${code}" means.`);
  return { id: code, shortDescription: plainText(code), fullDescription: help, help };
}

/** A SARIF 2.1.0 log with one run. */
export function sarifLog(items: Item[]): object {
  const { version } = createRequire(import.meta.url)("../../../package.json") as { version: string };
  const codes = [...new Set(items.map(({ code }) => code))].sort();
  const results = items.map((item) => ({
    ruleId: item.code,
    ruleIndex: codes.indexOf(item.code),
    level: item.severity,
    message: plainText(fullMessage(item)),
    locations: [locationOf(item)],
    partialFingerprints: fingerprintsOf(item),
  }));
  const driver = { name: "pratique", version, rules: codes.map(ruleFor) };
  return { $schema: SCHEMA, version: "2.1.0", runs: [{ tool: { driver }, results }] };
}
