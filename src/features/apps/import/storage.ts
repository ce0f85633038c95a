import { sameJson, valueAt } from "../../../api/json.ts";
import type { Spec } from "../schema/app.ts";
import type { Fields } from "./defaults.ts";
import type { Container, Pod } from "./shapes.ts";

type Mounts = Container["volumeMounts"];
type Volume = NonNullable<Spec["volumes"]>[number];

/** The longest name that an App gives a claim. */
const MAX_NAME = 63;

/**
 * Gives a way to write the mounts of each container, in the order that an App renders them. The order of volumes is part
 * of the pod template, so a mount gives its volume's source only if that is the next one. `rest` has those that none gave.
 */
export function mountWriter(volumes: Pod["volumes"] = []): {
  write: (mounts: Mounts) => Spec["mounts"];
  rest: () => Fields[];
} {
  let given = 0;
  return {
    write: (mounts) =>
      mounts?.map(({ mountPath: path, name, ...options }) => ({
        path,
        name,
        ...(volumes[given]?.name === name && volumes[given++]),
        ...options,
      })),
    rest: () => volumes.slice(given),
  };
}

/** A StatefulSet's claim templates as an App's `volumes`, if those say the same. An App mounts them last, in order. */
export function volumesOf(app: string, templates: Fields[] = [], mounts: Mounts = []): Volume[] | undefined {
  const last = mounts.slice(-templates.length);
  if (templates.length === 0 || last.length < templates.length) return undefined;
  const volumes = last.flatMap(({ name, mountPath: path, ...options }, i) => {
    const [accessModes, storageClassName] = ["accessModes", "storageClassName"].map((field) =>
      valueAt(templates[i], "spec", field),
    );
    const size = valueAt(templates[i], "spec", "resources", "requests", "storage");
    const spec = { accessModes, storageClassName, resources: { requests: { storage: size } } };
    const isPlain = sameJson(options, {}) && sameJson(templates[i], { metadata: { name }, spec });
    const fits = typeof size === "string" && accessModes && /^\/./.test(path) && `${app}-${name}`.length <= MAX_NAME;
    const modes = sameJson(accessModes, ["ReadWriteOnce"]) ? undefined : accessModes;
    return isPlain && fits ? ({ name, path, size, storageClassName, accessModes: modes } as Volume) : [];
  });
  return volumes.length === templates.length ? volumes : undefined;
}
