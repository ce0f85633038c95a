import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";

const PATIENCE_MS = 180_000;

/** Whether everything that was written is in what is stored. A list may have gained items. */
export function holds(stored, written) {
  if (Array.isArray(written))
    return Array.isArray(stored) && written.every((item) => stored.some((one) => holds(one, item)));
  if (typeof written !== "object") return written === undefined || stored === written;
  return typeof stored === "object" && Object.entries(written).every(([key, value]) => holds(stored[key], value));
}

/** A list of one problem, or of none. */
export const differs = (what, actual, expected) =>
  isDeepStrictEqual(actual, expected) ? [] : [`${what}: ${JSON.stringify(actual)}, not ${JSON.stringify(expected)}`];

/** The problems with a list of lines, whose order does not matter. */
export const unmatched = (actual, expected) => [
  ...expected.filter((one) => !actual.includes(one)).map((one) => `missing: ${one}`),
  ...actual.filter((one) => !expected.includes(one)).map((one) => `left over: ${one}`),
];

/** The problem, if any, with the state of an object of one of Pratique's kinds. */
export async function stateProblems(kube, object, state) {
  const { status = {}, metadata = {} } = (await kube.get(object)) ?? {};
  return differs(
    `${object.kind}/${object.metadata.name} (${status.message})`,
    [status.state, status.observedGeneration],
    [state, metadata.generation],
  );
}

/** The problems that `check` finds with any of the items. */
export const inEach = async (items, check) => (await Promise.all(items.map(check))).flat();

/** Looks for problems until there are none, or it has taken too long. Gives those that are left. */
export async function settle(look) {
  const began = Date.now();
  let problems = await look();
  while (problems.length > 0 && Date.now() - began < PATIENCE_MS) problems = await sleep(1000).then(look);
  return problems;
}
