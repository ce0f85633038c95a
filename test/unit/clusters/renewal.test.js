import { expect, test } from "vitest";
import { decide } from "../../../dist/features/clusters/machine.js";
import { recipeIn } from "../../../dist/features/clusters/recipe.js";
import { newRecord } from "../../../dist/features/clusters/workflow.js";
import { control, saying, specOf, workers } from "../../support/clusters.js";
import { drive, FAILED, WORLD } from "./drive.js";

const DAY = 86_400_000;
const recipe = recipeIn({ spec: { defaults: { image: "stages:1" }, optionalStages: ["renew", "snapshot"] } }).value;
const THREE = specOf({ pools: [control(3)] });
const BUILT = (await drive(newRecord(THREE, "born"), { desired: THREE, recipe })).record;
const briefly = (runs) => runs.map(({ step }) => `${step.stage} ${step.nodes}`);
const RENEW = ["renew", "renew", "renew"];

/** What happens at once, with certificates that expire in so many days. */
const at = (record, days, more, resultOf) =>
  drive(record, { desired: THREE, recipe, expiry: days * DAY, waitsUpTo: DAY / 24, ...more }, resultOf);
const dueIn = async (record, days, more) =>
  (await decide(record, { ...WORLD, desired: THREE, recipe, expiry: days * DAY, ...more })).until / DAY;

test("renewal is due 30 days before the end, or as renewBefore says", async () => {
  expect(await dueIn(BUILT, 365)).toBe(335);
  const desired = { ...THREE, maintenance: { renewBefore: "90d" } };
  const { record, stages } = await at(BUILT, 365, { desired });
  expect([stages, await dueIn(record, 365, { desired })]).toEqual([[], 275]);
  expect((await at(BUILT, 30)).stages).toEqual(RENEW);
});

test("a recipe that does not list the stage is never sent it", async () => {
  expect((await at(BUILT, -1, { recipe: WORLD.recipe })).stages).toEqual([]);
});

test.each([
  [20, 10],
  [-5, 1],
])("a renewal that leaves %i days is not repeated for %i", async (left, wait) => {
  const { record, stages } = await at(BUILT, left);
  expect([stages, await dueIn(record, left)]).toEqual([RENEW, wait]);
});

test("a new renewBefore renews at once, and putting it back calls off a renewal that fails", async () => {
  const { record: renewed } = await at(BUILT, 20);
  const desired = { ...THREE, maintenance: { renewBefore: "400d" } };
  const { record, stages } = await at(renewed, 365, { desired }, () => FAILED);
  expect(stages).toEqual(RENEW);
  expect(await at(record, 365)).toMatchObject({ stages: [], record: { current: { settled: true } } });
});

test("every node is renewed, though the first one's new kubeconfig puts the expiry off, and after any change", async () => {
  const failsSecond = ({ step }) => (step.nodes[0] === "control-2" ? FAILED : { started: true });
  const { record } = await at(BUILT, 20, {}, failsSecond);
  const { runs } = await at(record, 365, { desired: { ...THREE, pools: [control(3), workers(1)] } });
  expect(briefly(runs).slice(3)).toEqual(["addons work-1", "renew control-2", "renew control-3"]);
});

test("expired certificates are renewed before any change, on all nodes but the one that is replaced", async () => {
  const liveness = { down: ["control-1"] };
  const { record } = await at(BUILT, -1, { liveness }, () => FAILED);
  const { runs } = await at(record, -1, {
    liveness,
    desired: specOf({ pools: [control(3, { remove: ["control-1"] })] }),
  });
  expect(briefly(runs).slice(0, 3)).toEqual(["renew control-2", "renew control-3", saying("snapshot")]);
});

test("renewal waits for approval, and for a dead control node, which is replaced first", async () => {
  expect((await at(BUILT, 20, { desired: { ...THREE, approval: "Manual" } })).stages).toEqual([]);
  const liveness = { down: ["control-2"] };
  const { record, stages } = await at(BUILT, 20, { liveness });
  expect(stages).toEqual([]);
  const replaced = await at(record, 20, {
    liveness,
    desired: specOf({ pools: [control(3, { remove: ["control-2"] })] }),
  });
  expect(replaced.stages.indexOf("renew")).toBeGreaterThan(replaced.stages.indexOf("addons"));
});
