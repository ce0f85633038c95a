import { setImmediate } from "node:timers/promises";

/** How long one task may compute before it lets the others run. */
const SLICE_MS = 10;

/** A text longer than this takes milliseconds to parse, and several that arrive together would add up. */
export const LARGE_TEXT = 64 * 1024;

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
