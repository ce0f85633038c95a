import { sameJson } from "../../../api/json.ts";
import { appProtocolWord } from "../../../api/port-list.ts";
import { defaultName, portKey, type ServicePort } from "../../../api/service-ports.ts";
import { Budget } from "../budget.ts";
import { ownServicesOf } from "../own-services.ts";
import { asServicePort, readPorts } from "../port-lists.ts";
import type { OwnServiceSpec, Spec } from "../schema/app.ts";
import { without } from "./authored.ts";
import type { Container } from "./shapes.ts";

type ContainerPort = NonNullable<Container["ports"]>[number];

const inFull = (port: ServicePort): ServicePort => ({ protocol: "TCP", targetPort: port.port, ...port });

/** `[NAME=]PORT[:TARGET][/PROTOCOL]`, if that reads back as this port. With no name, it reads back with the default. */
function shortFormOf(wanted: ServicePort): string | number | undefined {
  const { name, port, targetPort = port, protocol = "TCP", appProtocol } = wanted;
  const suffix = appProtocol === undefined ? protocol.toLowerCase() : appProtocolWord(appProtocol);
  const text = `${name ? `${name}=` : ""}${port}${targetPort === port ? "" : `:${targetPort}`}/${suffix}`;
  const read = readPorts(new Budget(), [text]).listed.map(asServicePort);
  if (!sameJson(read, [{ ...inFull(wanted), name: name ?? defaultName(wanted) }])) return undefined;
  return text === `${port}/tcp` ? port : text.replace(/\/tcp$/, "");
}

/**
 * Gives a way to write the ports of each container of a pod. A port says its Service's number too, where both have one
 * name. Short forms may share no number and no name, so a port that would do so keeps Kubernetes' shape.
 */
export function portWriter(served: ServicePort[]): (ports: Container["ports"]) => Spec["ports"] {
  const taken = new Set<string>();
  function entryFor(given: ContainerPort): NonNullable<Spec["ports"]>[number] {
    const { name, containerPort, protocol } = given;
    if (without(given, ["name", "containerPort", "protocol"])) return given;
    const own = { name, port: containerPort, ...(protocol && { protocol }) };
    const leadsHere = (one: ServicePort): boolean =>
      name !== undefined && one.name === name && one.protocol === protocol && inFull(one).targetPort === containerPort;
    for (const port of [...served.filter(leadsHere), own]) {
      const keys = [`port ${portKey(port)}`, `target ${portKey(own)}`, `name ${name ?? defaultName(own)}`];
      const short = keys.some((key) => taken.has(key)) ? undefined : shortFormOf(port);
      if (short === undefined) continue;
      for (const key of keys) taken.add(key);
      return short;
    }
    return given;
  }
  return (ports) => ports?.map(entryFor);
}

/** The `ports` of a Service of an App that has these containers. Nothing, if they are all of the App's. */
export function servicePortsOf(containers: Spec, wanted: ServicePort[]): OwnServiceSpec["ports"] {
  const [own] = ownServicesOf(new Budget(), "", containers);
  const all = own?.ports.map(({ port }) => port) ?? [];
  if (sameJson(all, wanted.map(inFull))) return undefined;
  return wanted.map((port) => {
    if (port.name === undefined) return port;
    // A name that is all digits would be read as a number.
    const namesakes = /\D/.test(port.name) ? all.filter(({ name }) => name === port.name) : [];
    const isOwn = sameJson(namesakes, [inFull(port)]);
    return isOwn ? port.name : (shortFormOf(port) ?? port);
  });
}
