import { MAX_PORTS, portList } from "../../api/port-list.ts";
import { openingsOf, servicePorts, type Opening, type ServicePort } from "../../api/service-ports.ts";
import { quote } from "../../api/text.ts";
import { MAX_ITEMS, refuse, type Parsed } from "../../api/values.ts";
import type { Path, Problem } from "../../framework/finding.ts";
import type { Budget } from "./budget.ts";
import type { Spec } from "./schema/app.ts";

/** Room for ranges that overlap, and for entries that are wrong in some other way. */
const MAX_EXTENT = 3 * MAX_PORTS;
const TOO_MANY = `that makes more than ${MAX_PORTS} ports; list fewer`;

/** One entry of `ports`. There are no containers' ports to refer to, since these become them. */
function openingsIn(text: string): Parsed<Opening[]> {
  const { value: items, problems } = portList(text);
  if (problems) return { problems };
  if (items.length === 0 || items.some((item) => item.is !== "ports"))
    return refuse(`${quote(text)} names no port; write one like "8080" or "http=80:8080"`);
  return openingsOf(items, []);
}

export interface Listed extends Opening {
  path: Path;
  /** The entry, if it is a container's port in Kubernetes' shape. */
  asWritten?: object;
}

interface PortList {
  listed: Listed[];
  problems: Problem[];
}

/** How many ports an entry spells out, with those that overlap counted each time. */
function extentOf(text: string): number {
  let extent = 0;
  for (const word of text.split(/[\s,]+/, MAX_ITEMS + 1)) {
    const [, from = 0, to = 0] = /(\d{1,5})-(\d{1,5})(?:\/\w+)?$/.exec(word.slice(-20)) ?? [];
    extent += 1 + Math.min(Math.abs(Number(to) - Number(from)), MAX_PORTS);
  }
  return extent;
}

/** The ports of a list, in the order written, each with the entry that it comes from. */
export function readPorts(budget: Budget, list: Spec["ports"] = [], at: Path = []): PortList {
  const listed: Listed[] = [];
  const problems: Problem[] = [];
  let extent = 0;
  for (const [i, entry] of list.entries()) {
    const path = [...at, i];
    if (typeof entry === "object") {
      const { containerPort: port, protocol = "TCP", name } = entry;
      listed.push({ port, targetPort: port, protocol, name: name || undefined, path, asWritten: entry });
      continue;
    }
    const tooMany: PortList = { listed: [], problems: [{ code: "too-large", path, message: TOO_MANY }] };
    const more = extentOf(String(entry));
    if ((extent += more) > MAX_EXTENT) return tooMany;
    budget.spend(more);
    const parsed = openingsIn(String(entry));
    problems.push(...(parsed.problems ?? []).map((message): Problem => ({ code: "invalid-value", path, message })));
    listed.push(...(parsed.value ?? []).map((opening) => ({ ...opening, path })));
    if (listed.length > MAX_PORTS) return tooMany;
  }
  return { listed, problems };
}

/** The port lists of an App's own container and of its sidecars. */
export const portListsOf = (budget: Budget, { ports, sidecars = [] }: Spec): PortList[] => [
  readPorts(budget, ports, ["spec", "ports"]),
  ...sidecars.map((sidecar, i) => readPorts(budget, sidecar.ports, ["spec", "sidecars", i, "ports"])),
];

export const asServicePort = (opening: Opening): ServicePort => servicePorts([opening]).value?.[0] ?? opening;
