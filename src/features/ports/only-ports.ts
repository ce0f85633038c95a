import { has, instruction, isMalformed, pathOf, valueOf } from "../../api/annotation.ts";
import type { KubeObject, Ref } from "../../api/object.ts";
import { portList } from "../../api/port-list.ts";
import { shortName } from "../../api/resources.ts";
import { defaultName, EXPOSE, portKey, type ServicePort } from "../../api/service-ports.ts";
import { eitherOrFirstFew, firstFew, quote } from "../../api/text.ts";
import { isDnsLabel, listOf, refuse, type Parsed } from "../../api/values.ts";
import { aboutRights, error, type Finding, type Problem } from "../../framework/finding.ts";
import { exposes, OPEN_PORTS, PORTS_FROM, workloadOf } from "./annotations.ts";

/** One item of the list. A number with no protocol stands for every protocol. */
type Choice = { word: string } & ({ name: string } | { from: number; to: number; protocol?: string });

const FORM = 'write names or numbers of the workload\'s ports, such as "http, 9090, 53/udp"';

function parseChoice(word: string): Parsed<Choice> {
  const name = word.toLowerCase();
  if (!/^\d+(-\d+)?(\/.*)?$/.test(name))
    return isDnsLabel(name) ? { value: { word, name } } : refuse(`${quote(word)} is not a port; ${FORM}`);
  const { value: [item] = [], problems = [] } = portList(word);
  if (item?.is !== "ports") return { problems };
  if (item.appProtocol) return refuse(`${quote(word)} has an application protocol; give that in ${OPEN_PORTS.key}`);
  return { value: { word, from: item.from, to: item.to, protocol: word.includes("/") ? item.protocol : undefined } };
}

export const ONLY_PORTS = instruction("only-ports", (text) => {
  const choices = listOf(parseChoice)(text);
  return choices.value?.length === 0 ? refuse(`names no port; ${FORM}, or remove it to take them all`) : choices;
});

const matches = (choice: Choice, { name, port, protocol = "TCP" }: ServicePort): boolean =>
  "name" in choice
    ? choice.name === name
    : port >= choice.from && port <= choice.to && (choice.protocol ?? protocol) === protocol;

/** Those of a workload's ports that a Service takes. With a malformed list, it takes none. */
export function chosenBy(service: KubeObject, ports: ServicePort[]): ServicePort[] {
  if (!has(ONLY_PORTS, service)) return ports;
  const choices = valueOf(ONLY_PORTS, service) ?? [];
  return ports.filter((port) => choices.some((choice) => matches(choice, port)));
}

/** Says what the Service asks for and the workload lacks, if anything. */
export function unmatchedIn(service: KubeObject, workload: Ref, ports: ServicePort[]): string | undefined {
  const unmatched = valueOf(ONLY_PORTS, service)?.filter((choice) => !ports.some((port) => matches(choice, port)));
  if (!unmatched?.length) return undefined;
  const words = unmatched.map(({ word }) => quote(word));
  const all = ports.map((port) => (port.name === defaultName(port) ? "" : `${port.name ?? ""}=`) + portKey(port));
  return `${shortName(workload)} has no port ${eitherOrFirstFew(words)} (it has ${firstFew(all, 10) || "none"})`;
}

export function checkOnlyPorts(ref: Ref, service: KubeObject): Finding[] {
  if (!has(ONLY_PORTS, service) || isMalformed(ONLY_PORTS, service)) return [];
  const refused = (message: string): (Finding & Problem)[] => [
    error("conflicting-fields", pathOf(ONLY_PORTS), message),
  ];
  if (!has(PORTS_FROM, service))
    return refused(`chooses among a workload's ports; name the workload in ${PORTS_FROM.key}, or remove this`);
  const workload = workloadOf(ref, service);
  if (!workload || !exposes(service, workload)) return [];
  // It would be made again with every port, so whoever may delete it could open them.
  const instead = `set ${OPEN_PORTS.key} on ${shortName(workload)}, or write a second Service with ${PORTS_FROM.key}`;
  return refused(`the Service of ${EXPOSE.key} has all of its workload's ports; ${instead}`).map(aboutRights);
}
