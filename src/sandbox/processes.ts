import { spawn } from "node:child_process";
import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../api/text.ts";

export { freePort } from "./free-port.ts";

interface ProcessOptions {
  /** What messages call it. */
  name: string;
  command: string;
  args: string[];
  /** Its whole environment. Default: this process's. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  /** Its output and errors are appended here. */
  logFile: string;
}

export interface Child {
  pid: number;
  /** How it ended, with the tail of its log. Never rejects. */
  exited: Promise<string>;
  /** Sends the signal (default SIGTERM), then SIGKILL after a few seconds. Resolves once it is gone. */
  stop(signal?: NodeJS.Signals): Promise<void>;
}

const GRACE_MS = 5_000;
/** Each check costs a starting server a TLS handshake, on the CPU that it needs to start. */
const POLL_MS = 100;
const TAIL_BYTES = 4096;
const TAIL_LINES = 20;

// The shell forks a watchdog, then becomes the command. Descriptor 3 is a pipe whose other end closes when this
// process ends, however it ends; the watchdog then kills its process group: the command, its children and itself.
const WATCHED = `(trap '' HUP INT TERM; read -r _ <&3; kill -s KILL 0) & umask 077; exec "$@" 3<&-`;

/** Starts a program in a session of its own, out of reach of the terminal's Ctrl-C. It cannot outlive this process. */
export function startProcess({ name, command, args, env, cwd, logFile }: ProcessOptions): Child {
  const log = openSync(logFile, "a+", 0o600);
  const logStart = fstatSync(log).size;
  const child = spawn("/bin/sh", ["-c", WATCHED, name, command, ...args], {
    env,
    cwd,
    detached: true,
    stdio: ["ignore", log, log, "pipe"],
  });
  // A failure to spawn is thrown below, and a signal that cannot be sent finds the program already gone.
  child.on("error", () => undefined);
  if (child.pid === undefined) {
    closeSync(log);
    throw new Error(`could not start ${name}: /bin/sh did not run in ${cwd ?? process.cwd()}`);
  }

  const exited = new Promise<string>((resolve) => {
    child.once("exit", (code, signal) => {
      child.stdio[3]?.destroy();
      const how = code === null ? `was ended by ${String(signal)}` : `exited with code ${code}`;
      const lines = tail(log, logStart);
      closeSync(log);
      resolve(lines === "" ? `${name} ${how}` : `${name} ${how}. The end of ${logFile}:\n${lines}`);
    });
  });

  async function stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    child.kill(signal);
    const timer = setTimeout(() => child.kill("SIGKILL"), GRACE_MS);
    await exited;
    clearTimeout(timer);
  }

  return { pid: child.pid, exited, stop };
}

function tail(log: number, start: number): string {
  const buffer = Buffer.alloc(TAIL_BYTES);
  const length = readSync(log, buffer, 0, TAIL_BYTES, Math.max(start, fstatSync(log).size - TAIL_BYTES));
  return buffer.toString("utf8", 0, length).trimEnd().split("\n").slice(-TAIL_LINES).join("\n");
}

/**
 * Polls until `check` is true; a check that throws counts as false. Fails as soon as one of the children exits or
 * the time is up, even in the middle of a check. `what` completes the phrase "waiting for".
 */
export async function waitUntil(
  what: string,
  check: () => Promise<boolean>,
  children: Child[],
  timeoutMs = 120_000,
): Promise<void> {
  const finished = new AbortController();
  const { signal } = finished;
  let lastError = "";

  async function poll(): Promise<void> {
    for (;;) {
      try {
        if (await check()) return;
        lastError = "";
      } catch (error) {
        lastError = `: ${messageOf(error)}`;
      }
      await sleep(POLL_MS, undefined, { signal });
    }
  }

  const deaths = children.map(async ({ exited }) => `while waiting for ${what}, ${await exited}`);
  const deadline = sleep(timeoutMs, undefined, { signal }).then(
    () => `gave up waiting for ${what} after ${timeoutMs / 1000} s${lastError}`,
  );
  try {
    const failure = await Promise.race([...deaths, deadline, poll()]);
    if (typeof failure === "string") throw new Error(failure);
  } finally {
    finished.abort();
  }
}
