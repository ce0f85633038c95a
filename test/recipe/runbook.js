// Runs what docs/guides/kubeadm-runbooks.md prints.
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ok, run } from "../support/kube.js";
import { SSH_FLAGS } from "./support.js";

const text = await readFile(join(import.meta.dirname, "../../docs/guides/kubeadm-runbooks.md"), "utf8");

/** The shell blocks from a heading to the next, without those that only set the reader's own values. */
export function commandsUnder(heading) {
  const section = text.split(/^#+ /m).find((one) => one.startsWith(`${heading}\n`));
  const blocks = [...section.matchAll(/```sh\n(.*?)```/gs)].map(([, block]) => block);
  return blocks.filter((block) => !/^([A-Z]+=.*\n)+$/.test(block));
}

/** Runs them in one shell, whose kubectl is for the hub and whose ssh knows only the test's hosts. */
export async function follow(kube, commands, values) {
  const cwd = await mkdtemp(join(tmpdir(), "runbook-"));
  const ssh = `ssh() { command ssh ${SSH_FLAGS.map((flag) => `'${flag}'`).join(" ")} "$@"; }`;
  const env = { PATH: process.env.PATH, HOME: cwd, KUBECONFIG: kube.kubeconfig, ...values };
  try {
    return await ok(run("sh", ["-ec", [ssh, ...commands].join("\n")], { cwd, env, timeout: 600_000 }));
  } finally {
    await rm(cwd, { recursive: true });
  }
}
