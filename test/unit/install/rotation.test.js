import fc from "fast-check";
import { expect, test } from "vitest";
import { makeAuthority, makeLeaf } from "../../../dist/install/certificates.js";
import { BACKDATE_MS, bundleOf, nextStep } from "../../../dist/install/certificate-rotation.js";

const DAY = 86_400_000;
const START = Date.UTC(2030, 0, 1);
const HOST = "pratique.tools.svc";

async function issueAt(now, host = HOST) {
  const validity = { notBefore: new Date(now - BACKDATE_MS), notAfter: new Date(now + 90 * DAY) };
  const authority = await makeAuthority("test", validity);
  return { ...(await makeLeaf(authority, [host], validity)), ca: authority.cert };
}

const [old, fresh, issued, foreign] = await Promise.all([
  issueAt(START),
  issueAt(START + 60 * DAY),
  issueAt(START + 60 * DAY),
  issueAt(START, "pratique.elsewhere.svc"),
]);
const usual = { isSettled: true, host: HOST, lifetimeMs: 90 * DAY };
const on = (day) => ({ now: START + day * DAY });

test.each([
  ["with nothing, one is made", { stored: {} }, { current: issued }],
  ["a young one is left alone", { stored: { current: old }, ...on(59) }, undefined],
  [
    "at two thirds of its life, the next is published",
    { stored: { current: old }, ...on(60) },
    { current: old, next: issued },
  ],
  ["a shorter lifetime applies at once", { stored: { current: old }, lifetimeMs: DAY }, { current: old, next: issued }],
  ["the swap waits for API servers", { stored: { current: old, next: fresh }, isSettled: false }, undefined],
  [
    "the swap keeps the old authority",
    { stored: { current: old, next: fresh } },
    { current: fresh, previousCa: old.ca },
  ],
  ["the drop waits for replicas", { stored: { current: fresh, previousCa: old.ca }, isSettled: false }, undefined],
  ["the old authority is dropped", { stored: { current: fresh, previousCa: old.ca } }, { current: fresh }],
  ["a deleted Secret starts a rotation", { stored: {}, served: old }, { current: old, next: issued }],
  ["an expired one is replaced at once", { stored: { current: old }, served: old, ...on(91) }, { current: issued }],
  [
    "an expired one gives way to the next",
    { stored: { current: old, next: fresh }, isSettled: false, ...on(91) },
    { current: fresh },
  ],
  ["one for another namespace is replaced", { stored: { current: foreign } }, { current: issued }],
  ["one with another's key is replaced", { stored: { current: { ...old, key: fresh.key } } }, { current: issued }],
  ["one with another's authority is replaced", { stored: { current: { ...old, ca: fresh.ca } } }, { current: issued }],
  [
    "a spoilt next one is made again",
    { stored: { current: old, next: { ...fresh, cert: "?" } } },
    { current: old, next: issued },
  ],
])("%s", async (_, situation, expected) => {
  expect((await nextStep({ ...usual, ...on(1), issue: async () => issued, ...situation }))?.store).toEqual(expected);
});

test("whatever a replica may serve, any bundle that an API server may hold trusts it", async () => {
  const moves = fc.array(fc.record({ days: fc.integer({ min: 0, max: 14 }), isSettled: fc.boolean() }), {
    minLength: 30,
    maxLength: 30,
  });
  const property = fc.asyncProperty(moves, async (steps) => {
    let [now, stored, hasSettled] = [START, { current: old }, true];
    // Each state since the last that settled may still be what someone holds.
    let held = [stored];
    for (const { days, ...step } of steps) {
      if (hasSettled && !stored.next) now += days * DAY;
      hasSettled = step.isSettled;
      if (hasSettled) held = [stored];
      stored = (await nextStep({ ...usual, ...step, stored, now, issue: () => issueAt(now) }))?.store ?? stored;
      held.push(stored);
      for (const { current } of held) for (const state of held) expect(bundleOf(state)).toContain(current.ca);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 10 });
});
