import type { ServicePort } from "../../../api/service-ports.ts";
import type { Fields } from "./defaults.ts";
import { portWriter } from "./ports.ts";
import type { Container, Pod } from "./shapes.ts";
import { mountWriter } from "./storage.ts";

const escaped = (text: string): string => text.replaceAll("@{", "@@{");

const USUAL_ORDER = ["envFrom", "resources", "startupProbe", "readinessProbe", "livenessProbe", "lifecycle"];

interface Containers {
  /** The fields of the first container, with its name. */
  own: Fields;
  sidecars: Fields[];
  init: Fields[];
  /** Those that no mount gives. */
  volumes: Fields[];
}

/** A pod's containers as an App has them. `served` has the ports of the App's own Service. */
export function containersOf({ containers, initContainers = [], volumes }: Pod, served: ServicePort[]): Containers {
  const [writePorts, mounts] = [portWriter(served), mountWriter(volumes)];
  function fieldsOf(container: Container, first: Fields = {}): Fields {
    const { name, image, imagePullPolicy, command, args, ports, env, volumeMounts, ...rest } = container;
    return {
      name,
      image,
      ...first,
      imagePullPolicy,
      command: command?.map(escaped),
      args: args?.map(escaped),
      ports: writePorts(ports),
      env: env?.map((variable) => ({ ...variable, value: variable.value && escaped(variable.value) })),
      ...Object.fromEntries(USUAL_ORDER.map((field) => [field, rest[field]])),
      ...rest,
      mounts: mounts.write(volumeMounts),
    };
  }

  const [own = {}, ...ordinary] = containers.map((one, i) => fieldsOf(one, i > 0 ? { native: false } : {}));
  // An App starts its native sidecars first. One that comes after another init container stays among those.
  const firstInit = initContainers.findIndex(({ restartPolicy }) => restartPolicy !== "Always");
  const natives = firstInit === -1 ? initContainers : initContainers.slice(0, firstInit);
  const sidecars = [...ordinary, ...natives.map((one) => fieldsOf({ ...one, restartPolicy: undefined }))];
  const init = initContainers.slice(natives.length).map((one) => fieldsOf(one));
  return { own, sidecars, init, volumes: mounts.rest() };
}
