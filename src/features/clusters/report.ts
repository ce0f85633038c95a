import type { Ref, KubeObject } from "../../api/object.ts";
import type { Health, State } from "../../api/health.ts";
import { count } from "../../api/text.ts";
import type { Branch } from "../../framework/feature.ts";
import type { Sample } from "../../framework/plan.ts";
import { statusSchema, type ClusterStatus } from "./crds.ts";
import { awaitsApproval } from "./machine.ts";
import { GAUGES } from "./metrics.ts";
import { APPROVE, kubeconfigRef, RETRY } from "./names.ts";
import { stepsOf } from "./plan-id.ts";
import { endpointText } from "./planner.ts";
import { publishedKubeconfig } from "./publish.ts";
import type { ClusterRecord, Workflow } from "./record.ts";
import { desiredOf, isBuilt, named, without } from "./topology.ts";
import { lossesIn } from "./workflow.ts";

interface Standing {
  condition: Health;
  status: ClusterStatus;
}

const PHASES = { build: "Building", change: "Changing", destroy: "Destroying" };

/** The phase, and what there is to say besides what the step does. */
function situationOf(owner: Ref, record: ClusterRecord, workflow: Workflow): [string, State, string] {
  const { run } = record;
  const { setback, operation, id } = workflow;
  const annotate = `kubectl annotate --overwrite -n ${owner.namespace ?? ""} kubecluster ${owner.name}`;
  if (run?.trouble !== undefined) return [PHASES[operation], "error", `cannot start: ${run.trouble}`];
  if (!run && awaitsApproval(record, workflow)) {
    const losses = lossesIn(record, workflow).map(({ message }) => message);
    return ["AwaitingApproval", "paused", `to approve, run: ${annotate} ${APPROVE.key}=${id}; ${losses.join("; ")}`];
  }
  if (!setback) return [PHASES[operation], "updating", ""];
  if (run || setback.retryAt !== undefined)
    return [PHASES[operation], "updating", `trying again after attempt ${setback.attempt}: ${setback.message}`];
  const advice = `${setback.log ? "see status.log; " : ""}to try again, run: ${annotate} ${RETRY.key}=${record.serial}-${id}`;
  return ["Failed", "error", `failed after ${count(setback.attempt, "attempt")}: ${setback.message}; ${advice}`];
}

function underWay(owner: Ref, record: ClusterRecord, workflow: Workflow): Standing {
  const { done, setback, id } = workflow;
  const all = stepsOf(record, workflow);
  const { stage = "", description = "" } = record.run?.step ?? all[done] ?? {};
  const [phase, state, detail] = situationOf(owner, record, workflow);
  const { attempt, job } = record.run ?? setback ?? {};
  const progress = `[${done + 1}/${all.length}]`;
  const present = record.run ? "running" : phase === "Failed" ? "failed" : "waiting";
  const stateAt = (i: number): string => (i < done ? "done" : i === done ? present : "waiting");
  const steps = all.map((step, i) => ({ stage: step.stage, description: step.description, state: stateAt(i) }));
  const message = [`${progress} ${stage}: ${description}`, detail, ...record.notes].filter(Boolean).join("; ");
  const status = { phase, plan: id, stage, progress, description, attempt, job, log: setback?.log, steps };
  return { condition: { state, message }, status };
}

function atRest({ current, notes }: ClusterRecord, isEnding: boolean): Standing {
  const said = (state: State, message: string): Health => ({ state, message: [message, ...notes].join("; ") });
  if (isEnding || !current) return { condition: said("updating", "tidying up"), status: { phase: PHASES.destroy } };
  const condition = said("ready", `${count(current.nodes.length, "node")} at ${current.version}`);
  return { condition, status: { phase: "Ready" } };
}

/** How a cluster stands, from its record alone. */
export function standingOf(owner: Ref, record: ClusterRecord, isEnding: boolean): Standing {
  const { current, workflow } = record;
  const { condition, status } = workflow ? underWay(owner, record, workflow) : atRest(record, isEnding);
  const inventory: ClusterStatus = {
    version: isBuilt(current) ? current.version : undefined,
    endpoint: isBuilt(current) ? endpointText(current.endpoint) : undefined,
    nodes: current?.nodes.map(({ name, pool, role, state, address, host }) => ({
      ...{ name, pool, role, state },
      address: address ?? host,
    })),
    loadBalancers: current?.loadBalancers.map(({ name, state, address }) => ({ name, state, address })),
    kubeconfigSecret: publishedKubeconfig(record) === undefined ? undefined : kubeconfigRef(owner).name,
  };
  return { condition, status: { ...status, ...inventory } };
}

export function samplesOf({ spec, current, workflow }: ClusterRecord): Sample[] {
  if (!workflow) return [];
  const { nodes = [], loadBalancers = [] } = workflow.operation === "destroy" ? {} : desiredOf(spec, workflow.from);
  const joined = current?.nodes.filter(({ state }) => state === "joined") ?? [];
  const unmade = loadBalancers.filter(({ name }) => named(current?.loadBalancers, name)?.state !== "exists");
  return [
    { metric: GAUGES.nodesAdding.name, value: without(nodes, joined).length },
    { metric: GAUGES.nodesDeleting.name, value: without(current?.nodes ?? [], nodes).length },
    { metric: GAUGES.balancersAdding.name, value: unmade.length },
    { metric: GAUGES.balancersDeleting.name, value: without(current?.loadBalancers ?? [], loadBalancers).length },
  ].map((sample) => ({ ...sample, labels: {} }));
}

const STEP_STATES: Record<string, State> = { done: "ready", running: "updating", failed: "error" };

/** The steps under way, or else the nodes. They come from status, since few may read the record. */
export function branchesOf(object: KubeObject): Branch[] {
  const { steps, nodes = [] } = statusSchema.safeParse(object.status).data ?? {};
  return (
    steps?.map(({ stage, description, state }, i) => ({
      name: `[${String(i + 1).padStart(String(steps.length).length)}/${steps.length}] ${stage}`,
      state: STEP_STATES[state] ?? "pending",
      message: description,
      step: i + 1,
    })) ??
    nodes.map(({ name, role, state, address }) => ({
      name: `node/${name}`,
      state: state === "joined" ? "ready" : "pending",
      message: [role, state, address].filter(Boolean).join(", "),
    }))
  );
}
