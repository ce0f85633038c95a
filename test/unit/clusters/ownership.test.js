import { expect, test } from "vitest";
import { belongsIn, isEntitled } from "../../../dist/features/clusters/ownership.js";

const at = (second) => `2026-01-01T00:00:0${second}Z`;
const NAMESPACE = { metadata: { uid: "now", creationTimestamp: at(5) } };

test.each([
  ["now", 1, true],
  ["earlier", 9, false],
  [undefined, 9, true],
  [undefined, 5, true],
  [undefined, 4, false],
])("a record with the namespace UID %s, made at second %d, belongs in one made at 5: %s", (uid, second, belongs) => {
  const metadata = { creationTimestamp: at(second), annotations: { "clusters.pratique.dev/namespace-uid": uid } };
  expect(belongsIn({ metadata }, NAMESPACE)).toBe(belongs);
});

const marked = (value, more) => ({ annotations: { "pratique.dev/record": value, ...more } });
const ENDING = { deletionTimestamp: at(1) };

test.each([
  ["no mark", {}, false],
  ["the mark", marked("id"), true],
  ["record=none", marked("none"), false],
  ["the mark, on a replica", marked("id", { "pratique.dev/replica-of": "local/a/b" }), false],
  ["the mark, while terminating", { ...marked("id"), ...ENDING }, false],
  ["the UID that began the record, while terminating", { uid: "first", ...ENDING }, true],
  ["the UID that began the run, while terminating", { uid: "restored", ...ENDING }, true],
])("a KubeCluster with %s", (_, metadata, entitled) => {
  const record = { born: "first", run: { uid: "restored" } };
  expect(isEntitled({ metadata: { uid: "other", ...metadata } }, { record })).toBe(entitled);
});
