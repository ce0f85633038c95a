import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { timeSliced } from "../../../dist/api/event-loop.js";

/** Starts these pieces of work together, each of which takes this long on a fake clock, and notes each iteration. */
async function orderOf(pieces, takesMs) {
  let now = 1;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  const tasks = { a: timeSliced(), b: timeSliced() };
  let [order, isDone] = ["", false];
  const work = [...pieces].map(async (task) => {
    await tasks[task]();
    order += task;
    now += takesMs;
  });
  void Promise.all(work).then(() => (isDone = true));
  while (!isDone) {
    await setImmediate();
    order += " ";
  }
  return order.trim().replace(/ +/g, " ");
}

test.for([
  ["short pieces share an iteration", "aaaaa", 4, "aaa aa"],
  ["long ones get one each", "aaa", 50, "a a a"],
  ["a task that comes late does not wait for all of another's", "aaaab", 50, "a b a a a"],
])("%s", async ([, pieces, takesMs, order]) => {
  expect(await orderOf(pieces, takesMs)).toBe(order);
});
