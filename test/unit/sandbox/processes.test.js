import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { freePort, startProcess, waitUntil } from "../../../dist/sandbox/processes.js";
import { scratchFolder } from "../../support/scratch.js";
import { built, startParent, survivors } from "./parent.js";

const PATIENT = { timeout: 20_000 };

function start(command, ...args) {
  const logFile = join(scratchFolder(), "log");
  const child = startProcess({ name: "worker", command, args, logFile });
  onTestFinished(() => child.stop("SIGKILL"));
  return { child, log: () => readFileSync(logFile, "utf8") };
}

const PARENT = `
  import { startProcess } from ${built("processes")};
  const child = startProcess({ name: "w", command: "sh", args: ["-c", "sleep 600 & wait"], logFile: process.argv[1] });
  process.on("SIGINT", async () => (await child.stop("SIGHUP"), console.log(await child.exited)));
  console.log(child.pid);`;

test("arguments reach the program as they are", async () => {
  const { child, log } = start("printf", "%s|", "a b", "$HOME", "`id`;*", "");
  await child.exited;
  expect(log()).toBe("a b|$HOME|`id`;*||");
});

test("an exit is told with its code and the end of the log", async () => {
  const told = await start("sh", "-c", "echo first; seq 5000; echo last words >&2; exit 3").child.exited;
  expect(told).toMatch(/^worker exited with code 3\.[^]*5000\nlast words$/);
  expect(told).not.toContain("first");
});

test("a program that does not exist is an exit that names it", async () => {
  expect(await start("/no/such/program").child.exited).toMatch(/code 12[67][^]*\/no\/such\/program/);
});

test("stopping a program ends its own children too, and can be repeated", async () => {
  const { child, log } = start("sh", "-c", "sleep 600 & echo up; wait");
  await expect.poll(log, PATIENT).toBe("up\n");
  await child.stop();
  await child.stop();
  expect(await child.exited).toContain("SIGTERM");
  await expect.poll(() => survivors([child.pid]), PATIENT).toEqual([]);
});

test("a program that ignores SIGTERM is killed", async () => {
  const { child, log } = start("sh", "-c", "trap '' TERM; echo up; exec sleep 600");
  await expect.poll(log, PATIENT).toBe("up\n");
  await child.stop();
  expect(await child.exited).toContain("SIGKILL");
});

test("Ctrl-C reaches only the parent", async () => {
  const { parent, lines } = await startParent(PARENT, join(scratchFolder(), "log"));
  process.kill(-parent.pid, "SIGINT");
  expect(await once(lines, "line")).toEqual(["w was ended by SIGHUP"]);
});

test("nothing outlives a parent that is killed", async () => {
  const { parent, printed: pid } = await startParent(PARENT, join(scratchFolder(), "log"));
  expect(survivors([pid])).not.toEqual([]);
  parent.kill("SIGKILL");
  await expect.poll(() => survivors([pid]), PATIENT).toEqual([]);
});

test("a wait outlasts checks that fail or throw", async () => {
  let calls = 0;
  await waitUntil("three", async () => (++calls === 1 ? Promise.reject(new Error("early")) : calls === 3), []);
  expect(calls).toBe(3);
});

test("a wait fails when a child exits, even while a check hangs", async () => {
  const { child } = start("sh", "-c", "echo bad flag; exit 1");
  const waiting = waitUntil("the server", () => new Promise(() => {}), [child]);
  await expect(waiting).rejects.toThrow(/waiting for the server, worker exited with code 1[^]*bad flag/);
});

test("a wait that runs out tells the last error", async () => {
  const waiting = waitUntil("the server", () => Promise.reject(new Error("refused")), [], 50);
  await expect(waiting).rejects.toThrow("gave up waiting for the server after 0.05 s: refused");
});

test("two processes never get the same port, though neither has bound it", async () => {
  const script = `
    import { freePort } from ${built("processes")};
    console.log(JSON.stringify(await Promise.all(Array.from({ length: 200 }, freePort))));
    process.stdin.resume();`;
  const parents = await Promise.all([startParent(script), startParent(script)]);
  expect(new Set(parents.flatMap(({ printed }) => printed)).size).toBe(400);
});

test("a free port can be bound, and is below the ephemeral range", async () => {
  const server = createServer().listen(await freePort(), "127.0.0.1");
  await once(server, "listening");
  expect(server.address().port).toBeLessThan(32_768);
  server.close();
});
