import { dirname } from "node:path";
import { expect } from "vitest";
import { findPrograms } from "../../dist/sandbox/programs.js";
import { ok, PRATIQUE, run } from "./kube.js";

/** Runs a script in which `kubectl` and `pratique` are those of a sandbox. */
export async function shellOn({ kubeconfig }, script) {
  const { kubectl } = await findPrograms(["kubectl"]);
  const env = { PATH: `${dirname(kubectl)}:${process.env.PATH}`, HOME: dirname(kubeconfig), KUBECONFIG: kubeconfig };
  return run("sh", ["-ec", `main=$1; pratique() { "$0" "$main" "$@"; }\n${script}`, process.execPath, PRATIQUE], {
    env,
  });
}

const timeless = (text) =>
  text
    .replace(/ \d+s +/g, " AGE ")
    .replace(/\br[0-9a-f]{10}\b/g, "REVISION")
    .trim();

/** Runs the commands of a console block, and expects its output, whatever the ages and revisions in it. */
export async function replayOn(kube, session) {
  const commands = [...session.matchAll(/^\$ (.*)/gm)].map(([, command]) => command);
  const { stdout } = await ok(shellOn(kube, ["exec 2>&1", ...commands].join("\n")));
  expect(timeless(stdout)).toBe(timeless(session.replace(/^\$ .*\n/gm, "")));
}
