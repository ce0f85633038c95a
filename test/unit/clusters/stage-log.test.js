import { expect, test } from "vitest";
import { found } from "../../../dist/api/view.js";
import { DEFAULTS } from "../../../dist/api/settings.js";
import { runningLog } from "../../../dist/features/clusters/stage-log.js";
import { specOf } from "../../support/clusters.js";
import { base64 } from "../../support/objects.js";

const BODY = "abcdEFGH".repeat(8);
const RECORD = {
  spec: specOf(),
  run: { job: "job", settings: {} },
  credentials: { pin: base64("quince-58213") },
  secrets: { phrase: base64("given by a stage") },
};
const podIn = (state) => ({ metadata: { name: "pod" }, status: { containerStatuses: [{ name: "stage", state }] } });

function shown(tail, { status, state = { running: {} } } = {}) {
  const view = { logTail: () => tail, get: async () => found({}) };
  return runningLog({ settings: DEFAULTS, view, object: { status } }, RECORD, undefined, { pods: [podIn(state)] });
}

test.for([
  ["an earlier stage's secret", "it was given by a stage\n", false, "it was [hidden]"],
  ["a secret that the start cuts", "58213\nnext\n", true, "next"],
  ["a secret that the end cuts", "first\nthen quince-5", false, "first"],
  ["a key that has not ended", "a key:\n-----BEGIN KEY-----\nshort\n", false, "a key:\n[hidden]"],
  ["a key that began earlier", "cut\nok: short\nok: -----END KEY-----\nnext\n", true, "[hidden]\nnext"],
  ["a key that neither begins nor ends", `cut\n${BODY}\n${BODY}\nshort==\n`, true, "[hidden]"],
  ["a whole key, and no more", "first\n-----BEGIN KEY-----\nx\n-----END KEY-----\n", false, "first\n[hidden]"],
])("%s is not shown", async ([, text, isCut, expected]) => {
  expect(await shown({ text, isCut })).toBe(expected);
});

test("the lines that status has stay while there are no newer ones, if they are this Job's", async () => {
  const tail = { text: "newer\n", isCut: false };
  expect(await shown(undefined, { status: { job: "job", log: "older" } })).toBe("older");
  expect(await shown(tail, { status: { job: "job", log: "older" }, state: { terminated: {} } })).toBe("older");
  expect(await shown(undefined, { status: { job: "another", log: "older" } })).toBeUndefined();
});
