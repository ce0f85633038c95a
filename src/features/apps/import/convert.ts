import { sameJson, valueAt } from "../../../api/json.ts";
import type { Labels } from "../../../api/object.ts";
import { hasNodePorts } from "../../../api/service-ports.ts";
import { Spec } from "../schema/app.ts";
import { cpuMetrics } from "../steps/autoscaler.ts";
import { without } from "./authored.ts";
import { containersOf } from "./containers.ts";
import { withoutBlanks, type Fields } from "./defaults.ts";
import { servicePortsOf } from "./ports.ts";
import type { Autoscaler, Budget, Part, Service, Workload } from "./shapes.ts";
import { volumesOf } from "./storage.ts";

const unless = <T>(standard: unknown, value: T): T | undefined => (sameJson(value, standard) ? undefined : value);

/** Without the fields that are not set, or nothing if none is. */
const compact = (fields: Fields): Fields | undefined =>
  unless({}, Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)));

const metadataOf = (app: string | undefined, { metadata: { name, labels, annotations } }: Part): Fields => ({
  name: unless(app, name),
  labels,
  annotations,
});

function scaleOf({ metadata, spec: { replicas } }: Workload, autoscaler: Autoscaler | undefined): Fields | undefined {
  if (!autoscaler) return compact({ min: replicas });
  const { scaleTargetRef, minReplicas: min, maxReplicas: max, metrics, ...rest } = autoscaler.spec;
  const cpu = valueAt(metrics?.[0], "resource", "target", "averageUtilization");
  const aim = cpu !== undefined && sameJson(metrics, cpuMetrics(cpu)) ? { cpu } : { metrics };
  return compact({ min, max, ...aim, ...rest, ...metadataOf(metadata.name, autoscaler) });
}

function disruptionOf({ metadata, spec }: Workload, budget: Budget): Fields {
  const { selector, ...rest } = budget.spec;
  return compact({ ...rest, selector: unless(spec.selector, selector), ...metadataOf(metadata.name, budget) }) ?? {};
}

/** The labels by which an App's Services select its pods, unless they say otherwise. */
const standardSelectorOf = ({ spec: { selector, template } }: Workload): Labels | undefined =>
  selector.matchExpressions ? template.metadata?.labels : selector.matchLabels;

function serviceOf(workload: Workload, containers: Spec, service: Service, app?: string): Fields {
  const { type, ports = [], selector, ...rest } = service.spec;
  const { name, ...marks } = metadataOf(app, service);
  const own = { ports: servicePortsOf(containers, ports), selector: unless(standardSelectorOf(workload), selector) };
  return { name, type, ...own, ...rest, ...marks };
}

function servicesOf(workload: Workload, containers: Spec, [main, ...others]: Service[]): Fields {
  if (!main) return { service: servicePortsOf(containers, []) && { ports: [] } };
  const { type, clusterIP, ...rest } = serviceOf(workload, containers, main, workload.metadata.name);
  const isHeadless = type === undefined && clusterIP === "None";
  const expose = isHeadless ? "Headless" : hasNodePorts(type) ? type : undefined;
  return {
    expose,
    service: compact({ ...rest, type: unless(expose, type), clusterIP: isHeadless ? undefined : clusterIP }),
    extraServices: others.length > 0 ? others.map((one) => compact(serviceOf(workload, containers, one))) : undefined,
  };
}

/** The App's own Service comes first. It is the one with the App's name, or else the one that names a StatefulSet's pods. */
function ranked({ metadata, spec }: Workload, services: Service[]): Service[] {
  const rankOf = ({ metadata: { name } }: Service): number => [spec.serviceName, metadata.name].lastIndexOf(name);
  return services.toSorted((a, b) => rankOf(b) - rankOf(a));
}

/** The spec of the App for a workload and its parts, in the order that a person would write it. */
export function specOf(workload: Workload, parts: Part[]): Fields {
  const { name: app, labels, annotations } = workload.metadata;
  const { replicas, selector, serviceName = "", template, volumeClaimTemplates, ...ofWorkload } = workload.spec;
  const { containers, initContainers, volumes: _, serviceAccountName = "", ...ofPod } = template.spec;
  const { imagePullSecrets, nodeSelector, securityContext, ...longFields } = ofPod;
  const services = ranked(
    workload,
    parts.filter((part) => part.kind === "Service"),
  );
  const budget = parts.find((part) => part.kind === "PodDisruptionBudget");
  const autoscaler = parts.find((part) => part.kind === "HorizontalPodAutoscaler");

  const claims = volumesOf(app, volumeClaimTemplates, containers[0]?.volumeMounts);
  const unclaimed = containers.map((one, i) =>
    i === 0 && claims ? { ...one, volumeMounts: one.volumeMounts?.slice(0, -claims.length) } : one,
  );
  const { own, sidecars, init, volumes } = containersOf(
    { ...template.spec, containers: unclaimed },
    services[0]?.spec.ports ?? [],
  );
  const { name, image, imagePullPolicy, command, args, ports, ...ofContainer } = own;
  const { expose, ...ofServices } = servicesOf(workload, { image, ports, sidecars } as Spec, services);
  const isShort = Spec.shape.imagePullSecrets.safeParse(imagePullSecrets).success;

  const spec = {
    image,
    containerName: unless(app, name),
    imagePullPolicy,
    command,
    args,
    ports,
    expose,
    ...ofContainer,
    volumes: claims,
    sidecars,
    init,
    scale: scaleOf(workload, autoscaler),
    disruption: budget && disruptionOf(workload, budget),
    serviceAccountName,
    imagePullSecrets: isShort ? imagePullSecrets : undefined,
    nodeSelector,
    podSecurityContext: securityContext,
    workload: {
      kind: unless("Deployment", workload.kind),
      selector,
      labels,
      annotations,
      serviceName: workload.kind === "StatefulSet" ? unless(services[0]?.metadata.name ?? app, serviceName) : undefined,
      ...ofWorkload,
      volumeClaimTemplates: claims ? undefined : volumeClaimTemplates,
    },
    pod: compact({
      ...template.metadata,
      labels: without(template.metadata?.labels, Object.keys(selector.matchLabels ?? {})),
      ...longFields,
      imagePullSecrets: isShort ? undefined : imagePullSecrets,
      volumes: unless([], volumes),
    }),
  };
  // An empty list of a Service's ports is no blank: it says that there is no Service.
  return { ...(withoutBlanks(spec) as Fields), ...compact(ofServices) };
}
