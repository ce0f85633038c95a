import { expect, test } from "vitest";
import { installationKey } from "../../dist/api/installation-key.js";
import { found, MISSING } from "../../dist/api/view.js";
import { diff } from "../../dist/apply/diff.js";
import { requirementsOf } from "../../dist/apply/permissions.js";
import { hasStaleOwner } from "../../dist/apply/requests.js";
import { review } from "../../dist/apply/review.js";
import { only } from "../../dist/framework/finding.js";
import { suiteOf } from "../../dist/framework/suite.js";
import { refOf } from "../support/kube.js";
import { configMap, service } from "../support/objects.js";

const ownedBy = (uid, spec = {}) => {
  const object = service("shop", "web", {}, spec);
  const ownerReferences = uid && [{ apiVersion: "v1", kind: "ConfigMap", name: "owner", uid, controller: true }];
  return { ...object, metadata: { ...object.metadata, ownerReferences } };
};
const ref = refOf(ownedBy());
const changeOf = (desired, live, policy = {}) => diff({ ref, ...desired }, live ? found(live) : MISSING, policy);

const [HEADLESS, PLAIN, EXTERNAL] = [{ clusterIP: "None" }, { type: "ClusterIP" }, { type: "ExternalName" }];
const ours = ownedBy("1", PLAIN);
const changed = ownedBy("1", { type: "NodePort" });
const unowned = (isIdentical) => ({ is: "unowned", isIdentical });
const ALL = ["create", "patch", "delete"];

test.for([
  ["a new object", { object: ours }, undefined, "create", ["create"]],
  ["a change", { object: changed }, ours, "update", ["patch"]],
  ["an object that is no longer desired", { object: undefined }, ours, "delete", ["delete"]],
  ["someone else's, that is not desired", { object: undefined, ownership: unowned(false) }, ours, "none", []],
  ["someone else's", { object: ours, ownership: unowned(true) }, ownedBy(), "blocked", ["create"]],
  [
    "another owner's",
    { object: ours, ownership: { is: "taken", by: "x" }, adopt: "always" },
    ownedBy("2"),
    "blocked",
    ALL,
  ],
  ["an adoption", { object: ours, ownership: unowned(true), adopt: "identical" }, ownedBy(), "adopt", ALL],
  ["one with copied labels", { object: ownedBy(undefined, PLAIN) }, ownedBy(), "update", ALL],
  ["becoming headless", { object: ownedBy("1", HEADLESS) }, ours, "recreate", ["create", "delete"]],
  ["headless to ExternalName", { object: ownedBy("1", EXTERNAL) }, ownedBy("1", HEADLESS), "update", ["patch"]],
  ["ExternalName to headless", { object: ownedBy("1", HEADLESS) }, ownedBy("1", EXTERNAL), "update", ["patch"]],
])("%s", ([, desired, live, action, verbs]) => {
  const change = changeOf(desired, live);
  const needs = requirementsOf(change, { ref, object: ours }).map(({ access }) => access.verb);
  expect([change.action, needs]).toEqual([action, verbs]);
});

test("to desire an object again while it is being let go takes the right to create it", () => {
  const needs = requirementsOf(changeOf({ object: ours }, ours), { ref, object: ownedBy(), isEdit: true });
  expect(needs.map(({ access }) => access.verb)).toEqual(["create", "patch"]);
});

test("an object that is never pruned keeps an owner that someone gave it", () => {
  expect(hasStaleOwner(changeOf({ object: ownedBy() }, ours, { prune: false }))).toBe(false);
  expect(hasStaleOwner(changeOf({ object: ownedBy("2") }, ours))).toBe(true);
});

test("a change to one of two desired objects of one name takes its right", async () => {
  const feature = {
    name: "twice",
    for: [{ resource: "configmaps" }],
    owns: [{ resource: "services" }],
    plan: ({ object }) => ({
      desired: [object.data.type, "ClusterIP"].map((type) => ({ ref, object: ownedBy(undefined, { type }) })),
    }),
  };
  const [old, object] = ["ClusterIP", "NodePort"].map((type) => configMap("shop", "owner", {}, { type }));
  const view = { get: async () => MISSING, list: async () => found([]) };
  const findings = await review(suiteOf([feature]), {
    ref: refOf(object),
    object,
    old,
    view,
    key: installationKey(Buffer.alloc(32)),
  });
  expect(only("requirement", findings).map(({ access }) => access.verb)).toEqual(["create"]);
});
