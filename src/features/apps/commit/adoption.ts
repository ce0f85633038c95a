import { valueAt } from "../../../api/json.ts";
import type { KubeObject, Ref } from "../../../api/object.ts";
import { containersOf, podTemplateOf, TEMPLATED, type PodSpec } from "../../../api/pod-template.ts";
import { covers } from "../../../api/projection.ts";
import { quote } from "../../../api/text.ts";
import { placeOf } from "../pod/mounts.ts";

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

/** What taking over a workload or a CronJob would break, if anything. */
export function harmOfAdopting({ resource }: Ref, live: KubeObject, object: KubeObject): string | undefined {
  if (!TEMPLATED.includes(resource)) return undefined;
  const [stored = {}, wanted = {}] = [live, object].map((one) => podTemplateOf(resource, one).spec);
  try {
    return secondContainer(stored, wanted) ?? swappedVolume(stored, wanted);
  } catch {
    // A patch can give a field any type, and the dry run names that field.
    return undefined;
  }
}
