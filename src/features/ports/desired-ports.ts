import { hasTypoOf, isMalformed, OWNED_BY, valueOf } from "../../api/annotation.ts";
import { isTerminating, type KubeObject, type Ref } from "../../api/object.ts";
import { MAX_PORTS } from "../../api/port-list.ts";
import { shortName } from "../../api/resources.ts";
import { EXPOSE, portKey, type ServicePort } from "../../api/service-ports.ts";
import type { Workload } from "../../api/types.ts";
import type { Input } from "../../framework/feature.ts";
import type { Code } from "../../framework/finding.ts";
import { isAdmittedIn, type Settings } from "../../api/settings.ts";
import { exposes, owns, workloadOf } from "./annotations.ts";
import { authorsPorts, recordedPorts, type ServiceWrite } from "./authorship.ts";
import { chosenBy, ONLY_PORTS, unmatchedIn } from "./only-ports.ts";
import { allPortsOf } from "./pod-ports.ts";

export type ServiceInput = Omit<Input, "now">;

/** What a `ports-from` Service should hold. Without `ports`, the last good ones stay, and the rest says why. */
export interface DesiredPorts {
  workload?: Workload;
  ports?: ServicePort[];
  problems?: string[];
  waiting?: { code: Code; message: string };
  /** The pods whose `open-ports` nobody was checked for. */
  unchecked?: string[];
  /** What `only-ports` asks for in vain. */
  unmatched?: string;
}

const waitingFor = (code: Code, message: string): DesiredPorts => ({ waiting: { code, message } });

/**
 * Why a Service does not follow this workload, if it does not. The author of a `ports-from` Service leaves it to whoever
 * can write the workload. That of `expose` has no such author, so it follows only writes whose rights were checked.
 */
function objection(settings: Settings, from: Ref, workload: KubeObject, service: KubeObject): DesiredPorts | undefined {
  if (!exposes(service, from)) return undefined;
  const name = shortName(from);
  if (isTerminating(workload)) return waitingFor("terminating", `${name} is being deleted`);
  const isAdmitted = isAdmittedIn(settings, from);
  if (isAdmitted && valueOf(EXPOSE, workload)) return undefined;
  if (isAdmitted && owns(workload, service)) return waitingFor("bad-reference", `${name} is no longer exposed`);
  const why = isAdmitted ? `${name} has no ${EXPOSE.key}` : `${EXPOSE.key} does not work in this namespace`;
  return { problems: [`${why}; to follow the workload anyway, remove the Service's label ${OWNED_BY}`] };
}

export async function desiredPortsFor(settings: Settings, input: ServiceInput & ServiceWrite): Promise<DesiredPorts> {
  const { ref, object, view } = input;
  const from = workloadOf(ref, object);
  if (!from) return {};
  const [name, read] = [shortName(from), await view.get(from)];
  if (read.is === "missing")
    return waitingFor("missing-object", `${name} does not exist yet; its ports will be filled in when it does`);
  if (read.is === "unknown") return waitingFor("unchecked", `could not read ${name}: ${read.why}`);
  await input.nextSlice?.();
  const workload = read.value;
  const objected = objection(settings, from, workload, object);
  if (objected) return objected;
  if (isMalformed(ONLY_PORTS, object) || hasTypoOf([ONLY_PORTS], object)) return { workload };
  const all = await allPortsOf(input, from, workload, recordedPorts(input));
  if ("why" in all) return { workload, ...waitingFor("unchecked", `could not read the pods of ${name}: ${all.why}`) };
  await input.nextSlice?.();
  const { value: offered, problems } = all.ports;
  if (problems) return { workload, problems };
  const [ports, unmatched] = [chosenBy(object, offered), unmatchedIn(object, from, offered)];
  const total = new Set([...ports, ...authorsPorts(input)].map(portKey)).size;
  if (total <= MAX_PORTS) return { workload, ports, unchecked: all.unchecked, unmatched };
  const excess = `with the Service's own, that makes ${total} ports, and it takes at most ${MAX_PORTS}; open fewer`;
  return { workload, problems: [excess] };
}
