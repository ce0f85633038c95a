// Holds the reference to the code, both ways. findings.test.js does that for the codes.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { DEFAULTS } from "../../dist/api/settings.js";
import { suiteFor } from "../../dist/cli/features.js";
import { blocksIn, PAGES, proseOf, ROOT, sectionOf, textOf } from "../support/docs.js";
import { ok, PRATIQUE, run } from "../support/kube.js";
import { declaredMetrics } from "../support/metrics.js";

const reference = (name) => textOf(`docs/reference/${name}.md`);
const captured = (text, pattern) => [...text.matchAll(pattern)].map(([, first]) => first);
const firstCells = (text) => captured(text, /^\| (`.*?) \|/gm).join("\n");
const distinct = (names) => [...new Set(names)].sort();
const notIn = (known) => (name) => !known.includes(name);

const flagsIn = (text) => text.match(/(?<![\w-])--[a-z][a-z-]*/g) ?? [];
const helpOf = async (...command) => (await ok(run(process.execPath, [PRATIQUE, ...command, "--help"]))).stdout;
const COMMANDS = captured((await helpOf()).split("Commands:")[1], /^ {2}(?!help)([a-z-]+)/gm);
const OWN_PAGES = { serve: "configuration", manifests: "installation" };

test("the table of commands has every command, and no other", () => {
  expect(captured(reference("commands"), /^\| \[`([a-z-]+)`\]/gm).sort()).toEqual(COMMANDS.toSorted());
});

test.for(COMMANDS)("the docs have every flag of %s, and give it no other", async (command) => {
  const known = captured(await helpOf(command), /^ {2}(?:-\w, )?(--[a-z-]+)/gm).filter((flag) => flag !== "--help");
  const own = command in OWN_PAGES ? reference(OWN_PAGES[command]) : sectionOf(reference("commands"), command);
  const shared = [sectionOf(reference("commands"), "Common flags"), sectionOf(reference("commands"), "Settings")];
  const settings = sectionOf(reference("configuration"), "What it does");
  expect(known.filter(notIn(flagsIn([own, ...shared, settings].join("\n"))))).toEqual([]);

  const code = PAGES.flatMap((page) => [
    ...blocksIn(page, "sh"),
    ...blocksIn(page, "console").flatMap((session) => captured(session, /^\$ (.*)/gm)),
    ...(proseOf(page).match(/`.*?`/g) ?? []),
  ]);
  const uses = code.flatMap((text) => text.match(new RegExp(`pratique ${command}\\b[^|>#\`\n]*`, "g")) ?? []);
  expect([firstCells(own), ...uses].flatMap(flagsIn).filter(notIn(["--help", ...known]))).toEqual([]);
});

test("the page of annotations has every annotation and label, and no other", () => {
  const source = readdirSync(join(ROOT, "src"), { recursive: true })
    .filter((name) => name.endsWith(".ts"))
    .map((name) => textOf(`src/${name}`))
    .join("\n")
    .replaceAll("${PREFIX}", "pratique.dev/")
    .replaceAll("${GROUP}", "pratique.dev");
  const constants = captured(source, /^(?:export )?const [A-Z_]+ = .*["`]((?:\w+\.)?pratique\.dev\/[a-z-]+)["`]/gm);
  const keys = [...suiteFor(DEFAULTS).annotations.keys(), ...constants].map((key) => key.replace(/^pratique.dev./, ""));
  const page = reference("annotations");
  const listed = [...captured(firstCells(page), /`(.*?)`/g), ...captured(page, /The finalizer `(.*?)`/g)];
  expect(distinct(listed)).toEqual(distinct(keys));
});

test("the page of metrics has every metric with its type and labels, and no other", async () => {
  const rows = reference("metrics").match(/^\| `pratique_.*/gm);
  const declared = (await declaredMetrics()).filter(({ name }) => name.startsWith("pratique_"));
  const listed = rows.map((row) => {
    const [, name, type, labels] = row.split("|");
    return [...captured(name, /`(.*?)`/g), type.trim(), ...captured(labels, /`(.*?)`/g).sort()].join(" ");
  });
  expect(listed.sort()).toEqual(
    declared.map(({ name, type, labelNames }) => [name, type, ...labelNames.toSorted()].join(" ")).sort(),
  );
});

test("the page on the installation has every value of the chart", () => {
  const mentioned = captured(reference("installation"), /`(\w+)[`.:]/g);
  expect(Object.keys(parse(textOf("chart/values.yaml"))).filter(notIn(mentioned))).toEqual([]);
});
