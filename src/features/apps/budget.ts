import { timeSliced } from "../../api/event-loop.ts";

// Work is counted in JSON values and never in time, so that admission and the controller come to the same answer.

/** What rendering an App with all of its children may take. An ordinary App takes about 1,000. */
export const FULL_BUDGET = 500_000;
/** What it may take before its writer's rights are known. */
export const UNAUTHORIZED_BUDGET = 25_000;

/** The most in a spec, or in one object that it makes. Each is handled in one piece. */
export const MAX_VALUES = 50_000;

/** What a read or an access review counts as. */
export const REQUEST_COST = 50;

const CHARACTERS_PER_VALUE = 64;

export const sizeOfText = (length: number): number => length / CHARACTERS_PER_VALUE;

/** V8 keeps a map with more keys than this as a hash table, which is several times slower to copy. */
const FEW_KEYS = 1000;
const COST_OF_A_FURTHER_KEY = 3;

/** How many values some JSON has. Long strings and large maps count for more. */
export function sizeOf(json: unknown): number {
  if (typeof json === "string") return 1 + sizeOfText(json.length);
  if (typeof json !== "object" || json === null) return 1;
  if (Array.isArray(json)) return json.reduce<number>((size, item) => size + sizeOf(item), 1);
  let [size, keys] = [1, 0];
  for (const key in json) {
    const cost = ++keys > FEW_KEYS ? COST_OF_A_FURTHER_KEY : 0;
    size += cost + sizeOfText(key.length) + sizeOf((json as Record<string, unknown>)[key]);
  }
  return size;
}

export const TOO_LARGE = `more than the limit of ${MAX_VALUES} values`;

/** It says nothing of where the budget ran out, which depends on the order in which reads were answered. */
export const TOO_MUCH_WORK =
  `rendering it with its child Apps takes more than the limit of ${FULL_BUDGET} values; ` +
  "use fewer patch operations, expressions or cron jobs, or split the App";

class OverBudget extends Error {}

/** The work that is left to one rendering. Whatever is not in proportion to the spec is paid for before it is done. */
export class Budget {
  readonly yield = timeSliced();
  #left: number;

  constructor(limit = FULL_BUDGET) {
    this.#left = limit;
  }

  spend(values: number): void {
    if ((this.#left -= values) < 0) throw new OverBudget();
  }
}

/** The result of some work, or nothing if it would take more than this. */
export async function within<T>(limit: number, work: (budget: Budget) => Promise<T>): Promise<T | undefined> {
  try {
    return await work(new Budget(limit));
  } catch (error) {
    if (error instanceof OverBudget) return undefined;
    throw error;
  }
}
