import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import ts from "typescript";
import { expect } from "vitest";
import { installationKey } from "../../dist/api/installation-key.js";
import { LOCAL, withAnnotations } from "../../dist/api/object.js";
import { DEFAULTS } from "../../dist/api/settings.js";
import { overlay } from "../../dist/api/view.js";
import { dryRunAll } from "../../dist/apply/dry-run.js";
import { review } from "../../dist/apply/review.js";
import { reconcile } from "../../dist/controller/reconcile.js";
import { lineOf, only } from "../../dist/framework/finding.js";
import { suiteOf } from "../../dist/framework/suite.js";
import { permissionsOf } from "../../dist/install/permissions.js";
import { dryRun } from "../../dist/kube/dry-run.js";
import { liveView } from "../../dist/kube/live-view.js";
import { outcomeOf } from "../../dist/kube/outcome.js";
import { blocksIn, ROOT } from "../support/docs.js";
import { test } from "../support/fixtures.js";
import { refOf } from "../support/kube.js";
import { manifest, workload } from "../support/objects.js";
import { scratchFolder } from "../support/scratch.js";

// The feature that docs/internals/extending.md shows. The running Pratique does not have it and would refuse its annotation,
// so that is laid over the stored Deployment. The budget is real.

const BUDGETS = "poddisruptionbudgets.policy";

async function exampleSuite() {
  const [source] = blocksIn("docs/internals/extending.md", "ts");
  const linked = source.replace(/"\.\.\/\.\.\/(.*)\.ts"/g, `"${pathToFileURL(ROOT)}/dist/$1.js"`);
  const file = join(scratchFolder(), "budgets.mjs");
  writeFileSync(file, ts.transpile(linked, { module: ts.ModuleKind.ESNext, target: ts.ScriptTarget.ESNext }));
  return suiteOf([(await import(file)).budgets()]);
}

async function setUp(kube, ns) {
  const suite = await exampleSuite();
  const stored = await kube.create(workload(ns, "web"));
  const ref = { ...refOf(stored), cluster: LOCAL };
  const key = installationKey(Buffer.alloc(32));
  const live = () => liveView(() => kube.client);
  const asking = (value) => withAnnotations(stored, { "pratique.dev/min-available": value });
  return {
    budget: manifest("policy/v1", "PodDisruptionBudget", ns, "web"),
    findingsFor: (value, before) =>
      review(suite, { ref, view: live(), key, now: new Date(), object: asking(value), old: asking(before) }),
    /** Gives what was written to budgets. */
    async pass(value) {
      const written = [];
      const send = async (write) =>
        write.ref.resource === BUDGETS ? (written.push(write.do), outcomeOf(write, kube.client.write(write))) : {};
      const view = { ...overlay([{ ref, object: asking(value) }], live()), unsettled: new Set() };
      await reconcile(
        { suite, key, view, send, notify() {}, count() {}, memory: {}, streak: { failures: 0, since: 0 } },
        ref,
      );
      return written;
    },
  };
}

test("Pratique's rights follow from what the feature owns", async () => {
  const verbs = permissionsOf("controller", await exampleSuite(), DEFAULTS).flatMap((one) =>
    one.resource === BUDGETS ? one.verbs : [],
  );
  expect([...new Set(verbs)].sort()).toEqual(["create", "delete", "get", "list", "patch", "watch"]);
});

test("the child is made, left alone, put back and pruned, and each change takes its right", async ({ kube, ns }) => {
  const { budget, findingsFor, pass } = await setUp(kube, ns);
  const verbsFor = async (...values) =>
    only("requirement", await findingsFor(...values)).map(({ access }) => access.verb);
  expect(await verbsFor("50%")).toEqual(["create"]);
  expect([await pass("50%"), await pass("50%")]).toEqual([["apply"], []]);
  expect(await verbsFor("50%", "50%")).toEqual([]);
  expect(await verbsFor("60%", "50%")).toEqual(["patch"]);
  expect(await verbsFor(undefined, "50%")).toEqual(["delete"]);

  await kube.merge(budget, { spec: { minAvailable: 3 } });
  await pass("50%");
  expect((await kube.get(budget)).spec.minAvailable).toBe("50%");
  // Its status is written meanwhile, and a deletion names the version that was read.
  await expect.poll(async () => (await pass(undefined), kube.get(budget))).toBeUndefined();
});

test("a child that the API server refuses, or that is someone else's, refuses the owner", async ({ kube, ns }) => {
  const { budget, findingsFor, pass } = await setUp(kube, ns);
  const tried = await dryRunAll(await findingsFor("150%"), (write) => dryRun(kube.client, write));
  expect(only("error", tried).map(lineOf)).toEqual([
    expect.stringMatching(/^pratique.dev\/min-available: .*than 100%/),
  ]);

  await kube.create({ ...budget, spec: { maxUnavailable: 1 } });
  expect(only("error", await findingsFor("50%")).map(({ code }) => code)).toEqual(["already-exists"]);
  expect([await pass("50%"), await pass(undefined)]).toEqual([[], []]);
});
