import { decide } from "../../../dist/features/clusters/machine.js";
import { recipeIn } from "../../../dist/features/clusters/recipe.js";

const recipe = recipeIn({ spec: { defaults: { image: "stages:1" } } }).value;
export const WORLD = { now: 0, id: "edge", uid: "first", recipe, credentials: {}, obstacles: [] };
export const [OK, FAILED] = [{ started: true }, { started: true, failure: "no" }];

/** Follows decisions until one is to wait for good or to release. The record is all that lasts from one to the next. */
export async function drive(start, asked, resultOf = () => OK) {
  const observed = { ...WORLD, ...asked };
  const [runs, records] = [[], []];
  for (let record = start; ; record = JSON.parse(JSON.stringify(record))) {
    const isLaunched = runs.some(({ job }) => job === record.run?.job);
    const job = isLaunched ? { is: "ended", result: resultOf(record.run) } : { is: "absent" };
    const lostHosts = asked.othersHosts?.filter((other) => record.current?.nodes.some(({ host }) => host === other));
    records.push(record);
    const action = await decide(record, { ...observed, job, lostHosts });
    if (action.do === "record") record = action.record;
    else if (action.do === "launch") runs.push({ ...action.run, at: observed.now });
    else if (action.until <= (asked.waitsUpTo ?? Infinity)) observed.now = action.until;
    else return { record, records, runs, stages: runs.map(({ step }) => step.stage), last: action.do };
  }
}
