import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { suiteFor } from "../../dist/cli/features.js";
import { DEFAULTS } from "../../dist/api/settings.js";
import { blocksIn, MANUAL, PAGES, proseOf, ROOT, textOf } from "../support/docs.js";
import { ok, PRATIQUE, run } from "../support/kube.js";

const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

function isBroken(page, link) {
  const [path, anchor] = link.split("#");
  const target = path ? join(dirname(page), path) : page;
  return !existsSync(join(ROOT, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
}

const flagsIn = (text) => text.match(/(?<![\w-])--[a-z][a-z-]*/g) ?? [];
const helpOf = async (command) => (await ok(run(process.execPath, [PRATIQUE, command, "--help"]))).stdout;

test.for(PAGES)("every link in %s leads somewhere", (page) => {
  const links = [...proseOf(page).matchAll(/\]\((?!https:)([^)]+)\)/g)].map(([, link]) => link);
  expect(links.filter((link) => isBroken(page, link))).toEqual([]);
});

test("the README has at most 150 lines, and leads to every page", () => {
  const readme = textOf("README.md");
  expect(readme.split("\n").length).toBeLessThanOrEqual(150);
  expect(MANUAL.filter((page) => !readme.includes(`](${page})`))).toEqual([]);
});

test("every annotation is on the page of annotations", () => {
  const names = [...suiteFor(DEFAULTS).annotations.keys()].map((key) => key.replace("pratique.dev/", ""));
  expect(names.filter((name) => !textOf("docs/reference/annotations.md").includes(`\`${name}\``))).toEqual([]);
});

test.for([
  ["serve", "docs/reference/configuration.md"],
  ["manifests", "docs/guides/install.md"],
  ["sandbox", "docs/reference/commands.md"],
  ["logs", "docs/reference/commands.md"],
])("every flag of %s is in %s", async ([command, page]) => {
  const documented = ["--help", ...flagsIn(textOf(page))];
  expect(flagsIn(await helpOf(command)).filter((flag) => !documented.includes(flag))).toEqual([]);
});

test.for([
  "serve",
  "manifests",
  "audit",
  "check",
  "render",
  "import",
  "plan",
  "status",
  "explain",
  "logs",
  "rotate-key",
  "sandbox",
])("the flags that the docs give to %s exist", async (command) => {
  const code = PAGES.flatMap((page) => [...blocksIn(page, "sh", "console"), ...(proseOf(page).match(/`.*?`/g) ?? [])]);
  const uses = code.flatMap((text) => text.match(new RegExp(`pratique ${command}\\b[^|>#\`\n]*`, "g")) ?? []);
  const known = flagsIn(await helpOf(command));
  expect(uses).not.toEqual([]);
  expect(uses.flatMap(flagsIn).filter((flag) => !known.includes(flag))).toEqual([]);
});
