import { setImmediate } from "node:timers/promises";

/** How long one task may compute before it lets the others run. */
const SLICE_MS = 10;

/** A text longer than this takes milliseconds to parse, and several that arrive together would add up. */
export const LARGE_TEXT = 32 * 1024;

let last = Promise.resolve();

/** Resolves in an iteration of the event loop that no other caller gets, in order of arrival. */
export const nextIteration = (): Promise<void> => (last = last.then(() => setImmediate()));

/**
 * Gives one task's `yield`, to await just before each piece of its work. The pieces run one at a time even if they were
 * started together, and a task that has used its time slice queues behind the others.
 */
export function timeSliced(): () => Promise<void> {
  let previous = Promise.resolve();
  let endsAt = 0;
  async function next(): Promise<void> {
    if (performance.now() < endsAt) return;
    await nextIteration();
    endsAt = performance.now() + SLICE_MS;
  }
  return () => (previous = previous.then(next));
}

/** Runs a generator to its end. */
export function atOnce<T>(work: Generator<void, T>): T {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}

/** A pause costs more than a short step, so one is offered only this often. */
const PAUSE_EVERY_MS = 2;

/** Runs a generator to its end, and lets other tasks run where it yields. A task that has a `pause` passes it. */
export async function inSlices<T>(work: Generator<void, T>, pause = timeSliced()): Promise<T> {
  for (;;) {
    await pause();
    for (const until = performance.now() + PAUSE_EVERY_MS; performance.now() < until;) {
      const step = work.next();
      if (step.done) return step.value;
    }
  }
}
