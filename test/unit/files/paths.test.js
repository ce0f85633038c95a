import { symlinkSync, truncateSync } from "node:fs";
import { join, relative } from "node:path";
import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { MAX_FILE_BYTES } from "../../../dist/cli/files/inputs.js";
import { readObjects } from "../../../dist/cli/files/read.js";
import { scratchFolder } from "../../support/scratch.js";
import { head, namesOf, thing } from "./text.js";

test("a folder gives its manifests in order, once each, and nothing else", async () => {
  const folder = scratchFolder({
    "z.yml": head(),
    "b/c.json": JSON.stringify(thing()),
    "a.yaml": head(),
    "notes.txt": head(),
    ".git/x.yaml": head(),
    "node_modules/x.yaml": head(),
    "Chart.yaml": "apiVersion: v2\nname: chart\n",
    "values.yaml": "replicas: 2\n",
    "patch.yaml": "- {op: remove, path: /a}\n",
    "kustomization.yaml": "kind: Kustomization\nresources: [a.yaml]\n",
  });
  symlinkSync(folder, join(folder, "b/loop"));
  symlinkSync("nowhere", join(folder, "dangling"));
  const { objects, problems } = await readObjects([folder, join(folder, "a.yaml")]);
  expect(problems).toEqual([]);
  expect(objects.map(({ file }) => relative(folder, file))).toEqual(["a.yaml", "b/c.json", "z.yml"]);
});

test("a named file is read whatever its ending, in order with standard input", async () => {
  const folder = scratchFolder({ "b.txt": head("b") });
  const result = await readObjects(["-", join(folder, "b.txt"), join(folder, "gone")], Readable.from([head("a")]));
  expect(namesOf(result)).toEqual(["a", "b"]);
  expect(result.objects[0].file).toBe("<stdin>");
});

test.each([
  ["a missing file", {}, "a.yaml", "cannot be read: no such file or directory"],
  ["a folder with no manifests", { "a/b/notes.txt": "" }, "a", "no .yaml, .yml or .json file"],
  ["an empty file", { "a.yaml": "" }, "a.yaml", "no Kubernetes objects"],
  ["a folder with no objects", { "a/values.yaml": "b: 1" }, "a", "no Kubernetes objects"],
  ["a named values file", { "values.yaml": "b: 1" }, "values.yaml", "apiVersion is missing"],
  ["UTF-16 with no byte order mark", { a: Buffer.from(head(), "utf16le") }, "a", "save it as UTF-8"],
])("%s is a problem", async (_, files, name, message) => {
  const file = join(scratchFolder(files), name);
  const { problems } = await readObjects([file]);
  expect(problems[0]).toMatchObject({ file, message: expect.stringContaining(message) });
});

test("half an object in a folder is a problem", async () => {
  const { problems } = await readObjects([scratchFolder({ "a.yaml": "kind: Pod\nmetadata: {name: a}\n" })]);
  expect(problems).toMatchObject([{ line: 1, message: "apiVersion is missing" }]);
});

test("a file or an endless stream past the size limit is refused", async () => {
  const file = join(scratchFolder({ "a.yaml": "" }), "a.yaml");
  truncateSync(file, MAX_FILE_BYTES + 1);
  const endless = new Readable({ read: () => endless.push(Buffer.alloc(2 ** 20, "#")) });
  const { problems } = await readObjects([file, "-"], endless);
  expect(problems.map(({ message }) => message)).toEqual(Array(2).fill("the file is larger than 32 MiB; split it"));
});
