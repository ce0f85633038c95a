import type { Labels } from "../../../api/object.ts";
import type { Origin, Path } from "../../../framework/finding.ts";
import { longFields, refuseMisplaced } from "../long-fields.ts";
import { copied, derived, under, unlessEmpty, type Request } from "../request.ts";
import { checkLabel, each, refuseRepeats } from "../rules.ts";
import type { Container, PodFields } from "../schema/pod.ts";
import { containerOf, type Layer, type RenderedContainer } from "./container.ts";
import { mountsOf, type Mount, type Source } from "./mounts.ts";
import { checkVolumeNames, sourcesOf } from "./volumes.ts";

/** The App's workload or one of its jobs. */
export interface PodOptions {
  /** What its container is called, unless it has a `containerName`, and the field that says so. */
  name: [string, Path];
  fields: PodFields;
  path: Path;
  /** Under those of `pod.labels`. */
  labels: Labels;
  /** Of its own container. */
  mounts: Mount[];
  /** The claim templates of a StatefulSet. */
  templates?: unknown;
  /** For a job, what it takes from the App: fields of the container, and volumes that it may mount by name. */
  inherited?: { container: Container; sources: Map<string, Source> };
}

export interface Template {
  template: { metadata: { labels: Labels; annotations?: Labels }; spec: object };
  /** By paths within it. */
  origins: Origin[];
  /** Whether an expression in it cannot be filled in yet. */
  isHeld: boolean;
}

const MISPLACED = {
  "pod.containers": "write image for the first, and sidecars with native: false for the others",
  "pod.initContainers": "write init",
  "pod.serviceAccount": "write serviceAccountName",
};

/** They suit only pods that serve, or would send a job's pods traffic. */
const NOT_FOR_JOBS = ["name", "labels", "volumes", "restartPolicy", "readinessGates", "hostname", "subdomain"];

/** The containers beside a pod's own, each with its place in the App and its mounts. */
export function othersOf(request: Request, fields: PodFields, at: Path): (Layer & { name: string; mounts: Mount[] })[] {
  const prefix = at.length > 1 ? "job-" : "";
  return (
    [
      ["sidecars", "sidecar"],
      ["init", "init"],
    ] as const
  ).flatMap(([list, word]) =>
    (fields[list] ?? []).map((one, i) => {
      const path = [...at, list, i];
      return { name: one.name, fields: one, path, mounts: mountsOf(request, one, path, `${prefix}${word}-${i}-`) };
    }),
  );
}

function containersOf(request: Request, pod: PodOptions): Record<"containers" | "initContainers", RenderedContainer[]> {
  const { fields, path, inherited } = pod;
  const { containerName, sidecars = [], init } = fields;
  const [name, namedAt] = containerName === undefined ? pod.name : [containerName, [...path, "containerName"]];
  if (containerName !== undefined) checkLabel(request, name, namedAt);
  const names = [...each(sidecars, [...path, "sidecars"], "name"), ...each(init, [...path, "init"], "name")];
  refuseRepeats(request, [[name, namedAt], ...names]);
  for (const [other, at] of names) checkLabel(request, other, at);

  const layers = [...(inherited ? [{ fields: inherited.container, path: ["spec"] }] : []), { fields, path }];
  const lists = {
    containers: [containerOf(request, name, layers, pod.mounts)],
    initContainers: new Array<RenderedContainer>(),
  };
  for (const [i, other] of othersOf(request, fields, path).entries()) {
    const rendered = containerOf(request, other.name, [other], other.mounts);
    const isNative = sidecars[i] && sidecars[i].native !== false;
    if (isNative && (other.fields.restartPolicy ?? "Always") !== "Always")
      request.refuse(
        "conflicting-fields",
        [...other.path, "restartPolicy"],
        "is Always for a native sidecar; remove it",
      );
    if (isNative) rendered.container = { ...rendered.container, restartPolicy: "Always" };
    lists[sidecars[i] && !isNative ? "containers" : "initContainers"].push(rendered);
  }
  return lists;
}

/** The App's fields for all of its pods, under a job's own. */
function podFieldsOf(request: Request, { fields, path, inherited }: PodOptions): ReturnType<typeof longFields> {
  const { serviceAccountName = request.name, imagePullSecrets, nodeSelector, podSecurityContext } = request.spec;
  const ofApp = Object.entries(inherited ? (request.spec.pod ?? {}) : {}).filter(
    ([key]) => !NOT_FOR_JOBS.includes(key),
  );
  const base = longFields(request, Object.fromEntries(ofApp), ["spec", "pod"]);
  const own = longFields(request, fields.pod, [...path, "pod"]);
  const short = { serviceAccountName, imagePullSecrets, nodeSelector, securityContext: podSecurityContext };
  const spec = { ...short, restartPolicy: inherited && "Never", ...base.spec, ...own.spec };
  const origins: Origin[] = [
    ...own.origins,
    ...base.origins,
    ...copied(["spec"], ["spec"], ["serviceAccountName", "imagePullSecrets", "nodeSelector"]),
    { at: ["spec", "securityContext"], from: ["spec", "podSecurityContext"], how: "copy" },
  ];
  const annotations = (base.annotations ?? own.annotations) && { ...base.annotations, ...own.annotations };
  return {
    labels: own.labels,
    annotations,
    origins,
    spec: { ...spec, serviceAccountName: spec.serviceAccountName || undefined },
  };
}

export function templateOf(request: Request, pod: PodOptions): Template {
  const { fields, path, inherited } = pod;
  refuseMisplaced(request, fields, path, MISPLACED);
  const waited = request.waits.length;
  const lists = containersOf(request, pod);
  const mounts = [...lists.containers, ...lists.initContainers].flatMap((one) => one.mounts);
  const sources = sourcesOf(request, mounts, fields, path);
  for (const { name } of mounts.map(({ mount }) => mount)) {
    const source = sources.get(name) ?? inherited?.sources.get(name);
    if (source) sources.set(name, source);
  }
  checkVolumeNames(request, mounts, sources.keys(), pod.templates);

  const long = podFieldsOf(request, pod);
  // They do nothing, but many charts set them, and a template without them would be another one.
  const { name, namespace, ...ofSpec } = long.spec;
  const spec = {
    ...ofSpec,
    initContainers: unlessEmpty(lists.initContainers.map(({ container }) => container)),
    containers: lists.containers.map(({ container }) => container),
    volumes: unlessEmpty([...sources.values()].map(({ volume }) => volume)),
  };
  const origins: Origin[] = [
    ...Object.entries(lists).flatMap(([list, all]) => all.flatMap((one, i) => under([list, i], one.origins))),
    ...[...sources.values()].map(({ path: from, how }, i) => ({ ...derived(["volumes", i], from), how })),
  ];
  const metadata = { name, namespace, labels: { ...pod.labels, ...long.labels }, annotations: long.annotations };
  return {
    template: { metadata, spec },
    origins: [...under(["spec"], origins), ...long.origins],
    isHeld: request.waits.length > waited,
  };
}
