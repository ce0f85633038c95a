import { valueAt } from "../../../api/json.ts";
import { DEPLOYMENTS } from "../../../api/resources.ts";
import type { Labels, KubeObject } from "../../../api/object.ts";
import { getAll } from "../../../api/view.ts";
import { AUTOSCALERS } from "../resources.ts";
import { derived, under } from "../origins.ts";
import { APP_LABEL, labelledFor } from "../ownership.ts";
import { containerOf, type Rendered } from "../pod/container.ts";
import { claimMounts, fileMounts } from "../pod/mounts.ts";
import { templateOf } from "../pod/template.ts";
import type { Request, Step } from "../request.ts";
import { checkLabel, each, refuseRepeats } from "../rules.ts";
import { isAutoscaled } from "./autoscaler.ts";

function sidecarsOf(request: Request): Rendered[] {
  const { sidecars = [] } = request.spec;
  refuseRepeats(request, [[request.name, ["metadata", "name"]], ...each(sidecars, ["spec", "sidecars"], "name")]);
  return sidecars.map((fields, i) => {
    const path = ["spec", "sidecars", i];
    checkLabel(request, fields.name, [...path, "name"]);
    return containerOf(
      request,
      fields.name,
      [{ fields, path }],
      fileMounts(request, fields, path, `sidecar-${i}-file`),
    );
  });
}

/** Whether someone else's autoscaler has moved the Deployment off the App's fixed number. */
async function isScaledByAnother(request: Request, live: KubeObject | undefined): Promise<boolean> {
  const { name, namespace, spec, setting } = request;
  if (!live || !spec.scale || valueAt(live.spec, "replicas") === (spec.scale.min ?? 1)) return false;
  const others = await getAll(
    setting.view,
    { resource: AUTOSCALERS, namespace },
    (partial) => labelledFor(partial) === undefined,
  );
  if (others.is === "unknown") {
    request.waits.push({
      code: "unchecked",
      path: ["spec", "scale"],
      message: `could not look for autoscalers: ${others.why}`,
    });
    return false;
  }
  const targets = others.value.map((other) => valueAt(other.spec, "scaleTargetRef"));
  const isScaled = targets.some(
    (target) => valueAt(target, "kind") === "Deployment" && valueAt(target, "name") === name,
  );
  if (isScaled)
    request.warn("no-effect", ["spec", "scale"], "has no effect while another autoscaler looks after the Deployment");
  return isScaled;
}

/** A new pod on another node would wait for ever for a claim that the old pod still has. */
const OLD_POD_FIRST = { type: "RollingUpdate", rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } };

export const deployment: Step = async (request) => {
  const { spec, name } = request;
  if (spec.image === undefined) return;
  const read = await request.read(DEPLOYMENTS);
  await request.setting.budget.yield();
  const live = read.is === "found" ? read.value : undefined;
  // A selector cannot change, so an adopted Deployment keeps its own.
  const kept = valueAt(live?.spec, "selector", "matchLabels") as Labels | undefined;
  request.selector = kept ?? { [APP_LABEL]: name };

  const mounts = [...fileMounts(request, spec, ["spec"], "file"), ...claimMounts(request)];
  const { template, origins } = templateOf(request, {
    labels: { "app.kubernetes.io/name": name, [APP_LABEL]: name, ...request.selector },
    main: containerOf(request, name, [{ fields: spec, path: ["spec"] }], mounts),
    sidecars: sidecarsOf(request),
  });
  const min = spec.scale && (spec.scale.min ?? 1);
  const yields = isAutoscaled(spec) || (await isScaledByAnother(request, live));
  const isExclusive = spec.volumes?.some(({ accessModes }) => !accessModes?.some((mode) => mode.endsWith("Many")));
  const body = {
    replicas: yields ? undefined : min,
    selector: { matchLabels: request.selector },
    strategy: isExclusive ? OLD_POD_FIRST : undefined,
    template,
  };
  request.add(
    DEPLOYMENTS,
    { spec: body },
    {
      path: ["spec"],
      origins: [derived(["spec", "replicas"], ["spec", "scale", "min"]), ...under(["spec", "template"], origins)],
      initialReplicas: yields ? min : undefined,
    },
  );
};
