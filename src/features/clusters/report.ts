import type { ClusterProbe } from "../../api/cluster-probe.ts";
import type { Ref, KubeObject } from "../../api/object.ts";
import type { Health, State } from "../../api/health.ts";
import { count } from "../../api/text.ts";
import type { Branch } from "../../framework/feature.ts";
import { renewBeforeOf } from "./certificates.ts";
import { STAGES } from "./contract.ts";
import { statusOf, type ClusterStatus } from "./crds.ts";
import { healthOf, nodeReadinessOf } from "./health.ts";
import { awaitsApproval } from "./machine.ts";
import { APPROVE, kubeconfigRef, RECONCILE, RETRY } from "./names.ts";
import { stepsOf } from "./plan-id.ts";
import { publishedKubeconfig } from "./publish.ts";
import type { ClusterRecord, Workflow } from "./record.ts";
import { endpointText } from "./step.ts";
import { isBuilt } from "./topology.ts";
import { lossesIn } from "./workflow.ts";

/** What status shows besides the record. */
export interface Present {
  now: number;
  isEnding: boolean;
  isPaused: boolean;
  probe?: ClusterProbe;
  /** When the first certificate expires. */
  expiry?: number;
}

interface Standing {
  conditions: Health[];
  status: ClusterStatus;
}

const WAITING = ["AwaitingApproval", "Paused", "Failed"];
const PHASES = { build: "Building", change: "Changing", destroy: "Destroying" };

/** The phase, and what there is to say besides what the step does. */
function situationOf(
  owner: Ref,
  record: ClusterRecord,
  workflow: Workflow,
  isPaused: boolean,
): [string, State, string] {
  const { run } = record;
  const { setback, operation, id } = workflow;
  const annotate = `kubectl annotate --overwrite -n ${owner.namespace ?? ""} kubecluster ${owner.name}`;
  if (run?.trouble !== undefined) return [PHASES[operation], "error", `cannot start: ${run.trouble}`];
  if (!run && isPaused) return ["Paused", "paused", "paused; to go on, unset spec.paused"];
  if (!run && awaitsApproval(record, workflow)) {
    const losses = lossesIn(record, workflow).map(({ message }) => message);
    return ["AwaitingApproval", "paused", `to approve, run: ${annotate} ${APPROVE.key}=${id}; ${losses.join("; ")}`];
  }
  if (!setback) return [PHASES[operation], "updating", isPaused ? "pausing once this stage has ended" : ""];
  if (run || setback.retryAt !== undefined)
    return [PHASES[operation], "updating", `trying again after attempt ${setback.attempt}: ${setback.message}`];
  const advice = `${setback.log ? "see status.log; " : ""}to try again, run: ${annotate} ${RETRY.key}=${record.serial}-${id}`;
  return ["Failed", "error", `failed after ${count(setback.attempt, "attempt")}: ${setback.message}; ${advice}`];
}

function underWay(owner: Ref, record: ClusterRecord, workflow: Workflow, isPaused: boolean): Standing {
  const { setback, id } = workflow;
  const planned = stepsOf(record, workflow);
  // A plan that stopped under an earlier release may have other steps now. Its Job's name tells which one failed.
  const failed = STAGES.find((name) => setback?.job.replace(/-\w+$/, "").endsWith(`-${name}`));
  const isOutdated = failed !== undefined && planned[workflow.done]?.stage !== failed;
  const [all, done] = isOutdated
    ? [[{ stage: failed, description: "as planned earlier" }], 0]
    : [planned, workflow.done];
  const { stage = "", description = "" } = record.run?.step ?? all[done] ?? {};
  const [phase, state, detail] = situationOf(owner, record, workflow, isPaused);
  const { attempt, job } = record.run ?? setback ?? {};
  const progress = `[${done + 1}/${all.length}]`;
  const present = record.run ? "running" : phase === "Failed" ? "failed" : "waiting";
  const stateAt = (i: number): string => (i < done ? "done" : i === done ? present : "waiting");
  const steps = all.map((step, i) => ({ stage: step.stage, description: step.description, state: stateAt(i) }));
  const message = [`${progress} ${stage}: ${description}`, detail, ...record.notes].filter(Boolean).join("; ");
  const status = { phase, plan: id, stage, progress, description, attempt, job, log: setback?.log, steps };
  return { conditions: [{ state, message }], status };
}

function atRest({ current, notes }: ClusterRecord, { isEnding, isPaused, probe }: Present): Standing {
  const said = (state: State, message: string): Health => ({ state, message: [message, ...notes].join("; ") });
  if (isEnding || !current) return { conditions: [said("updating", "tidying up")], status: { phase: PHASES.destroy } };
  const built = said(
    "ready",
    `${count(current.nodes.length, "node")} at ${current.version}${isPaused ? ", paused" : ""}`,
  );
  return { conditions: [built, ...healthOf(current, probe)], status: { phase: "Ready" } };
}

const timeIn = (time: number | undefined): string | undefined =>
  time === undefined ? undefined : new Date(time).toISOString().replace(/\.\d+/, "");

/** What to say of certificates that should have been renewed by now. */
export function expiryWarning(record: ClusterRecord, { expiry, now }: Present): string | undefined {
  if (expiry === undefined || expiry - renewBeforeOf(record) > now) return undefined;
  const canRenew = record.facts?.stages?.includes("renew");
  if (canRenew && !record.workflow && expiry > now) return undefined;
  const advice = canRenew
    ? ""
    : `, and its recipe has no stage "renew"; have that added, or renew by hand and then set ${RECONCILE.key}`;
  return `a certificate ${expiry > now ? "expires" : "expired"} at ${timeIn(expiry) ?? ""}${advice}`;
}

/** How a cluster stands. */
export function standingOf(owner: Ref, record: ClusterRecord, present: Present): Standing {
  const { current, workflow } = record;
  const { probe, expiry, isPaused } = present;
  const { conditions, status } = workflow ? underWay(owner, record, workflow, isPaused) : atRest(record, present);
  const readiness = current && probe?.is === "answered" ? nodeReadinessOf(current, probe.nodes) : undefined;
  const inventory: ClusterStatus = {
    version: isBuilt(current) ? current.version : undefined,
    endpoint: isBuilt(current) ? endpointText(current.endpoint) : undefined,
    nodes: current?.nodes.map(({ name, pool, role, state, address, host, version }) => ({
      ...{ name, pool, role, state, version },
      address: address ?? host,
      ready: readiness?.get(name),
    })),
    loadBalancers: current?.loadBalancers.map(({ name, state, address }) => ({ name, state, address })),
    certificatesExpireAt: timeIn(expiry),
    lastSnapshotAt: timeIn(record.lastSnapshotAt),
    kubeconfigSecret: publishedKubeconfig(record) === undefined ? undefined : kubeconfigRef(owner).name,
  };
  // A plan can wait for weeks. Its own state stands, and the message has the cluster's too.
  if (workflow && isBuilt(current) && WAITING.includes(status.phase ?? ""))
    for (const { state, message } of healthOf(current, probe))
      if (state !== "ready") conditions.push({ state: "ready", message });
  const message = expiryWarning(record, present);
  if (message) conditions.push({ state: "ready", message });
  return { conditions, status: { ...status, ...inventory } };
}

const STEP_STATES: Record<string, State> = { done: "ready", running: "updating", failed: "error" };

/** The steps under way, or else the nodes. They come from status, since few may read the record. */
export function branchesOf(object: KubeObject): Branch[] {
  const { steps, nodes = [] } = statusOf(object);
  return (
    steps?.map(({ stage, description, state }, i) => ({
      name: `[${String(i + 1).padStart(String(steps.length).length)}/${steps.length}] ${stage}`,
      state: STEP_STATES[state] ?? "pending",
      message: description,
      step: i + 1,
    })) ??
    nodes.map(({ name, role, state, address, ready }) => ({
      name: `node/${name}`,
      state: state !== "joined" ? "pending" : ready === false ? "not ready" : "ready",
      message: [role, state, address].filter(Boolean).join(", "),
    }))
  );
}
