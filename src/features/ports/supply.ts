import { OWNED_BY, valueOf } from "../../api/annotation.ts";
import { isTerminating, type KubeObject, type Ref } from "../../api/object.ts";
import { MAX_PORTS } from "../../api/port-list.ts";
import { shortName } from "../../api/resources.ts";
import { portKey, type ServicePort } from "../../api/service-ports.ts";
import type { Input } from "../../framework/feature.ts";
import type { Code } from "../../framework/finding.ts";
import { isAdmittedIn, type Settings } from "../../api/settings.ts";
import { EXPOSE, exposes, workloadOf } from "./annotations.ts";
import { authorsPorts, recordedPorts, type ServiceWrite } from "./authorship.ts";
import { owns } from "./expose-ownership.ts";
import { allPortsOf } from "./pod-ports.ts";

export type ServiceInput = Pick<Input, "ref" | "view" | "key" | "nextSlice"> & ServiceWrite;

/** What a `ports-from` Service should hold. Without `ports`, the last good ones stay, and the rest says why. */
export interface Supply {
  workload?: KubeObject;
  ports?: ServicePort[];
  problems?: string[];
  waiting?: { code: Code; message: string };
  /** The pods whose `open-ports` nobody was checked for. */
  unchecked?: string[];
}

/**
 * Why a Service does not follow this workload, if it does not. The author of a `ports-from` Service leaves it to whoever
 * can write the workload. That of `expose` has no such author, so it follows only writes whose rights were checked.
 */
function objection(settings: Settings, from: Ref, workload: KubeObject, service: KubeObject): Supply | undefined {
  if (!exposes(service, from)) return undefined;
  const name = shortName(from);
  if (isTerminating(workload)) return { waiting: { code: "terminating", message: `${name} is being deleted` } };
  if (valueOf(EXPOSE, workload) && isAdmittedIn(settings, from)) return undefined;
  if (owns(workload, service) && isAdmittedIn(settings, from))
    return { waiting: { code: "bad-reference", message: `${name} is no longer exposed` } };
  const why = isAdmittedIn(settings, from)
    ? `${name} has no ${EXPOSE.key}`
    : `${EXPOSE.key} does not work in this namespace`;
  return { problems: [`${why}; to follow the workload anyway, remove the Service's label ${OWNED_BY}`] };
}

export async function supplyFor(settings: Settings, input: ServiceInput): Promise<Supply> {
  const { ref, object, view } = input;
  const from = workloadOf(ref, object);
  if (!from) return {};
  const read = await view.get(from);
  if (read.is === "missing")
    return {
      waiting: {
        code: "missing-object",
        message: `${shortName(from)} does not exist yet; its ports will be filled in when it does`,
      },
    };
  if (read.is === "unknown")
    return { waiting: { code: "unchecked", message: `could not read ${shortName(from)}: ${read.why}` } };
  await input.nextSlice?.();
  const workload = read.value;
  const objected = objection(settings, from, workload, object);
  if (objected) return objected;
  const all = await allPortsOf(input, from, workload, recordedPorts(input));
  if ("why" in all)
    return {
      workload,
      waiting: { code: "unchecked", message: `could not read the pods of ${shortName(from)}: ${all.why}` },
    };
  await input.nextSlice?.();
  const { value: ports, problems } = all.ports;
  if (problems) return { workload, problems };
  const total = new Set([...ports, ...authorsPorts(input)].map(portKey)).size;
  if (total <= MAX_PORTS) return { workload, ports, unchecked: all.unchecked };
  return {
    workload,
    problems: [`with the Service's own, that makes ${total} ports, and it takes at most ${MAX_PORTS}; open fewer`],
  };
}
