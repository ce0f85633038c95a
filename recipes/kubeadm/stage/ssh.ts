// Single commands on a machine, for reading it and for streams. Changes that take several steps are playbooks.
import { once } from "node:events";
import { connect } from "node:net";
import { join } from "node:path";
import type { Login } from "./files.ts";
import { shortReason } from "./messages.ts";
import { run, type Options } from "./programs.ts";

interface Host {
  name: string;
  address: string;
}

/** Runs a command as root, and gives what it printed. */
export type Ssh = (host: Host, command: string[], options?: Options) => Promise<string>;

/** sshd gives the command to a shell, which must take each word as it is. */
export const shellWords = (words: string[]): string =>
  words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");

export function sshAs({ user, keyFile }: Login, knownHostsFile: string, work: string): Ssh {
  const settings = [
    ...[`UserKnownHostsFile=${knownHostsFile}`, "StrictHostKeyChecking=yes", "UpdateHostKeys=no"],
    ...["BatchMode=yes", "IdentitiesOnly=yes", "ConnectTimeout=10", "ServerAliveInterval=15"],
    ...["ControlMaster=auto", "ControlPersist=5m", `ControlPath=${join(work, "%C")}`],
  ];
  const flags = ["-F", "none", "-i", keyFile, "-l", user, ...settings.flatMap((one) => ["-o", one])];
  const asRoot = user === "root" ? [] : ["sudo", "-n", "-H"];
  return async ({ name, address }, command, options) => {
    const args = [...flags, "--", address, shellWords([...asRoot, ...command])];
    const { ok, stdout, stderr } = await run("ssh", args, { quiet: true, ...options });
    if (!ok) throw new Error(`${name}: ${shortReason(stderr)}`, { cause: stderr });
    return stdout;
  };
}

/** Whether a machine that may be dead is worth trying. */
export async function answers(address: string): Promise<boolean> {
  const socket = connect(22, address).on("error", () => undefined);
  try {
    await once(socket, "data", { signal: AbortSignal.timeout(5000) });
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}
