import { AUTOSCALERS } from "../../../api/resources.ts";
import { longFields } from "../long-fields.ts";
import { derived, type Step } from "../request.ts";
import type { Spec } from "../schema/app.ts";

export const isAutoscaled = ({ scale }: Spec): boolean => (scale?.max ?? 0) > (scale?.min ?? 1);

export const cpuMetrics = (averageUtilization: unknown): object[] => [
  { type: "Resource", resource: { name: "cpu", target: { type: "Utilization", averageUtilization } } },
];

export const autoscaler: Step = (request) => {
  const { spec, name } = request;
  const path = ["spec", "scale"];
  const { min = 1, max = min, cpu, name: given, ...rest } = spec.scale ?? {};
  if (max < min) {
    request.refuse("invalid-value", [...path, "max"], `${max} is less than min, ${min}; raise it, or leave it out`);
    return;
  }
  if (!isAutoscaled(spec)) {
    for (const field of Object.keys(spec.scale ?? {}).filter((one) => one !== "min" && one !== "max"))
      request.warn("no-effect", [...path, field], "does nothing unless max is above min");
    return;
  }
  if (min === 0 && !rest.metrics) {
    const message = "an autoscaler cannot measure the CPU of no pods; write 1 or more";
    request.refuse("invalid-value", [...path, "min"], message);
  }
  const containers = [spec, ...(spec.sidecars ?? [])];
  if (
    !rest.metrics &&
    containers.some(({ resources }) => (resources?.requests?.cpu ?? resources?.limits?.cpu) === undefined)
  )
    request.warn("cannot-scale", path, "the autoscaler needs resources.requests.cpu on the App and on each sidecar");

  const { labels, annotations, ...long } = longFields(request, rest, path);
  const body = {
    scaleTargetRef: { apiVersion: "apps/v1", kind: spec.workload?.kind ?? "Deployment", name },
    minReplicas: min,
    maxReplicas: max,
    metrics: cpuMetrics(cpu ?? 80),
    ...long.spec,
  };
  const fields = { minReplicas: "min", maxReplicas: "max", metrics: "cpu" };
  const origins = Object.entries(fields).map(([at, from]) => derived(["spec", at], [...path, from]));
  request.add(
    AUTOSCALERS,
    { name: given, labels, annotations, spec: body },
    { path, origins: [...long.origins, ...origins] },
  );
};
