import type { KubeObject } from "../../api/object.ts";
import { locator, startsWith } from "../../apply/dry-run.ts";
import type { Origin } from "../../framework/finding.ts";
import { withDefaults } from "./profiles/defaults.ts";
import { profilesFor } from "./profiles/matching.ts";
import { profilePath } from "./profiles/profile.ts";
import { Request, type RenderContext, type Step } from "./request.ts";
import { readSpec } from "./spec.ts";
import { autoscaler } from "./steps/autoscaler.ts";
import { beforeRollout, nameJobs } from "./steps/before-rollout.ts";
import { children } from "./steps/children.ts";
import { claims } from "./steps/claims.ts";
import { cronJobs } from "./steps/cron-jobs.ts";
import { disruption } from "./steps/disruption.ts";
import { ownRules } from "./steps/own-rules.ts";
import { patches } from "./steps/patches.ts";
import { ports } from "./steps/ports.ts";
import { routes } from "./steps/routes.ts";
import { secrets } from "./steps/secrets.ts";
import { defaultAccount, serviceAccount } from "./steps/service-account.ts";
import { service } from "./steps/service.ts";
import { services } from "./steps/services.ts";
import { targetPorts } from "./steps/target-ports.ts";
import { unpatchedContent, usedContent } from "./steps/used-content.ts";
import { workload } from "./steps/workload.ts";

/** Each sees what those before it added. All run even after an error, so that one denial lists every problem. */
const STEPS: Step[] = [
  ownRules,
  ports,
  services,
  serviceAccount,
  secrets,
  claims,
  beforeRollout,
  workload,
  service,
  autoscaler,
  disruption,
  routes,
  cronJobs,
  children,
  unpatchedContent,
  patches,
  targetPorts,
  usedContent,
  nameJobs,
  defaultAccount,
];

/** Blames a profile for the fields that the App has taken from it. */
function blameProfiles({ errors, waits, troubles, warnings, desired }: Request, taken: Origin[]): void {
  const locate = locator(taken);
  for (const one of [...errors, ...waits, ...troubles, ...warnings, ...desired])
    one.path = locate(one.path) ?? one.path;
  for (const rendered of desired)
    rendered.origins = rendered.origins.flatMap((origin) => [
      // A part of a field that is copied whole may be the profile's.
      ...taken.flatMap(({ at, from }) =>
        origin.how === "copy" && at.length > origin.from.length && startsWith(at, origin.from)
          ? { ...origin, at: [...origin.at, ...at.slice(origin.from.length)], from }
          : [],
      ),
      { ...origin, from: locate(origin.from) ?? origin.from },
    ]);
}

/** Turns an App, which must carry its namespace, into the objects that it should have. Call it `within` a budget. */
export async function render(context: RenderContext, app: KubeObject): Promise<Request> {
  const { spec: own, problems = [] } = await readSpec(context.budget, app.spec);
  const read = own && (await profilesFor(context, app));
  const profiles = read?.is === "found" ? read.value : [];
  const { spec, origins: taken } = withDefaults(own ?? {}, profiles);
  const request = new Request(context, app, spec);
  if (read?.is === "found") request.profiles = profiles;
  if (read?.is === "unknown")
    request.holdAll({
      code: "unchecked",
      path: ["spec"],
      message: `could not tell which AppProfiles apply: ${read.why}`,
    });
  for (const { code, path, message } of problems) request.refuse(code, ["spec", ...path], message);
  for (const profile of profiles)
    for (const { code, path, message } of profile.problems)
      request.refuse(code, profilePath(profile, ...path), message);
  for (const step of own ? STEPS : []) {
    await context.budget.yield();
    await step(request);
  }
  context.budget.spend(taken.length * request.desired.reduce((sum, { origins }) => sum + origins.length / 20, 0));
  if (taken.length > 0) blameProfiles(request, taken);
  return request;
}
