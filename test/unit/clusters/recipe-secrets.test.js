import fc from "fast-check";
import { expect, test } from "vitest";
import { isUnchanged, saidBy, secretNamesIn } from "../../../dist/features/clusters/recipe-secrets.js";
import { atOnce } from "../../../dist/api/event-loop.js";
import { redacting } from "../../../dist/api/redact.js";
import { unknown } from "../../../dist/api/view.js";

const redact = (message, secrets) => atOnce(redacting([message], secrets))[0];

test.each([
  [{ env: [{ name: "A", valueFrom: { secretKeyRef: { name: "s", key: "k" } } }] }, ["s"]],
  [{ env: [{ name: "A", valueFrom: { configMapKeyRef: { name: "c", key: "k" } } }] }, []],
  [{ volumes: [{ name: "v", secret: { secretName: "s" } }] }, ["s"]],
  [
    { volumes: [{ name: "v", projected: { sources: [{ configMap: { name: "c" } }, { secret: { name: "s" } }] } }] },
    ["s"],
  ],
  [{ volumes: [{ name: "v", csi: { nodePublishSecretRef: { name: "s" } } }] }, ["s"]],
  [{ volumes: [{ name: "v", iscsi: { secretRef: { name: "s" } } }] }, ["s"]],
  [{ volumes: [{ name: "v", azureFile: { secretName: "s" } }] }, ["s"]],
  [{ volumes: [{ name: "v", secret: { secretName: "" } }] }, []],
])("the Secrets of %j are %j", (stage, names) => expect(secretNamesIn([stage])).toEqual(names));

test.each([
  [{ a: "1" }, { a: "1" }, true],
  [{ a: "1" }, { a: "2" }, false],
  [{ a: "1" }, { a: "" }, false],
  [{ a: "" }, { a: "" }, true],
  [{}, { added: "1" }, true],
  [undefined, {}, true],
  [undefined, { a: "1" }, false],
])("Secrets at %j, and now at %j, are unchanged: %s", (secretVersions, now, answer) => {
  expect(isUnchanged({ secretVersions }, now)).toBe(answer);
});

test("what a stage said is unknown while a Secret is", async () => {
  const run = { settings: {}, secretVersions: { login: "1" } };
  const view = { get: async () => unknown("no answer") };
  expect(await saidBy(view, { namespace: "a" }, { record: {}, run }, { pods: [] })).toEqual(unknown("no answer"));
});

function plainlyRedacted(message, secrets) {
  const forms = secrets
    .flatMap((secret) => [secret, secret.trim()])
    .flatMap((one) => [
      one,
      Buffer.from(one).toString("base64"),
      JSON.stringify(one).slice(1, -1),
      encodeURI(one),
      encodeURIComponent(one),
    ]);
  const hidden = new Uint8Array(message.length);
  for (const form of forms.filter(({ length }) => length >= 4)) {
    const length = Math.min(form.length, 8);
    for (let at = 0; at + length <= message.length; at++)
      if (form.includes(message.slice(at, at + length))) hidden.fill(1, at, at + length);
  }
  return message.replace(/[^]/g, (unit, at) => (!hidden[at] ? unit : hidden[at - 1] ? "" : "[hidden]"));
}

test("redact hides what a plain search does", () => {
  const text = (maxLength) =>
    fc.string({ unit: fc.constantFrom("a", "a", "a", "b", " ", '"', "%20", "é"), maxLength, size: "max" });
  fc.assert(
    fc.property(text(200), fc.array(text(30), { maxLength: 5 }), (message, secrets) => {
      expect(redact(message, secrets)).toBe(plainlyRedacted(message, secrets));
    }),
    { numRuns: 1000 },
  );
});
