import { encode } from "../../api/base64.ts";
import { timeOf } from "../../api/time.ts";
import type { Finding } from "../../framework/finding.ts";
import { lossesOf, removalsOf } from "./losses.ts";
import type { CarriedOutput } from "./output.ts";
import { planIdOf, stepsOf } from "./plan-id.ts";
import { planFactsOf } from "./planner.ts";
import { failed, settled, succeeded, type Reported } from "./progress.ts";
import { millisecondsOf } from "./recipe.ts";
import { FORMAT, type ClusterRecord, type Run, type Workflow } from "./record.ts";
import { bytesOf, type Spec } from "./schema.ts";
import type { Facts, Step } from "./step.ts";
import { desiredOf } from "./topology.ts";

/** How an attempt ended. Its texts have had their secrets hidden. */
export interface Result {
  /** Absent on success. */
  failure?: string;
  permanent?: boolean;
  log?: string;
  /** False only where it is certain that the stage never ran. */
  started: boolean;
  output?: CarriedOutput;
  /** What the stage said exists, unless it was killed and may have made more since. */
  observed?: Reported;
}

const LONGEST_BACKOFF_MS = 600_000;
const MAX_KEPT_BYTES = 384 * 1024;

export const newRecord = (spec: Spec, born: string): ClusterRecord => ({
  format: FORMAT,
  born,
  spec,
  serial: 0,
  notes: [],
  outputs: {},
  secrets: {},
  credentials: {},
});

/** The first release let a plan that only restarts things begin with no approval, and it does not stop halfway for one. */
export function lossesIn(record: ClusterRecord, { operation, from, facts, serial, done }: Workflow): Finding[] {
  if (operation === "destroy") return [];
  const desired = desiredOf(record.spec, from);
  return !facts && (record.serial > serial || done > 0)
    ? removalsOf(desired, from)
    : lossesOf(desired, from, planFactsOf(record.spec, facts));
}

/** Whether a step has had its last attempt. Only the KubeCluster's writer ends that. */
export const hasStopped = ({ workflow }: ClusterRecord): boolean =>
  workflow?.setback !== undefined && workflow.setback.retryAt === undefined;

/**
 * The facts that the plan under way must fit. Were it to follow every health check, it would change and lose its approval
 * as nodes came and went. So while it goes well, it learns only of nodes that are down, and those stay so.
 */
function factsFor({ facts = {} }: ClusterRecord, { facts: own, done, approved, hasFailed }: Workflow): Facts {
  const down = [...new Set([...(own?.down ?? []), ...(facts.down ?? [])])];
  const isOpen = hasFailed === true || (done === 0 && !approved);
  return { ...(isOpen ? facts : own), stages: facts.stages, down };
}

/** The record with the workflow that its spec calls for: the one under way if that still fits, else one from here. */
export async function planned(record: ClusterRecord, isDestroying: boolean): Promise<ClusterRecord> {
  const { workflow, current, serial, facts = {} } = record;
  const operation = isDestroying ? "destroy" : record.built ? "change" : "build";
  if (workflow?.operation === operation) {
    if (hasStopped(record)) return record;
    if (workflow.id === (await planIdOf(record, { ...workflow, facts: factsFor(record, workflow) }))) return record;
  }
  const fresh = { operation, from: current, facts, serial, done: 0 } as const;
  if (stepsOf(record, fresh).length > 0)
    return { ...record, workflow: { ...fresh, id: await planIdOf(record, fresh) }, notes: [] };
  if (isDestroying) return { ...record, workflow: undefined, destroyed: true, credentials: {} };
  return workflow ? { ...record, workflow: undefined } : record;
}

export const withoutSetback = (record: ClusterRecord): ClusterRecord => ({
  ...record,
  workflow: record.workflow && { ...record.workflow, setback: undefined },
});

/** What is to be remembered of a step that has succeeded, besides what there is. */
function noted(record: ClusterRecord, { stage }: Step, now: number, observed?: Reported): ClusterRecord {
  if (stage === "snapshot") return { ...record, lastSnapshotAt: now };
  if (stage !== "kubernetes" && stage !== "renew") return record;
  return { ...record, certificatesExpireAt: timeOf(observed?.certificatesExpireAt) };
}

/** The record once a step is over and the next may begin. */
export async function advanced(
  record: ClusterRecord,
  workflow: Workflow,
  step: Step,
  observed?: Reported,
): Promise<ClusterRecord> {
  const current = succeeded(record.current, step, observed);
  const next = { ...workflow, done: workflow.done + 1, setback: undefined, hasFailed: undefined };
  // If an upgrade of Pratique has changed the steps, their number says nothing, and the rest is planned anew.
  const isOver = next.done === stepsOf(record, workflow).length && workflow.id === (await planIdOf(record, workflow));
  if (!isOver) return { ...record, current, workflow: next };
  const over = { ...record, workflow: undefined };
  if (workflow.operation !== "destroy") return { ...over, current: settled(current), built: true };
  return { ...over, current: undefined, destroyed: true, outputs: {}, secrets: {}, credentials: {} };
}

/** Keeps a stage's outputs and secrets, also from a failure: they may be all that can reach what it made. */
function keeping(record: ClusterRecord, { step }: Run, output: CarriedOutput | undefined): ClusterRecord | undefined {
  const changes = Object.entries(output?.secrets ?? {});
  const secrets = new Map(Object.entries(record.secrets));
  for (const [name, text] of changes) {
    if (text === null) secrets.delete(name);
    else secrets.set(name, encode(text));
  }
  const outputs = output?.outputs ? { ...record.outputs, [step.stage]: output.outputs } : record.outputs;
  const kept = { outputs, secrets: Object.fromEntries(secrets) };
  return bytesOf(kept) > MAX_KEPT_BYTES ? undefined : { ...record, ...kept };
}

const TOO_MUCH = { failure: "the stages' outputs and secrets come to over 384 KiB; keep less", permanent: true };

/** The record once an attempt has ended: on to the next step, waiting to try again, or stopped. */
export async function concluded(
  before: ClusterRecord,
  workflow: Workflow,
  run: Run,
  ended: Result,
  now: number,
): Promise<ClusterRecord> {
  const kept = keeping(before, run, ended.output);
  const { secrets, outputs } = ended.output ?? {};
  const fitting = kept ?? (secrets && keeping(before, run, { secrets })) ?? keeping(before, run, { outputs }) ?? before;
  const record = { ...fitting, run: undefined };
  const { failure: message, permanent, log, started, observed } = kept ? ended : { ...ended, ...TOO_MUCH };
  const { step, job, attempt, settings } = run;
  if (message === undefined) return advanced(noted(record, step, now, observed), workflow, step, observed);

  const isLast = permanent === true || attempt >= settings.attempts;
  if (isLast && step.optional) {
    const notes = [...record.notes, `could not ${step.description}: ${message}`];
    return advanced({ ...record, notes }, workflow, step);
  }
  const first = millisecondsOf(settings.backoff);
  const wait = Math.min(first * 2 ** (attempt - 1), Math.max(first, LONGEST_BACKOFF_MS));
  return {
    ...record,
    current: started ? failed(record.current, step, observed) : record.current,
    workflow: {
      ...workflow,
      hasFailed: true,
      setback: { job, attempt, message, log, retryAt: isLast ? undefined : now + wait },
    },
  };
}
