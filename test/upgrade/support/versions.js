import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { parseAllDocuments } from "yaml";
import { ok, PRATIQUE, run } from "../../support/kube.js";

export const RELEASED_COMMIT = "c75adb93f933b35d0e5b5c67dc7ed68e14f55151";

const ROOT = join(import.meta.dirname, "../../..");

/** A built copy of Pratique, known only by its folder and its command. */
function versionAt(root, main, image) {
  // None of the user's variables, and no home in which a kubeconfig could be found.
  const env = { PATH: process.env.PATH, HOME: "/nonexistent" };
  const pratique = (args, { input, variables } = {}) =>
    run(process.execPath, [main, ...args], { input, cwd: root, env: { ...env, ...variables } });
  async function manifests(...flags) {
    const { stdout } = await ok(pratique(["manifests", "--image", image, ...flags]));
    return parseAllDocuments(stdout).map((document) => document.toJS());
  }
  return { root, main, env, pratique, manifests };
}

export const CURRENT = versionAt(ROOT, PRATIQUE, "registry.example/pratique:current");

const git = (...args) => run("git", args, { cwd: ROOT });

export const hasHistory = async () => (await git("cat-file", "-e", `${RELEASED_COMMIT}^{commit}`)).code === 0;

async function build(cache, target) {
  await mkdir(cache, { recursive: true, mode: 0o700 });
  const cwd = await mkdtemp(`${target}-`);
  try {
    await ok(git("archive", "--output", join(cwd, "source.tar"), RELEASED_COMMIT));
    await ok(run("tar", ["-xf", "source.tar"], { cwd }));
    await ok(run("npm", ["ci", "--prefix", cwd, "--include=dev", "--ignore-scripts", "--no-audit"], { cwd }));
    await ok(run(process.execPath, ["scripts/build.js"], { cwd }));
    // It appears whole or not at all, and another run may have been quicker.
    await rename(cwd, target).catch((error) => {
      if (!existsSync(target)) throw error;
    });
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
}

/** The released commit, with its own packages and its own build. It is built once, beside the cached programs. */
export async function builtRelease() {
  const { PRATIQUE_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  const cache = resolve(PRATIQUE_CACHE_DIR || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "pratique"));
  const root = join(cache, `release-${RELEASED_COMMIT}`);
  if (!existsSync(root)) await build(cache, root);
  return versionAt(root, join(root, "dist/cli/main.js"), "registry.example/pratique:released");
}
