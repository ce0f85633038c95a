import { valueAt } from "../../../api/json.ts";
import type { KubeObject } from "../../../api/object.ts";
import { containersOf, podTemplateOf, TEMPLATED, type PodSpec, type PodTemplate } from "../../../api/pod-template.ts";
import { covers } from "../../../api/projection.ts";
import { SERVICES } from "../../../api/resources.ts";
import { isHeadless } from "../../../api/service-ports.ts";
import { quote } from "../../../api/text.ts";
import { NAME_LABEL } from "../ownership.ts";
import { placeOf } from "../pod/mounts.ts";
import type { Rendered, Request } from "../request.ts";

// What is taken over keeps whatever the App does not mention. This finds where that would go wrong.

/** Nothing that is written to these outlasts the pod. */
const EPHEMERAL = ["emptyDir", "configMap", "secret", "projected", "downwardAPI", "ephemeral", "image"];

/** The pod would run the program twice, under the old name and the new. */
function secondContainer(stored: PodSpec, wanted: PodSpec): string | undefined {
  const [theirs = [], ours = []] = [stored, wanted].map(({ containers = [] }) => containers.map(({ name }) => name));
  const left = theirs.find((name) => !ours.includes(name));
  if (left === undefined || theirs.includes(ours[0] ?? "")) return undefined;
  return `its container ${quote(left)} would run beside the App's; write containerName: ${left}`;
}

type Volume = NonNullable<PodSpec["volumes"]>[number];

/** A StatefulSet's claim template counts as a volume with no source. */
const volumeIn = ({ volumes = [] }: PodSpec, name: string): Volume | undefined =>
  volumes.find((volume) => volume.name === name);

/** The pod would start with another volume where it has its data. */
function swappedVolume(stored: PodSpec, wanted: PodSpec): string | undefined {
  const containers = new Map(containersOf(wanted).map(({ container }) => [container.name, container]));
  for (const { container } of containersOf(stored)) {
    for (const { name, mountPath } of container.volumeMounts ?? []) {
      const { name: _, ...source } = volumeIn(stored, name) ?? { name };
      if (EPHEMERAL.some((type) => type in source)) continue;
      const mounts = containers.get(container.name)?.volumeMounts ?? [];
      const next = mounts.find((mount) => placeOf(mount.mountPath) === placeOf(mountPath))?.name ?? name;
      const volume = volumeIn(wanted, next);
      if (volume ? covers({ ...source, name: next }, volume) : next === name) continue;
      const claim = valueAt(source, "persistentVolumeClaim", "claimName");
      const what = typeof claim === "string" ? `the claim ${quote(claim)}` : `the volume ${quote(name)}`;
      const mount = JSON.stringify({ path: mountPath, name, ...source });
      return `its pods would get another volume at ${quote(mountPath)}, in place of ${what}; to keep their data, write mounts: [${mount}]`;
    }
  }
  return undefined;
}

/** Where the App says nothing it has defaults, and these would take away the pods' rights, or traffic that goes by the label. */
function overriddenInPods({ name, spec }: Request, stored: PodTemplate, wanted: PodTemplate): string | undefined {
  const account = stored.spec?.serviceAccountName ?? "default";
  const isSilent = (spec.serviceAccountName ?? spec.pod?.serviceAccountName) === undefined;
  if (isSilent && wanted.spec?.serviceAccountName === name && ![name, "default"].includes(account))
    return `its pods would no longer run as ${quote(account)}; write serviceAccountName: ${account}`;
  const [was, is] = [stored, wanted].map(({ metadata }) => metadata?.labels?.[NAME_LABEL]);
  if (was === undefined || is !== name || was === is || spec.pod?.labels?.[NAME_LABEL] !== undefined) return undefined;
  return `its pods would lose the label ${NAME_LABEL}=${was}; write it in pod.labels`;
}

const exposureOf = (service: KubeObject): unknown => (isHeadless(service) ? "Headless" : valueAt(service.spec, "type"));

/** The default type would give up a load balancer, node ports or the pods' DNS names. */
function overriddenType({ spec }: Request, live: KubeObject, object: KubeObject): string | undefined {
  const extra = spec.extraServices?.find(({ name }) => name === object.metadata.name);
  const [given, was] = [extra ? extra.type : (spec.expose ?? spec.service?.type), String(exposureOf(live))];
  if (given !== undefined || exposureOf(object) !== "ClusterIP" || ["ClusterIP", "ExternalName"].includes(was))
    return undefined;
  const kept = !extra ? `expose: ${was}` : was === "Headless" ? "clusterIP: None" : `type: ${was}`;
  return `it would change from ${was} to ClusterIP; write ${kept}, or ask for ClusterIP`;
}

/** What taking an object over would break, if anything. */
export function whyNotAdoptable(
  request: Request,
  { ref: { resource }, object }: Rendered,
  live: KubeObject,
): string | undefined {
  if (resource === SERVICES) return overriddenType(request, live, object);
  if (!TEMPLATED.includes(resource)) return undefined;
  const [stored, wanted] = [podTemplateOf(resource, live), podTemplateOf(resource, object)];
  try {
    const specs = [stored.spec ?? {}, wanted.spec ?? {}] as const;
    return secondContainer(...specs) ?? swappedVolume(...specs) ?? overriddenInPods(request, stored, wanted);
  } catch {
    // A patch can give a field any type, and the dry run names that field.
    return undefined;
  }
}
