import { expect, test } from "vitest";
import { decide } from "../../../dist/features/clusters/machine.js";
import { readRecord, secretOf } from "../../../dist/features/clusters/record.js";
import { problemsOfChange } from "../../../dist/features/clusters/change-safety.js";
import { newRecord } from "../../../dist/features/clusters/workflow.js";
import { found } from "../../../dist/api/view.js";
import { control, specOf } from "../../support/clusters.js";
import { drive, FAILED, OK, WORLD } from "./drive.js";

const NEW = newRecord(specOf(), "born");
const builtAs = async (spec) => (await drive(NEW, { desired: specOf(spec) })).record;

test("attempts at one step share a key, have Jobs of their own, and wait longer each time", async () => {
  const { runs, record } = await drive(NEW, { desired: specOf() }, () => FAILED);
  expect(runs.map(({ attempt, at }) => `${attempt} at ${at}`)).toEqual(["1 at 0", "2 at 10000", "3 at 30000"]);
  expect(new Set(runs.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(1);
  expect(new Set(runs.map(({ job }) => job)).size).toBe(3);
  expect((await drive(record, { desired: specOf() })).runs).toEqual([]);
  expect((await drive(NEW, { desired: specOf() }, () => FAILED)).runs, "the names follow from the record").toEqual(
    runs,
  );
});

test("a permanent failure is not tried again until the spec is edited", async () => {
  const { stages, record } = await drive(NEW, { desired: specOf() }, () => ({ ...FAILED, permanent: true }));
  expect(stages).toEqual(["infrastructure"]);
  expect((await drive(record, { desired: specOf({ credentials: { secretName: "right" } }) })).record.built).toBe(true);
});

test("an edit that changes no step does not start the workflow over", async () => {
  const failsLate = ({ step }) => (step.stage === "addons" ? FAILED : OK);
  const { record } = await drive(NEW, { desired: specOf() }, failsLate);
  expect((await drive(record, { desired: specOf({ register: true }) })).stages).toEqual(["addons"]);
});

test("a version that fails in configure can be taken back", async () => {
  const failsEarly = ({ step }) => (step.stage === "configure" ? FAILED : OK);
  const { record } = await drive(await builtAs({}), { desired: specOf({ version: "v1.34.33" }) }, failsEarly);
  expect(record.workflow.setback).toBeDefined();
  expect([...problemsOfChange(specOf(), record.current, record.spec)]).toEqual([]);
  expect((await drive(record, { desired: specOf() })).record.current).toMatchObject({
    version: "v1.34.3",
    settled: true,
  });
});

test("an approval does not fit a later plan with the same steps", async () => {
  const [small, large] = [1, 2].map((n) => specOf({ approval: "Manual", pools: [control(n)] }));
  const waiting = (await drive(await builtAs(large), { desired: small })).record;
  const approve = waiting.workflow.id;
  const shrunk = await drive(waiting, { desired: small, approve });
  expect(shrunk.stages[0]).toBe("drain");
  expect(
    (await drive((await drive(shrunk.record, { desired: large, approve })).record, { desired: small, approve })).runs,
  ).toEqual([]);
});

test("a drain that failed and is called off is followed by a build, to bring the node back", async () => {
  const large = specOf({ pools: [control(2)] });
  const { record } = await drive(await builtAs(large), { desired: specOf() }, () => FAILED);
  expect((await drive(record, { desired: large })).runs[2].step).toMatchObject({
    stage: "kubernetes",
    nodes: ["control-2"],
  });
});

test.each([
  ["nothing began", { ...FAILED, started: false }, { stages: [], last: "release" }],
  ["a stage said that nothing exists", { ...FAILED, observed: { nodes: [] } }, { last: "release" }],
  ["machines may exist", FAILED, { stages: ["destroy", "destroy", "destroy"], last: "wait" }],
])("a destroy that fails, where %s", async (_, result, outcome) => {
  const { record } = await drive(NEW, { desired: specOf() }, () => result);
  expect(await drive(record, { desired: "Destroy" }, () => FAILED)).toMatchObject(outcome);
});

test("a destroy that fails holds the object even if it says that no machine is left", async () => {
  const emptied = { ...FAILED, observed: { nodes: [], loadBalancers: [] } };
  const { record, ...outcome } = await drive(await builtAs({}), { desired: "Destroy" }, () => emptied);
  expect(outcome).toMatchObject({ stages: ["destroy", "destroy", "destroy"], last: "wait" });
  expect(record.current.nodes).toEqual([]);
  expect((await drive(record, { desired: "Destroy", retry: "1" }, () => emptied)).last).toBe("wait");
});

test("a run whose Job a restore may have lost is taken to have made machines", async () => {
  const planned = (await decide(NEW, { ...WORLD, desired: specOf() })).record;
  const begun = (await decide(planned, { ...WORLD, desired: specOf() })).record;
  expect((await drive(begun, { desired: "Destroy" })).stages).toEqual([]);
  expect((await drive(begun, { desired: "Destroy", uid: "restored" })).stages).toEqual(["destroy"]);
});

test("outputs that would outgrow the record fail the step, and what was kept before stays", async () => {
  const large = ({ step }) => ({ ...OK, output: { secrets: { [step.stage]: "x".repeat(200_000) } } });
  const { record, stages } = await drive(NEW, { desired: specOf() }, large);
  expect(stages).toEqual(["infrastructure", "configure"]);
  expect(record.workflow.setback.message).toContain("over 384 KiB");
  expect(Object.keys(record.secrets)).toEqual(["infrastructure"]);
});

test.each([
  [
    { secrets: { key: "small" }, outputs: { text: "x".repeat(400_000) } },
    { secrets: ["key"], outputs: [] },
  ],
  [
    { secrets: { key: "x".repeat(400_000) }, outputs: { text: "small" } },
    { secrets: [], outputs: ["infrastructure"] },
  ],
])("of outputs and secrets that do not fit together, those that fit alone are kept (%#)", async (output, kept) => {
  const { secrets, outputs, workflow } = (await drive(NEW, { desired: specOf() }, () => ({ ...OK, output }))).record;
  expect({ secrets: Object.keys(secrets), outputs: Object.keys(outputs) }).toEqual(kept);
  expect(workflow.setback.message).toContain("over 384 KiB");
});

test.each([
  [{ format: 2 }, "edge", "written by a later Pratique"],
  [{ spec: undefined }, "edge", "is damaged"],
  [{ serial: "1" }, "edge", "is damaged"],
  [{ current: { nodes: [] } }, "edge", "is damaged"],
  [{}, "other", "is not this cluster's"],
])("a record that cannot be trusted is unknown, and never missing (%#)", async (change, name, why) => {
  const settings = { namespace: "pratique-system" };
  const secret = secretOf(settings, { namespace: "a", name }, NEW);
  const stored = { ...secret, data: { "record.json": btoa(JSON.stringify({ ...NEW, ...change })) } };
  const read = await readRecord({ get: async () => found(stored) }, settings, { namespace: "a", name: "edge" });
  expect(read).toEqual({ is: "unknown", isUnreadable: true, why: expect.stringContaining(why) });
});

test("a record of another release is read as it was stored, whatever its further fields and its limits", async () => {
  const [settings, owner] = [{ namespace: "pratique-system" }, { namespace: "a", name: "edge" }];
  const record = { ...NEW, later: true, spec: { ...NEW.spec, later: true, pools: [control(501)] } };
  const read = await readRecord({ get: async () => found(secretOf(settings, owner, record)) }, settings, owner);
  expect(read.value.record).toEqual(record);
});

test("a record can be read back with outputs that are nested as deeply as a stage's may be", async () => {
  const [settings, owner] = [{ namespace: "pratique-system" }, { namespace: "a", name: "edge" }];
  const record = { ...NEW, outputs: { addons: { deep: JSON.parse("[".repeat(198) + "]".repeat(198)) } } };
  const read = await readRecord({ get: async () => found(secretOf(settings, owner, record)) }, settings, owner);
  expect(read.value.record).toEqual(record);
});

/** As the first release stored a plan: with no facts. */
const released = (record) => ({ ...record, workflow: { ...record.workflow, facts: undefined } });

test("a plan that had stopped starts no stage when its steps change, as with a new release or recipe", async () => {
  const desired = specOf({ pools: [control(3, { remove: ["control-2"] })] });
  const { record } = await drive(await builtAs({ pools: [control(3)] }), { desired }, () => FAILED);
  const earlier = released({ ...record, workflow: { ...record.workflow, id: "p0000000000" } });
  const recipe = { ...WORLD.recipe, snapshot: WORLD.recipe.drain };
  expect((await drive(earlier, { desired, recipe })).stages).toEqual([]);
  expect((await drive(earlier, { desired, recipe, retry: "1" })).stages[0]).toBe("snapshot");
});

test("an upgrade that the first release began with no approval goes on with none", async () => {
  const desired = specOf({ version: "v1.35.0", approval: "Manual" });
  const { record: waiting } = await drive(await builtAs({}), { desired });
  expect((await drive(released(waiting), { desired })).stages).toEqual([]);
  const { records } = await drive(waiting, { desired, approve: waiting.workflow.id });
  const { workflow, ...begun } = records.find(({ workflow }) => workflow?.done === 1);
  const unapproved = { ...begun, workflow: { ...workflow, approved: undefined } };
  expect((await drive(unapproved, { desired })).stages).toEqual([]);
  expect((await drive(released(unapproved), { desired })).stages).toEqual(["configure", "kubernetes", "addons"]);
});

test("pausing a cluster that has failed, and letting it go on, does not try the step again", async () => {
  const { record } = await drive(NEW, { desired: specOf() }, () => FAILED);
  const paused = await drive(record, { desired: specOf(), isPaused: true });
  expect((await drive(paused.record, { desired: specOf() })).stages).toEqual([]);
});

test("an approved plan outlasts an endpoint that does not answer, unless a step then fails", async () => {
  const desired = specOf({ approval: "Manual", pools: [control(3, { params: { size: "large" } })] });
  const { record: waiting } = await drive(await builtAs({ pools: [control(3)] }), { desired });
  const asked = { desired, approve: waiting.workflow.id };
  const begun = (await drive(waiting, asked)).records.find(({ workflow }) => workflow?.done === 1);
  const liveness = { unreachable: "control-1" };
  expect((await drive(begun, { ...asked, liveness })).record.workflow).toBeUndefined();
  const { record } = await drive(begun, { ...asked, liveness }, () => FAILED);
  expect(record.workflow.id).not.toBe(asked.approve);
});

test("going back after an abandoned upgrade waits for approval", async () => {
  const [desired, upgraded] = [{}, { version: "v1.35.0" }].map((more) => specOf({ approval: "Manual", ...more }));
  const { record: waiting } = await drive(await builtAs({}), { desired: upgraded });
  const failsLate = ({ step }) => (step.stage === "kubernetes" ? FAILED : OK);
  const { record } = await drive(waiting, { desired: upgraded, approve: waiting.workflow.id }, failsLate);
  const back = await drive(record, { desired, abandonUpgrade: "v1.35.0" });
  expect(back.stages).toEqual([]);
  const done = await drive(back.record, { desired, approve: back.record.workflow.id });
  expect(done.record.current).toMatchObject({ version: "v1.34.3", settled: true });
});
