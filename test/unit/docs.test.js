import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { MANUAL, PAGES, proseOf, ROOT, textOf } from "../support/docs.js";
import { isAsShown } from "../support/guide-steps.js";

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

test.for(PAGES)("every link in %s leads somewhere", (page) => {
  const links = [...proseOf(page).matchAll(/\]\((?!https:)([^)]+)\)/g)].map(([, link]) => link);
  expect(links.filter((link) => isBroken(page, link))).toEqual([]);
});

test("the README has at most 150 lines, and the manual's index leads to every page", () => {
  expect(textOf("README.md").split("\n").length).toBeLessThanOrEqual(150);
  const index = textOf("docs/README.md");
  const missing = MANUAL.filter((page) => !index.includes(`](${page.replace("docs/", "")})`));
  expect(missing).toEqual(["docs/README.md"]);
});

test.for([
  ["the same text", "a  b\n", "a  b", true],
  ["another age, and so other padding", "web   12m3s   ok", "web   1s   ok", true],
  ["another hash", "job/a-0123456789", "job/a-abcdef0123", true],
  ["any part of a line for an ellipsis", "pod/web-x7k2p ready", "pod/web-… ready", true],
  ["a second line for an ellipsis", "a\nb c", "a… c", false],
  ["another count", "2 of 3 in sync", "3 of 3 in sync", false],
  ["a further line", "created\nWarning: x", "created", false],
  ["another duration in a sentence", "after 10m", "after 5m", false],
  ["a dot as a wildcard", "axb", "a.b", false],
])("a guide's output with %s", ([, printed, shown, isSame]) => {
  expect(isAsShown(printed, shown)).toBe(isSame);
});
