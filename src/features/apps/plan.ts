import { valueAt } from "../../api/json.ts";
import { lacksPods, troubleInPods } from "./pod-trouble.ts";
import { shortName } from "../../api/resources.ts";
import { formatSelector, requirementsOf } from "../../api/selector.ts";
import type { KubeObject } from "../../api/object.ts";
import type { Health, State } from "../../api/health.ts";
import { lineOf } from "../../framework/finding.ts";
import type { Change, Plan, Report } from "../../framework/plan.ts";
import { firstFew } from "../../api/text.ts";
import { workloadSpec } from "../../api/types.ts";
import { FULL_BUDGET, TOO_MUCH_WORK, within } from "./budget.ts";
import { commitOf, type Commit, type Result } from "./commit/commit.ts";
import { appliedGenerationOf } from "./commit/inventory.ts";
import { render } from "./pipeline.ts";
import { unlessEmpty, type Request, type RenderContext } from "./request.ts";
import { rolloutOf } from "../../api/rollout.ts";
import { healthOf } from "./services/status.ts";

const MAX_ERRORS = 20;
/** Nothing watches Events, which alone say why some kinds have no pods. */
const EVENT_POLL_MS = 5000;

interface Workload {
  conditions: Health[];
  status: object;
}

const NO_WORKLOAD = { pods: undefined, replicas: undefined, selector: undefined };

const all = (state: State, messages: string[]): Health[] => messages.map((message) => ({ state, message }));

function serviceConditions({ services }: Request): Health[] {
  return [...services].flatMap(([name, service]) => {
    const { state, message } = healthOf(service);
    return state === "ready" ? [] : { state, message: `service ${name}: ${message || state}` };
  });
}

/** How the workload stands, and what is wrong with its pods. */
async function workloadOf({ workload, context }: Request, { changes }: Commit): Promise<Workload | undefined> {
  const { desired, live, action } = changes.find((change) => change.desired.ref === workload?.ref) ?? {};
  if (!desired || !live || action === "blocked") return undefined;
  const { condition, pods } = rolloutOf(desired.ref.resource, live);
  const trouble =
    condition.state === "ready" || context.isPreview ? undefined : await troubleInPods(context.view, live);
  const selector = formatSelector(requirementsOf(workloadSpec(live).selector ?? {}));
  return {
    conditions: [...(trouble === undefined ? [] : [{ ...condition, message: trouble }]), condition],
    status: { pods, replicas: valueAt(live.status, "replicas"), selector },
  };
}

function reportOf(request: Request, workload: Workload | undefined, done: Change[], result: Result): Report {
  const { app, services, profiles } = request;
  const { ownedResources, errors, waits, isComplete } = result;
  const applied = appliedGenerationOf(app);
  const written =
    errors.length > 0 ? [] : done.flatMap(({ desired, action }) => (action === "wait" ? [] : shortName(desired.ref)));
  const restarts = done.some(({ action, why }) => action === "wait" && why === undefined) ? request.restart : undefined;
  const news = [
    ...(written.length > 0 ? [`wrote ${written.join(", ")}`] : []),
    ...(restarts ? [`about to restart, since ${firstFew(restarts.changed, 3)} changed`] : []),
  ];
  const conditions: Health[] = [
    ...all("error", [...errors, ...request.troubles.map(lineOf)]),
    ...all(applied > 0 ? "updating" : "pending", waits),
    // What was read is from before these writes, so it cannot show that the App is ready.
    ...(news.length > 0 ? all("updating", news) : (workload?.conditions ?? [])),
    ...serviceConditions(request),
  ];
  return {
    conditions: conditions.length > 0 ? conditions : all("ready", ["up to date"]),
    status: {
      appliedGeneration: isComplete ? app.metadata.generation : applied,
      ...(workload?.status ?? NO_WORKLOAD),
      ...(profiles && { profiles: unlessEmpty(profiles.map(({ name }) => name)) }),
      errors: unlessEmpty(errors.slice(0, MAX_ERRORS)),
      ownedResources: unlessEmpty(ownedResources),
      usedResources: unlessEmpty(request.used),
      services: services.size > 0 ? Object.fromEntries(services) : undefined,
    },
  };
}

/** The plan for an App that cannot be rendered. What runs keeps running. */
export const haltedFor = (app: KubeObject, error: string): Plan => ({
  conditions: all("error", [error]),
  status: { appliedGeneration: appliedGenerationOf(app), errors: [error] },
});

export async function planApp(context: Omit<RenderContext, "budget">, app: KubeObject): Promise<Plan> {
  const request = await within(FULL_BUDGET, (budget) => render({ ...context, budget }, app));
  if (!request) return haltedFor(app, `spec: ${TOO_MUCH_WORK}`);
  const commit = await commitOf(request);
  const workload = await workloadOf(request, commit);
  return {
    desired: commit.due,
    wakeAt: commit.changes.some(({ live }) => live && lacksPods(live)) ? Date.now() + EVENT_POLL_MS : undefined,
    report(done) {
      const result = commit.result(done);
      return result ? reportOf(request, workload, done, result) : { provisional: true };
    },
  };
}
