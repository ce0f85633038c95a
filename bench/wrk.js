import { execFile, spawnSync } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";

const SCRIPT = join(import.meta.dirname, "wrk.lua");

export function requireWrk() {
  if (spawnSync("wrk", ["--version"]).error)
    throw new Error("this part needs wrk on the PATH; on Debian or Ubuntu, run: sudo apt-get install wrk");
}

/**
 * Loads a server from `core` with the reviews in a file, and throws unless every answer has its request's uid and the
 * text `expected`. `busy` is the share of the time that the server computed: well under 1, the rate is not its limit.
 */
export async function wrk({ port, path, pid }, { file, core, seconds, connections, expected }) {
  const flags = ["-t1", `-c${connections}`, `-d${seconds}s`, "--timeout=10s", "-s", SCRIPT];
  const args = [
    "-c",
    String(core),
    "wrk",
    ...flags,
    `https://127.0.0.1:${port}${path}?timeout=10s`,
    "--",
    file,
    expected,
    String(pid),
  ];
  const { stdout } = await promisify(execFile)("taskset", args);
  const { answers, micros, cpuMicros, p99Micros } = JSON.parse(stdout.trim().split("\n").at(-1));
  return {
    perSecond: (answers * 1e6) / micros,
    cpuMicros: cpuMicros / answers,
    busy: cpuMicros / micros,
    p99Ms: p99Micros / 1000,
  };
}
