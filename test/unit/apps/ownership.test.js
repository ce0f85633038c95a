import { expect, test } from "vitest";
import { isOwnKey } from "../../../dist/features/apps/ownership.js";

test.for([
  ["pratique.dev/expose", true],
  ["apps.pratique.dev/content-hash", true],
  ["mypratique.dev/team", false],
  ["pratique.dev.example/team", false],
])("%s is one of Pratique's keys: %s", ([key, isOwn]) => {
  expect(isOwnKey(key)).toBe(isOwn);
});
