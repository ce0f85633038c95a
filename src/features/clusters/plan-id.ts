import { createHash, hash } from "node:crypto";
import { timeSliced } from "../../api/event-loop.ts";
import { canonicalJson } from "../../api/json.ts";
import type { Topology } from "./contract.ts";
import { stepsFor, stepsToDestroy } from "./planner.ts";
import type { ClusterRecord, Workflow } from "./record.ts";
import type { Step } from "./step.ts";

type Draft = Omit<Workflow, "id">;

export const stepsOf = ({ spec }: ClusterRecord, { operation, from, facts }: Draft): Step[] =>
  operation === "destroy" ? stepsToDestroy(from) : stepsFor(spec, from, facts);

/**
 * The SHA-256 of `canonicalJson([born, serial, steps])`. Each control node that leaves has a step with the whole
 * target, so that text can be hundreds of megabytes, and is never put together.
 */
async function digestOf(born: string, serial: number, steps: Step[]): Promise<string> {
  const sum = createHash("sha256").update(`[${canonicalJson(born)},${serial},[`);
  const targets = new Map<Topology, Buffer>();
  const pause = timeSliced();
  for (const [i, { target, ...rest }] of steps.entries()) {
    await pause();
    const text = targets.get(target) ?? Buffer.from(canonicalJson(target));
    targets.set(target, text);
    // Of a step's keys, "target" sorts last.
    const head = `${i === 0 ? "" : ","}${canonicalJson(rest).slice(0, -1)},"target":`;
    sum.update(head).update(text).update("}");
  }
  return sum.update("]]").digest("hex");
}

/** Every pass asks for the ID of the plan under way, so the latest are kept, by a hash of all that they follow from. */
const recent = new Map<string, Promise<string>>();
const MAX_RECENT = 1000;

/** Names a plan by its steps. Approvals, idempotency keys and the names of Jobs rest on it. */
export function planIdOf(record: ClusterRecord, workflow: Draft): Promise<string> {
  const { born, spec } = record;
  const { serial, operation, from, facts } = workflow;
  const key = hash("sha256", canonicalJson({ born, spec, serial, operation, from, facts }));
  // The letter keeps YAML from reading an ID as a number.
  const id = recent.get(key) ?? digestOf(born, serial, stepsOf(record, workflow)).then((sum) => `p${sum.slice(0, 10)}`);
  recent.delete(key);
  recent.set(key, id);
  const [oldest = ""] = recent.keys();
  if (recent.size > MAX_RECENT) recent.delete(oldest);
  return id;
}
