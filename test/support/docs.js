import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

export const ROOT = join(import.meta.dirname, "../..");

export const MANUAL = readdirSync(join(ROOT, "docs"), { recursive: true })
  .filter((name) => name.endsWith(".md"))
  .map((name) => `docs/${name}`)
  .sort();
export const GUIDES = MANUAL.filter((page) => page === "docs/tutorial.md" || page.startsWith("docs/guides/"));
export const PAGES = ["README.md", "CONTRIBUTING.md", "certs/README.md", ...MANUAL];

export const textOf = (page) => readFileSync(join(ROOT, page), "utf8");

const FENCED = /^```(\w*)\n([^]*?)^```$/gm;

/** A page's code blocks in these languages. */
export const blocksIn = (page, ...languages) =>
  [...textOf(page).matchAll(FENCED)].filter(([, language]) => languages.includes(language)).map(([, , code]) => code);

export const proseOf = (page) => textOf(page).replace(FENCED, "");

export const sectionOf = (text, heading) => text.split(/^## /m).find((part) => part.startsWith(`${heading}\n`));

/** The code blocks under one heading, in order, each as its language and its text. */
export function blocksUnder(page, heading) {
  return [...sectionOf(textOf(page), heading).matchAll(FENCED)].map(([, language, code]) => ({ language, code }));
}
