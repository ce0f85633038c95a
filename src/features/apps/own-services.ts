import { didYouMean } from "../../api/nearest.ts";
import { defaultName, exposure, portKey, type ServicePort } from "../../api/service-ports.ts";
import { quote } from "../../api/text.ts";
import type { Path, Problem } from "../../framework/finding.ts";
import type { Budget } from "./budget.ts";
import { asServicePort, portListsOf, readPorts, type Listed } from "./port-lists.ts";
import type { OwnServiceSpec, Spec } from "./schema/app.ts";

export interface OwnPort {
  port: ServicePort;
  path: Path;
  /** It has Kubernetes' shape in the App too. */
  how?: "copy";
}

/** A Service that leads to an App's pods. */
export interface OwnService {
  name: string;
  path: Path;
  /** What it has besides its name and ports. */
  fields: Omit<OwnServiceSpec, "name" | "ports">;
  ports: OwnPort[];
}

/** Two containers' ports in Kubernetes' shape may share a number or a name, which those of a Service may not. */
function distinct(listed: Listed[]): OwnPort[] {
  const [numbers, names] = [new Set<string>(), new Set<string | undefined>()];
  return listed.flatMap((one) => {
    if (numbers.has(portKey(one))) return [];
    const name = one.asWritten && names.has(one.name) ? defaultName(one) : one.name;
    numbers.add(portKey(one));
    names.add(name);
    return { port: asServicePort({ ...one, name }), path: one.path };
  });
}

function chosen(
  budget: Budget,
  all: OwnPort[],
  entries: NonNullable<OwnServiceSpec["ports"]>,
  at: Path,
  problems: Problem[],
): OwnPort[] {
  return entries.flatMap((entry, i): OwnPort[] => {
    const path = [...at, "ports", i];
    if (typeof entry === "object") return [{ port: entry, path, how: "copy" }];
    const word = String(entry).trim().toLowerCase();
    budget.spend(all.length);
    const own = all.filter(({ port }) => port.name === word || String(port.port) === word);
    if (own.length > 0) return own.map(({ port }) => ({ port, path }));
    if (/^[a-z][\w-]*$/.test(word)) {
      const names = all.map(({ port }) => port.name ?? "");
      problems.push({
        code: "unknown-port",
        path,
        message: `the App has no port ${quote(word)}${didYouMean(word, names)}`,
      });
      return [];
    }
    const read = readPorts(budget, [entry]);
    problems.push(...read.problems.map((problem) => ({ ...problem, path })));
    return read.listed.map((one) => ({ port: asServicePort(one), path }));
  });
}

/** The Services of an App, its own first. One with no port is left out, unless it is headless. */
export function ownServicesOf(budget: Budget, app: string, spec: Spec, problems: Problem[] = []): OwnService[] {
  if (spec.image === undefined) return [];
  const all = distinct(portListsOf(budget, spec).flatMap(({ listed }) => listed));
  const type = exposure(spec.expose ?? "ClusterIP").value;
  const exposed = type === "Headless" ? { type: "ClusterIP", clusterIP: "None" } : { type };
  const given: [OwnServiceSpec, Path][] = [
    [{ ...exposed, ...spec.service }, ["spec", "service"]],
    ...(spec.extraServices ?? []).map((one, i): [OwnServiceSpec, Path] => [
      { type: "ClusterIP", ...one },
      ["spec", "extraServices", i],
    ]),
  ];
  return given.flatMap(([{ name = app, ports: entries, ...fields }, path], i) => {
    const ports = entries ? chosen(budget, all, entries, path, problems) : all;
    if (ports.length > 0 || fields.clusterIP === "None") return { name, path, fields, ports };
    if (i > 0 && !entries?.length)
      problems.push({ code: "required", path, message: "needs ports, unless it has clusterIP: None" });
    return [];
  });
}
