import { sameJson, valueAt } from "../../../api/json.ts";
import { didYouMean } from "../../../api/nearest.ts";
import { quote } from "../../../api/text.ts";
import { fieldOf, type Path } from "../../../framework/finding.ts";
import type { Request } from "../request.ts";
import type { PodFields } from "../schema/pod.ts";
import type { Mount, Source } from "./mounts.ts";

/** The volumes that a pod's mounts give, and then those of `pod.volumes`. One that is given twice alike is shared. */
export function sourcesOf(request: Request, mounts: Mount[], { pod }: PodFields, at: Path): Map<string, Source> {
  const all = [
    ...mounts.flatMap(({ volume, path, how }) => (volume ? { volume, path, how } : [])),
    ...(pod?.volumes ?? []).map((volume, i): Source => ({ volume, path: [...at, "pod", "volumes", i], how: "copy" })),
  ];
  const sources = new Map<string, Source>();
  for (const source of all) {
    const { name } = source.volume;
    const first = sources.get(name) ?? source;
    sources.set(name, first);
    if (sameJson(first.volume, source.volume)) continue;
    const message = `${quote(name)} is taken by ${fieldOf(first.path)}; rename one, or give only the name to share it`;
    request.refuse("duplicate", [...source.path, "name"], message);
  }
  return sources;
}

/** The API server does not check this of a StatefulSet, whose pods it would then refuse. */
export function checkVolumeNames(
  request: Request,
  mounts: Mount[],
  sources: Iterable<string>,
  templates: unknown,
): void {
  // A patch may add the volume.
  if (request.spec.patches?.length) return;
  const claimed = [templates].flat().flatMap((template) => valueAt(template, "metadata", "name") ?? []);
  const known = new Set([...sources, ...claimed.map(String)]);
  for (const { mount, path } of mounts) {
    if (known.has(mount.name) || request.hasEnoughErrors) continue;
    const hint = didYouMean(mount.name, [...known]) || "; give it a source, such as emptyDir: {}";
    request.refuse("invalid-value", [...path, "name"], `the pod has no volume ${quote(mount.name)}${hint}`);
  }
}
