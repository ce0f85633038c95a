import { DEPLOYMENTS, shortName } from "../../api/resources.ts";
import type { KubeObject } from "../../api/object.ts";
import type { Health, State } from "../../api/health.ts";
import { lineOf } from "../../framework/finding.ts";
import type { Change, Plan, Report } from "../../framework/plan.ts";
import { firstFew } from "../../api/text.ts";
import { isOf } from "../../api/types.ts";
import { FULL_BUDGET, TOO_MUCH_WORK, within } from "./budget.ts";
import { commitOf, type Commit, type Result } from "./commit/commit.ts";
import { appliedGenerationOf } from "./commit/inventory.ts";
import { render } from "./pipeline.ts";
import { unlessEmpty, type Request, type Setting } from "./request.ts";
import { rolloutOf } from "../../api/rollout.ts";
import { healthOf } from "./services/status.ts";

const MAX_ERRORS = 20;

const all = (state: State, messages: string[]): Health[] => messages.map((message) => ({ state, message }));

function serviceConditions({ services }: Request): Health[] {
  return [...services].flatMap(([name, service]) => {
    const { state, message } = healthOf(service);
    return state === "ready" ? [] : { state, message: `service ${name}: ${message || state}` };
  });
}

function reportOf(request: Request, { changes }: Commit, done: Change[], result: Result): Report {
  const { app, services } = request;
  const { ownedResources, errors, waits, isComplete } = result;
  const applied = appliedGenerationOf(app);
  const workload = changes.find(({ desired, action }) => desired.ref.resource === DEPLOYMENTS && action !== "blocked");
  const rollout =
    workload && isOf(DEPLOYMENTS, workload.desired.ref, workload.live) ? rolloutOf(workload.live) : undefined;
  const written =
    errors.length > 0 ? [] : done.flatMap(({ desired, action }) => (action === "wait" ? [] : shortName(desired.ref)));
  const restarts = done.some(({ action }) => action === "wait") ? request.restart : undefined;
  const news = [
    ...(written.length > 0 ? [`wrote ${written.join(", ")}`] : []),
    ...(restarts ? [`about to restart, since ${firstFew(restarts.changed, 3)} changed`] : []),
  ];
  const conditions: Health[] = [
    ...all("error", [...errors, ...request.troubles.map(lineOf)]),
    ...all(applied > 0 ? "updating" : "pending", waits),
    // What was read is from before these writes, so it cannot show that the App is ready.
    ...(news.length > 0 ? all("updating", news) : rollout ? [rollout.condition] : []),
    ...serviceConditions(request),
  ];
  return {
    conditions: conditions.length > 0 ? conditions : all("ready", ["up to date"]),
    status: {
      appliedGeneration: isComplete ? app.metadata.generation : applied,
      pods: rollout?.pods,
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

export async function planApp(setting: Omit<Setting, "budget">, app: KubeObject): Promise<Plan> {
  const request = await within(FULL_BUDGET, (budget) => render({ ...setting, budget }, app));
  if (!request) return haltedFor(app, `spec: ${TOO_MUCH_WORK}`);
  const commit = await commitOf(request);
  return {
    desired: commit.due,
    report(done) {
      const result = commit.result(done);
      return result ? reportOf(request, commit, done, result) : { provisional: true };
    },
  };
}
