// Follows the README, the tutorial and each guide as a reader would, in a sandbox of its own.
// With UPDATE_GUIDES=1, output that differs is written to the page.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cp, mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { test } from "vitest";
import { findPrograms } from "../../dist/sandbox/programs.js";
import { GUIDES, ROOT, textOf } from "../support/docs.js";
import { isAsShown, sandboxFlagsIn, stepsIn } from "../support/guide-steps.js";
import { PRATIQUE, run } from "../support/kube.js";

const IS_UPDATING = process.env.UPDATE_GUIDES === "1";
const WAIT_MS = IS_UPDATING ? 5_000 : 45_000;

/** What a guide may take from the clone. */
const FOLDERS = ["certs", "chart", "examples", "manifests", "recipes", "schemas"];

/** A reader gives the controller time between commands. So these are tried again, as are those that fail. */
const READS =
  /^(kubectl( -n \S+| --\S+( [a-z]+-\d)?)* (get|describe|events|auth)|pratique (status|explain|audit|plan|check|logs|import))\b|--dry-run=server/;

async function startSandbox(home, flags) {
  const args = [PRATIQUE, "sandbox", "--dir", join(home, ".sandbox"), ...flags];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "pipe"] });
  const ended = once(child, "close");
  let said = "";
  await new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr])
      stream.on("data", (data) => /^ready/m.test((said += data)) && resolve());
    ended.then(() => reject(new Error(said)), reject);
  });
  return async () => {
    child.kill();
    await ended;
  };
}

/** A shell that points at the sandbox, in a folder like the clone. Variables last from one script to the next. */
async function terminalIn(home) {
  const cwd = join(home, "clone");
  for (const folder of FOLDERS) await cp(join(ROOT, folder), join(cwd, folder), { recursive: true });
  await mkdir(join(home, "bin"));
  await writeFile(join(home, "bin/pratique"), '#!/bin/sh\nexec "$NODE" "$PRATIQUE" "$@"\n', { mode: 0o755 });
  await writeFile(join(home, "variables"), "");
  const programs = Object.values(await findPrograms(["kubectl", "helm"])).map(dirname);
  const PATH = [join(home, "bin"), ...programs, process.env.PATH].join(":");
  const env = { PATH, HOME: home, KUBECONFIG: join(home, ".sandbox/kubeconfig"), NODE: process.execPath, PRATIQUE };
  const opening = "exec 2>&1; . ~/variables; trap 'export -p >~/variables' EXIT; set -aeo pipefail";
  return { cwd, type: (script) => run("bash", ["-c", `${opening}\n${script}`], { cwd, env }) };
}

async function outputOf(terminal, { command, shown }) {
  for (const deadline = Date.now() + WAIT_MS; ; await setTimeout(300)) {
    const { code, stdout: printed } = await terminal.type(command);
    const stdout = printed || (code === 0 ? "" : `(no output, and exit code ${code})`);
    if (isAsShown(stdout, shown) || Date.now() > deadline || (code === 0 && !READS.test(command))) return stdout;
  }
}

const runnable = ["README.md", ...GUIDES].filter((page) => stepsIn(textOf(page)).some(({ file }) => !file));

test.concurrent.for(runnable)("%s does what it shows", { timeout: 400_000 }, async (page, context) => {
  const text = textOf(page);
  const home = await mkdtemp(join(tmpdir(), "pratique-guide-"));
  context.onTestFinished(() => rm(home, { recursive: true, force: true }));
  context.onTestFinished(await startSandbox(home, sandboxFlagsIn(text)));
  const terminal = await terminalIn(home);

  let [updated, shift] = [text, 0];
  for (const step of stepsIn(text)) {
    if (step.file) {
      await mkdir(dirname(join(terminal.cwd, step.file)), { recursive: true });
      await writeFile(join(terminal.cwd, step.file), step.content);
    } else if (step.script) {
      const { code, stdout } = await terminal.type(step.script);
      context.expect(code, `${step.script}\n${stdout}`).toBe(0);
    } else {
      const printed = (await outputOf(terminal, step)).replace(/ +$/gm, "").replace(/\n*(?<=.)\n*$/, "\n");
      if (isAsShown(printed, step.shown)) continue;
      if (!IS_UPDATING) context.expect(printed, step.command).toBe(step.shown);
      updated = updated.slice(0, step.at[0] + shift) + printed + updated.slice(step.at[1] + shift);
      shift = updated.length - text.length;
      await writeFile(join(ROOT, page), updated);
    }
  }
});
