import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Debouncer } from "../../../dist/controller/debounce.js";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

const never = () => expect.fail("woken");

test.for([
  [0, 0],
  [2, 30],
  [60, 120],
])("each new value starts a quiet period of %i s again, for %i s at most", ([quiet, longest]) => {
  const debouncer = new Debouncer();
  const waits = Array.from({ length: longest + 1 }, (_, second) => {
    const wait = debouncer.waitFor("web", { value: String(second), quietMs: quiet * 1000, group: "db" }, never);
    vi.advanceTimersByTime(1000);
    return wait / 1000;
  });
  expect(waits).toEqual(waits.map((_, second) => Math.min(quiet, longest - second)));
});

test("a quiet period that is shortened counts from the last change", () => {
  const debouncer = new Debouncer();
  const ask = (quietMs) => debouncer.waitFor("web", { value: "v", quietMs, group: "db" }, never);
  expect(ask(60_000)).toBe(60_000);
  vi.advanceTimersByTime(1500);
  expect([ask(2000), ask(1000)]).toEqual([500, 0]);
});

test("a group has ten turns at once and then five a second, and holds up no other group", () => {
  const debouncer = new Debouncer();
  const turns = [];
  const ask = (key, group) => debouncer.waitFor(key, { value: "v", quietMs: 2000, group }, () => turns.push(key));
  const keys = Array.from({ length: 20 }, (_, i) => String(i));
  const askAll = () => [...keys.map((key) => ask(key, "busy")), ask("other", "calm")];
  askAll();
  vi.advanceTimersByTime(2000);
  expect(askAll()).toEqual([...Array(10).fill(0), ...Array(10).fill(Infinity), 0]);
  debouncer.waitFor("11", undefined, never);
  vi.advanceTimersByTime(1000);
  expect(turns).toEqual(["10", "12", "13", "14", "15"]);
});
