import { posix } from "node:path";
import { quote } from "../../../api/text.ts";
import type { Path } from "../../../framework/finding.ts";
import type { Request } from "../request.ts";
import { refuseRepeats, type Entry } from "../rules.ts";
import type { Container } from "../schema/pod.ts";

/** A volume of the pod. With `copy`, it has Kubernetes' own fields in the App too. */
export interface Source {
  volume: { name: string; [source: string]: unknown };
  path: Path;
  how?: "copy";
}

/** Where one container mounts a volume. That is absent if it is given elsewhere. */
export interface Mount extends Omit<Source, "volume">, Partial<Pick<Source, "volume">> {
  mount: { name: string; mountPath: string; [field: string]: unknown };
  /** The App's field that has the `mountPath`. */
  pathAt: Path;
}

/** A volume for each file, so that the rest of its folder stays as the image has it. */
function fileMounts(request: Request, { files = [] }: Container, at: Path, prefix: string): Mount[] {
  return files.map(({ path: mountPath, configMap, secret, key = posix.basename(mountPath), mode }, i) => {
    const path = [...at, "files", i];
    const name = configMap ?? secret;
    if (!name || (configMap !== undefined && secret !== undefined))
      request.refuse("conflicting-fields", path, "needs either configMap or secret, to say where the file comes from");
    if (mountPath.endsWith("/")) {
      const message = `${quote(mountPath)} is a folder; end it with the file's name`;
      request.refuse("invalid-value", [...path, "path"], message);
    }
    const items = [{ key, path: "file", mode }];
    const source = secret === undefined ? { configMap: { name, items } } : { secret: { secretName: name, items } };
    const volume = { name: `${prefix}file-${i}`, ...source };
    const mount = { name: volume.name, mountPath, subPath: "file", readOnly: true };
    return { path, pathAt: [...path, "path"], volume, mount };
  });
}

export const hasClaimTemplates = ({ spec }: Request): boolean => spec.workload?.kind === "StatefulSet";

/** The mounts of the App's `volumes`. A StatefulSet's pods get those from its templates. */
export const claimMounts = (request: Request): Mount[] =>
  (request.spec.volumes ?? []).map(({ name, path: mountPath }, i) => {
    const path = ["spec", "volumes", i];
    const claimed = { name: `volume-${i}`, persistentVolumeClaim: { claimName: `${request.name}-${name}` } };
    const volume = hasClaimTemplates(request) ? undefined : claimed;
    return { path, pathAt: [...path, "path"], volume, mount: { name: volume?.name ?? name, mountPath } };
  });

/** The fields of a volumeMount. Any other in `mounts` is the volume's. */
const MOUNT_FIELDS = ["readOnly", "recursiveReadOnly", "subPath", "subPathExpr", "mountPropagation"];

function volumeMounts(request: Request, { mounts = [] }: Container, at: Path, prefix: string): Mount[] {
  const claims = claimMounts(request);
  return mounts.map(({ path: mountPath, name: given, ...rest }, i) => {
    const path = [...at, "mounts", i];
    const fields = Object.entries(rest);
    const source = fields.filter(([field]) => !MOUNT_FIELDS.includes(field));
    if (source.length === 0 && given === undefined)
      request.refuse("required", path, "needs a source, such as emptyDir: {}, or the name of a volume");
    const claim = claims[request.spec.volumes?.findIndex(({ name }) => name === given) ?? -1];
    const name = (source.length === 0 ? claim?.mount.name : undefined) ?? given ?? `${prefix}mount-${i}`;
    const volume = source.length > 0 || given === undefined ? { name, ...Object.fromEntries(source) } : undefined;
    const mount = { name, mountPath, ...Object.fromEntries(fields.filter(([field]) => MOUNT_FIELDS.includes(field))) };
    return { path, pathAt: [...path, "path"], how: "copy", volume, mount };
  });
}

/** All of a container's mounts. Volumes that have no name get one that starts with the prefix. */
export const mountsOf = (request: Request, container: Container, at: Path, prefix: string): Mount[] => [
  ...fileMounts(request, container, at, prefix),
  ...volumeMounts(request, container, at, prefix),
  ...(container.volumeMounts ?? []).map((mount, i): Mount => {
    const path = [...at, "volumeMounts", i];
    return { path, pathAt: [...path, "mountPath"], how: "copy", mount };
  }),
];

export const placeOf = (mountPath: string): string => posix.normalize(mountPath).replace(/(.)\/$/, "$1");

export function checkMounts(request: Request, mounts: Mount[]): void {
  refuseRepeats(
    request,
    mounts.map(({ mount, pathAt }): Entry => [placeOf(mount.mountPath), pathAt]),
  );
  for (const { mount, pathAt } of mounts.filter(({ how }) => how !== "copy")) {
    const message = `${quote(placeOf(mount.mountPath))} is not a path below the root; write one like "/data"`;
    if (!/^\/./.test(placeOf(mount.mountPath))) request.refuse("invalid-value", pathAt, message);
  }
}
