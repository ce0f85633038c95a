import { spawn } from "node:child_process";
import { once, setMaxListeners } from "node:events";
import type { Readable } from "node:stream";
import { setTimeout } from "node:timers/promises";

export interface Ended {
  ok: boolean;
  stdout: string;
  stderr: string;
}

export interface Options {
  cwd?: string;
  env?: Record<string, string>;
  /** Keeps its standard output from the pod's log. */
  quiet?: boolean;
  stdin?: string | Readable;
  /** An open file that gets its standard output. */
  into?: number;
}

const termination = new AbortController();
setMaxListeners(0, termination.signal);

/** Passes SIGTERM to the programs that run, and lets no more start. */
export function terminate(): void {
  termination.abort(new Error("the stage was told to stop"));
}

export const pause = (seconds: number): Promise<void> => setTimeout(seconds * 1000, undefined, termination);

/** Runs a program with no shell. It is waited for even after SIGTERM, so that OpenTofu can save its state. */
export async function run(program: string, args: string[], options: Options = {}): Promise<Ended> {
  const { cwd, env, quiet, stdin = "", into = "pipe" } = options;
  termination.signal.throwIfAborted();
  const child = spawn(program, args, { cwd, env: { ...process.env, ...env }, stdio: ["pipe", into, "pipe"] });
  // It may end without reading its input, and its exit code then says why.
  const input = child.stdin?.on("error", () => undefined);
  if (typeof stdin === "string") input?.end(stdin);
  else if (input) stdin.on("error", () => input.end()).pipe(input);
  const printed = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream]?.setEncoding("utf8").on("data", (text: string) => {
      printed[stream] += text;
      if (!quiet || stream === "stderr") process[stream].write(text);
    });
  }
  const stop = (): boolean => child.kill("SIGTERM");
  termination.signal.addEventListener("abort", stop);
  try {
    const [code] = (await once(child, "close")) as [number | null];
    return { ok: code === 0 && !child.killed, ...printed };
  } finally {
    termination.signal.removeEventListener("abort", stop);
  }
}

/** Tries until it succeeds, and after that many seconds gives its last error. */
export async function within<T>(seconds: number, attempt: () => Promise<T>): Promise<T> {
  const deadline = Date.now() + seconds * 1000;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      console.log(`waiting: ${error instanceof Error ? error.message : String(error)}`);
    }
    await pause(3);
  }
}

/** As many machines at a time as Ansible works on. */
const AT_ONCE = 20;

export async function mapConcurrently<T, R>(items: T[], action: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  const queue = items.entries();
  const work = async (): Promise<void> => {
    for (const [i, item] of queue) results[i] = await action(item);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return results;
}
