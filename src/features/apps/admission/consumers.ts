import { timeSliced } from "../../../api/event-loop.ts";
import { EXPRESSION } from "../../../api/expression.ts";
import { isRecord, stringifyJson, valueAt } from "../../../api/json.ts";
import { nameOf, type KubeObject } from "../../../api/object.ts";
import { valueIfFound } from "../../../api/read.ts";
import { SERVICES, shortName } from "../../../api/resources.ts";
import { firstFew, quote } from "../../../api/text.ts";
import { getAll } from "../../../api/view.ts";
import type { Input } from "../../../framework/feature.ts";
import { warning, type Finding } from "../../../framework/finding.ts";
import type { Change } from "../../../framework/plan.ts";
import { APPS } from "../resources.ts";
import type { Member } from "./tree.ts";

/** Each is read while the writer waits. */
const MAX_APPS = 100;

/** A patch may have given the Service any shape. */
const portNamesIn = (service: KubeObject | undefined): string[] =>
  [valueAt(service, "spec", "ports")]
    .flat()
    .map((port) => valueAt(port, "name"))
    .filter((name) => typeof name === "string");

function removedPorts({ desired: { ref, object }, live }: Change): string[] {
  if (ref.resource !== SERVICES) return [];
  const kept = new Set(portNamesIn(object));
  return portNamesIn(live).filter((name) => !kept.has(name));
}

/** The ports that an App's expressions name, as `SERVICE/PORT`, of the Services in its own namespace. */
function portsUsedBy(app: KubeObject): Set<string> {
  const used = new Set<string>();
  for (const [, body = ""] of stringifyJson(app.spec).matchAll(EXPRESSION)) {
    const [, service = "", port] = /^services\.([^.]+)\.ports\.(.+)$/.exec(body.trim()) ?? [];
    const address = valueAt(app.status, "services", service, "address");
    const [name, namespace] = typeof address === "string" ? address.split(".") : [];
    if (namespace === app.metadata.namespace) used.add(`${name ?? ""}/${port ?? ""}`);
  }
  return used;
}

/** Warns of a port that is removed or renamed while other Apps of the namespace use it by name. Only a writer who may list them is told. */
export async function portsInUse({ view, writerMay }: Input, tree: Member[]): Promise<Finding[]> {
  const removed = tree.flatMap(({ changes, place }) =>
    changes.flatMap((change) =>
      removedPorts(change).map((port) => ({ ref: change.desired.ref, port, path: place(change.desired.path ?? []) })),
    ),
  );
  const namespace = removed[0]?.ref.namespace;
  if (namespace === undefined || (await writerMay?.({ verb: "list", resource: APPS, namespace })) === false) return [];
  // The tree's own Apps have been rendered with the new ports.
  const members = new Set(tree.map(({ request }) => request.name));
  let seen = 0;
  const read = await getAll(
    view,
    { resource: APPS, namespace },
    { wanted: (app) => !members.has(nameOf(app)) && ++seen <= MAX_APPS },
  );
  const others = (valueIfFound(read) ?? []).filter(({ spec, status }) => isRecord(spec) && valueAt(status, "services"));
  const nextSlice = timeSliced();
  const uses: { title: string; ports: Set<string> }[] = [];
  for (const app of others) {
    await nextSlice();
    uses.push({ title: `app/${nameOf(app)}`, ports: portsUsedBy(app) });
  }
  return removed.flatMap(({ ref, port, path }) => {
    const titles = uses.filter(({ ports }) => ports.has(`${ref.name}/${port}`)).map(({ title }) => title);
    const what = `${shortName(ref)} loses its port ${quote(port)}, which is used by ${firstFew(titles, 3)}`;
    return titles.length > 0 ? warning("in-use", path, `${what}; keep the name, or change it there too`) : [];
  });
}
