import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";

const asModule = (code) => `data:text/javascript,${encodeURIComponent(code)}`;

const REFUSE_ZOD = asModule(`export function resolve(specifier, context, next) {
  if (specifier === "zod") throw new Error(context.parentURL + " imports zod");
  return next(specifier, context);
}`);

test("the list of features loads without zod, which is left to the first object that needs a schema", async () => {
  const features = new URL("../../dist/cli/features.js", import.meta.url);
  const script = `
    import { register } from "node:module";
    register(${JSON.stringify(REFUSE_ZOD)});
    console.log((await import(${JSON.stringify(features)})).FEATURE_NAMES.join());`;

  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "--eval", script]);

  expect(stdout).toContain("replication");
});
