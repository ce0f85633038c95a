import { sameJson } from "../../../api/json.ts";
import { nameOf } from "../../../api/object.ts";
import { runningContainersOf, type PodSpec } from "../../../api/pod-template.ts";
import { AUTOSCALERS, DEPLOYMENTS, resourceOf, shortName, STATEFUL_SETS } from "../../../api/resources.ts";
import { quote } from "../../../api/text.ts";
import type { ObjectOf } from "../../../api/types.ts";
import type { Path } from "../../../framework/finding.ts";
import { MAX_OF_A_KIND, type Fault } from "../codes.ts";
import { admit, type Admitted } from "../dry-run.ts";
import type { Lookup } from "../lookup.ts";
import { boundOf } from "../resources.ts";
import { workloadOf, type Workload } from "../workload.ts";

type Autoscaler = ObjectOf<typeof AUTOSCALERS>;

/** A request that a metric needs, and a container lacks. */
interface Lack {
  resource: string;
  container: string;
  /** Of the metric, in the autoscaler. */
  path: Path;
}

/** With no metrics, an autoscaler goes by the utilization of CPU. */
function lacksOf({ spec }: Autoscaler, pod: PodSpec): Lack[] {
  if (!spec?.metrics?.length) return lacksFor(pod, "cpu", undefined, ["spec"]);
  return spec.metrics.slice(0, MAX_OF_A_KIND).flatMap(({ resource, containerResource }, i) => {
    const metric = resource ?? containerResource;
    if (metric?.target.averageUtilization === undefined) return [];
    return lacksFor(pod, metric.name, containerResource?.container, ["spec", "metrics", i]);
  });
}

function lacksFor(pod: PodSpec, resource: string, only: string | undefined, path: Path): Lack[] {
  if (only === undefined && boundOf(pod, "requests").has(resource)) return [];
  const measured = runningContainersOf(pod).filter(({ container }) => (only ?? container.name) === container.name);
  const lacking = measured.find(({ container }) => !boundOf(container, "requests").has(resource))?.container.name;
  const container = measured.length === 0 ? only : lacking;
  return container === undefined ? [] : [{ resource, container, path }];
}

const KINDS = ["Deployment", "StatefulSet"];

/** Other kinds can be scaled too, and are left alone. */
export async function autoscalerFaults(lookup: Lookup, autoscaler: Autoscaler): Promise<Fault[]> {
  const { apiVersion = "", kind = "", name = "" } = autoscaler.spec?.scaleTargetRef ?? {};
  const at = ["spec", "scaleTargetRef"];
  if (kind === "DaemonSet" && apiVersion.startsWith("apps/"))
    return [
      {
        code: "cannot-scale",
        path: [...at, "kind"],
        what: "a DaemonSet has no replicas to scale",
        fix: "use a Deployment",
      },
    ];
  const meant = KINDS.find((one) => one.toLowerCase() === kind.toLowerCase());
  // The groups of custom resources have a dot.
  if (!meant || /\..*\//.test(apiVersion)) return [];
  if (kind !== meant || !apiVersion.startsWith("apps/")) {
    const what = `the cluster has no kind ${quote(kind)} in ${quote(apiVersion)}`;
    return [
      {
        code: "missing-backend",
        path: [...at, kind === meant ? "apiVersion" : "kind"],
        what,
        fix: `write ${quote(meant)} and "apps/v1"`,
      },
    ];
  }
  const resource = resourceOf({ apiVersion, kind });
  const read = await lookup.get(resource, name);
  if (read.is === "missing") {
    const [what, fix] = [`${shortName({ resource, name })} does not exist`, await lookup.fixForName(resource, name)];
    return [
      { code: "missing-backend", path: [...at, "name"], what, fix, comesLaterInHelm: resource === STATEFUL_SETS },
    ];
  }
  const target = read.is === "found" ? workloadOf(resource, read.value) : undefined;
  if (!target || lacksOf(autoscaler, target.pod).length === 0) return [];
  return lacksOf(autoscaler, (await admit(lookup, target)).pod).map(({ resource: lacked, container, path }) => ({
    code: "cannot-scale",
    path,
    what: `utilization is a share of the request, and the container ${quote(container)} of ${target.title} requests no ${lacked}`,
    fix: `set its resources.requests.${lacked}`,
  }));
}

const requestedBy = ({ pod }: Workload): unknown =>
  runningContainersOf(pod).map(({ container }) => [
    container.name,
    ...[...boundOf(container, "requests").keys()].sort(),
  ]);

/** The autoscalers that can measure the workload now, and could not after this change. */
export async function brokenAutoscalers(
  lookup: Lookup,
  workload: Workload,
  admitted: Promise<Admitted>,
  old: Workload,
): Promise<Fault[]> {
  const { resource, object, pod, podPath } = workload;
  if (![DEPLOYMENTS, STATEFUL_SETS].includes(resource) || sameJson(requestedBy(old), requestedBy(workload))) return [];
  const isOwn = ({ spec }: Autoscaler): boolean =>
    spec?.scaleTargetRef.kind === object.kind && spec.scaleTargetRef.name === nameOf(object);
  const autoscalers = ((await lookup.list(AUTOSCALERS)) ?? []).filter(
    (one) => isOwn(one) && lacksOf(one, old.pod).length === 0,
  );
  const after = (await admitted).pod;
  return autoscalers.flatMap((autoscaler) =>
    lacksOf(autoscaler, after).map(({ resource: lacked, container: name }) => ({
      code: "cannot-scale",
      path: [
        ...podPath,
        ...(runningContainersOf(pod)
          .find(({ container }) => container.name === name)
          ?.path.concat("resources") ?? []),
      ],
      what: `${shortName({ resource: AUTOSCALERS, name: nameOf(autoscaler) })} scales on the utilization of ${lacked}, which ${quote(name)} does not request`,
      fix: `set its resources.requests.${lacked}`,
    })),
  );
}
