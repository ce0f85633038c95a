import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Debouncer } from "../../../dist/controller/debounce.js";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

const never = () => expect.fail("woken");

test("each new value starts the quiet period again, for half a minute at most", () => {
  const debouncer = new Debouncer();
  const waits = Array.from({ length: 31 }, (_, second) => {
    const wait = debouncer.waitFor("web", { value: String(second), group: "db" }, never);
    vi.advanceTimersByTime(1000);
    return wait;
  });
  expect(waits).toEqual([...Array(29).fill(2000), 1000, 0]);
});

test("a group has ten turns at once and then five a second, and holds up no other group", () => {
  const debouncer = new Debouncer();
  const turns = [];
  const ask = (key, group) => debouncer.waitFor(key, { value: "v", group }, () => turns.push(key));
  const keys = Array.from({ length: 20 }, (_, i) => String(i));
  const askAll = () => [...keys.map((key) => ask(key, "busy")), ask("other", "calm")];
  askAll();
  vi.advanceTimersByTime(2000);
  expect(askAll()).toEqual([...Array(10).fill(0), ...Array(10).fill(Infinity), 0]);
  debouncer.waitFor("11", undefined, never);
  vi.advanceTimersByTime(1000);
  expect(turns).toEqual(["10", "12", "13", "14", "15"]);
});
