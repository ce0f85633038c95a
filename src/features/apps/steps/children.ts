import { ADOPT } from "../../../api/annotation.ts";
import { isDnsLabel } from "../../../api/values.ts";
import { RESTART_DELAY } from "../../../framework/restart.ts";
import { APPS } from "../resources.ts";
import type { Step } from "../request.ts";
import { derivedName } from "../rules.ts";
import { readSpec } from "../spec.ts";

const INHERITED = [ADOPT.key, RESTART_DELAY.key];

/** An App for each service that is written in place, unless a link stands in for it. */
export const children: Step = async (request) => {
  const { services = {}, links = {} } = request.spec;
  const inherited = Object.entries(request.app.metadata.annotations ?? {}).filter(([key]) => INHERITED.includes(key));
  for (const [service, { app }] of Object.entries(services)) {
    if (!app) continue;
    const path = ["spec", "services", service, "app"];
    const { spec, problems = [] } = await readSpec(request.context.budget, app);
    for (const problem of problems) request.refuse(problem.code, [...path, ...problem.path], problem.message);
    if (!spec || Object.hasOwn(links, service)) continue;
    const name = derivedName(request, service, path.slice(0, -1), "child App");
    if (!isDnsLabel(name)) continue;
    const annotations = inherited.length > 0 ? Object.fromEntries(inherited) : undefined;
    request.add(APPS, { name, annotations, spec }, { path, origins: [{ at: ["spec"], from: path, how: "copy" }] });
  }
};
