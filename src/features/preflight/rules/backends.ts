import type { KubeObject } from "../../../api/object.ts";
import { INGRESSES, SERVICES, shortName } from "../../../api/resources.ts";
import { either, quote } from "../../../api/text.ts";
import type { ObjectOf } from "../../../api/types.ts";
import type { Path } from "../../../framework/finding.ts";
import type { Fault } from "../codes.ts";
import type { Lookup } from "../lookup.ts";

interface Backend {
  name: string;
  namespace?: string;
  port?: string | number;
  path: Path;
}

interface HttpRouteSpec {
  rules?: { backendRefs?: { group?: string; kind?: string; name: string; namespace?: string; port?: number }[] }[];
}

export function ingressBackends({ spec }: ObjectOf<typeof INGRESSES>): Backend[] {
  const routed = (spec?.rules ?? []).flatMap(({ http }, i) =>
    (http?.paths ?? []).map(({ backend }, j) => ({ backend, at: ["rules", i, "http", "paths", j, "backend"] })),
  );
  return [{ backend: spec?.defaultBackend, at: ["defaultBackend"] }, ...routed].flatMap(({ backend, at }) => {
    const { name, port } = backend?.service ?? {};
    // With this, the AWS Load Balancer Controller takes the name as that of an action in the annotations.
    return name && port?.name !== "use-annotation"
      ? { name, port: port?.name || port?.number, path: ["spec", ...at, "service"] }
      : [];
  });
}

export const routeBackends = ({ spec }: KubeObject): Backend[] =>
  ((spec as HttpRouteSpec | undefined)?.rules ?? []).flatMap(({ backendRefs = [] }, i) =>
    backendRefs.flatMap(({ group = "", kind = "Service", ...backend }, j) =>
      group === "" && kind === "Service" ? { ...backend, path: ["spec", "rules", i, "backendRefs", j] } : [],
    ),
  );

async function faultsOf(here: Lookup, { name, namespace = here.namespace, port, path }: Backend): Promise<Fault[]> {
  const isHere = namespace === here.namespace;
  if (!isHere && !(await here.reader.mayRead({ resource: SERVICES, namespace, name }))) return [];
  const lookup = isHere ? here : here.in(namespace);
  const read = await lookup.get(SERVICES, name);
  const title = `${shortName({ resource: SERVICES, name })}${isHere ? "" : ` in ${quote(namespace)}`}`;
  if (read.is === "missing") {
    const fix = isHere ? await lookup.fixForName(SERVICES, name) : "create it, or correct the name";
    return [{ code: "missing-backend", path: [...path, "name"], what: `${title} does not exist`, fix }];
  }
  if (read.is === "unknown" || port === undefined || read.value.spec?.type === "ExternalName") return [];
  const ports = read.value.spec?.ports ?? [];
  if (ports.some((one) => one.port === port || one.name === port)) return [];
  const shown = (value: string | number): string => (typeof value === "string" ? quote(value) : String(value));
  const choices = ports.slice(0, 5).map((one) => shown((typeof port === "string" && one.name) || one.port));
  const fix = choices.length > 0 ? `write ${either(choices)}` : "add the port to the Service";
  return [{ code: "missing-backend", path: [...path, "port"], what: `${title} has no port ${shown(port)}`, fix }];
}

/** Each backend is looked at once, however many routes lead to it. */
export async function missingBackends(lookup: Lookup, backends: Backend[]): Promise<Fault[]> {
  const seen = new Set<string>();
  const firsts = backends.filter(
    ({ namespace, name, port }) => seen.size < seen.add(JSON.stringify([namespace, name, port])).size,
  );
  return (await Promise.all(firsts.map((backend) => faultsOf(lookup, backend)))).flat();
}
