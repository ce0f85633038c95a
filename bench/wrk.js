import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { installed } from "./peers.js";

const SCRIPT = join(import.meta.dirname, "wrk.lua");

/**
 * Loads a server from `core` with the reviews in a file, and throws unless every answer has its request's uid and the
 * text `expected`. `busy` is the share of the time that the server computed: well under 1, the rate is not its limit.
 */
export async function wrk({ port, path, pid }, { file, core, seconds, connections, expected }) {
  const flags = ["-t1", `-c${connections}`, `-d${seconds}s`, "--timeout=10s", "-s", SCRIPT];
  const url = `https://127.0.0.1:${port}${path}?timeout=10s`;
  const command = [installed("wrk", "4.2"), ...flags, url, "--", file, expected, String(pid)];
  const { stdout } = await promisify(execFile)("taskset", ["-c", String(core), ...command]);
  const { answers, micros, cpuMicros, p99Micros } = JSON.parse(stdout.trim().split("\n").at(-1));
  return {
    perSecond: (answers * 1e6) / micros,
    cpuMicros: cpuMicros / answers,
    busy: cpuMicros / micros,
    p99Ms: p99Micros / 1000,
  };
}
