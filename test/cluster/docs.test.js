import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { parseAllDocuments } from "yaml";
import { CLASSES } from "../../dist/features/preflight/codes.js";
import { app } from "../support/apps.js";
import { blocksIn, GUIDES, PAGES, ROOT } from "../support/docs.js";
import { test } from "../support/fixtures.js";
import { ok } from "../support/kube.js";
import { workload } from "../support/objects.js";
import { label } from "../support/preflight.js";

/** The docs show whole objects, parts of an App, and annotations. */
function objectFor(ns, shown) {
  if (shown.kind) return shown;
  if (shown.spec || shown.patches) return app(ns, "shown", shown.spec ?? shown);
  const object = workload(ns, "shown");
  return { ...object, metadata: { ...object.metadata, annotations: shown } };
}

const isKustomization = (shown) => shown.resources !== undefined || shown.components !== undefined;

const SHOWN = PAGES.filter((page) => !GUIDES.includes(page)).flatMap((page) =>
  blocksIn(page, "yaml")
    .filter((block) => !block.startsWith("# values.yaml"))
    .flatMap((block) => parseAllDocuments(block).map((document) => document.toJS()))
    .filter((shown) => !isKustomization(shown))
    .map((shown, i) => [i + 1, page, shown]),
);

test.for(SHOWN)("manifest %i of %s is accepted", async ([, , shown], { kube, ns }) => {
  const object = objectFor(ns, shown);
  const where = object.metadata.namespace ? [] : ["-n", ns];
  expect((await kube.apply(object, "--dry-run=server", ...where)).stdout).toContain("(server dry run)");
});

test.for(readdirSync(join(ROOT, "recipes")).filter((name) => name !== "contract"))(
  "the manifests in recipes/%s pass pratique check",
  async (name, { kube }) => {
    const files = readdirSync(join(ROOT, "recipes", name)).filter((file) => file.endsWith(".yaml"));
    const { output } = await ok(
      kube.pratique(["check", "-f", ...files.map((file) => join(ROOT, "recipes", name, file))]),
    );
    expect(output).toContain(" 0 errors");
  },
);

const CODES = "docs/reference/preflight-codes.md";
const EXAMPLES = blocksIn(CODES, "console").map((session, i) => [
  /\[(.*?)\]\n$/.exec(session.split(" ").at(-1))[1],
  blocksIn(CODES, "yaml")[i],
  session,
]);

test("each of preflight's codes has an example", () => {
  expect([...EXAMPLES.map(([code]) => code), "unchecked"]).toEqual(Object.keys(CLASSES));
});

test.for(EXAMPLES)("the example of %s is what kubectl prints", async ([, yaml, session], { kube, ns }) => {
  await label(kube, ns, "enforce");
  const commands = [...session.matchAll(/^\$ kubectl (.*)/gm)].map(([, line]) => [
    ...line.replace("namespace shop", `namespace ${ns}`).replace("example.yaml", "-").split(" "),
    "-n",
    ns,
  ]);
  const documents = yaml.split("---\n");
  if (documents.length > 1) await ok(kube.kubectl(["apply", "-f", "-", "-n", ns], documents[0]));
  for (const command of commands.slice(0, -1)) await ok(kube.kubectl(command, yaml));
  // A quota or a label takes a moment to be in force.
  const printed = async () => (await kube.kubectl([...commands.at(-1), "--dry-run=server"], documents.at(-1))).stderr;
  await expect.poll(printed).toBe(session.replace(/^\$ .*\n/gm, ""));
});
