import { DISRUPTION_BUDGETS } from "../../../api/resources.ts";
import { workloadSpec } from "../../../api/types.ts";
import { longFields } from "../long-fields.ts";
import { copied, type Step } from "../request.ts";

export const disruption: Step = (request) => {
  const { spec, workload } = request;
  if (!spec.disruption || !workload) return;
  const [path, { name, ...given }] = [["spec", "disruption"], spec.disruption];
  if (given.maxUnavailable === undefined && given.minAvailable === undefined)
    request.refuse("required", path, "needs maxUnavailable or minAvailable");
  const { labels, annotations, ...long } = longFields(request, given, path);
  const body = { selector: workloadSpec(workload.object).selector, ...long.spec };
  const origins = [...long.origins, ...copied(["metadata"], path, ["name"])];
  request.add(DISRUPTION_BUDGETS, { name, labels, annotations, spec: body }, { path, origins });
};
