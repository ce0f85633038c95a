import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { median, range } from "../rig.js";

/** The share of a core under which a process counts as idle. The profiler's sampling never rests. */
const IDLE_SHARE = process.env.PROFILE ? 0.2 : 0.04;
const PATIENCE_MS = 180_000;
/** About one renewal of the Lease. */
const IDLE_SAMPLE_MS = 2150;
const BATCHES = 3;

/** The time that a process's threads have run. The scheduler counts nanoseconds, where `stat` has ticks of 10 ms. */
export const cpuMs = (pid) =>
  readdirSync(`/proc/${pid}/task`).reduce(
    (sum, thread) => sum + parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8")) / 1e6,
    0,
  );

async function during(pid, work) {
  const [cpu, began] = [cpuMs(pid), performance.now()];
  await work();
  return { usedMs: cpuMs(pid) - cpu, elapsedMs: performance.now() - began };
}

async function shareOver(pid, ms) {
  const { usedMs, elapsedMs } = await during(pid, () => sleep(ms));
  return usedMs / elapsedMs;
}

export async function untilIdleFor(pid, ms) {
  const deadline = performance.now() + PATIENCE_MS;
  while ((await shareOver(pid, ms)) > IDLE_SHARE)
    if (performance.now() > deadline) throw new Error(`Pratique is still busy after ${PATIENCE_MS / 1000} s`);
}

/** The share of a core that a process takes with nothing to do. */
export async function idleShareOf(pid) {
  await untilIdleFor(pid, 1000);
  const shares = [];
  while (shares.length < 3) shares.push(await shareOver(pid, IDLE_SAMPLE_MS));
  return median(shares);
}

/** How many changes `costOf` makes. */
export const changesFor = (perBatch) => (BATCHES + 1) * perBatch;

/**
 * The CPU and the passes that one change costs Pratique. Each waits for the one before, so that none are merged, and a
 * batch lasts until a second has been idle, so that work which was put off counts too. The first batch warms up. The CPU
 * is the median of the others' means, since a full garbage collection can fall into any one of them.
 */
export async function costOf({ pid, passes }, { idleShare, perBatch }, change) {
  const passesBefore = await passes();
  const means = [];
  for (const batch of range(BATCHES + 1)) {
    const { usedMs, elapsedMs } = await during(pid, async () => {
      for (const i of range(perBatch)) {
        await change(batch * perBatch + i);
        await untilIdleFor(pid, 100);
      }
      await untilIdleFor(pid, 1000);
    });
    means.push(Math.max(0, usedMs - idleShare * elapsedMs) / perBatch);
  }
  return { cpuMs: median(means.slice(1)), passes: ((await passes()) - passesBefore) / changesFor(perBatch) };
}
