import { EXPRESSION } from "../../../api/expression.ts";
import { isRecord, stringifyJson, valueAt } from "../../../api/json.ts";
import { nameOf, type KubeObject } from "../../../api/object.ts";
import { valueIfFound } from "../../../api/read.ts";
import { SERVICES, shortName } from "../../../api/resources.ts";
import { firstFew, quote } from "../../../api/text.ts";
import { isOf } from "../../../api/types.ts";
import { getAll, type View } from "../../../api/view.ts";
import { warning, type Finding } from "../../../framework/finding.ts";
import type { Change } from "../../../framework/plan.ts";
import { APPS } from "../resources.ts";
import type { Member } from "./tree.ts";

/** Each is read while the writer waits. */
const MAX_APPS = 100;

function removedPorts({ desired: { ref, object }, live }: Change): string[] {
  const namesIn = (service: KubeObject | undefined): string[] =>
    isOf(SERVICES, ref, service) ? (service.spec?.ports ?? []).flatMap(({ name }) => name ?? []) : [];
  const kept = new Set(namesIn(object));
  return namesIn(live).filter((name) => !kept.has(name));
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

/** Warns of a port that is removed or renamed while other Apps of the namespace use it by name. */
export async function portsInUse(view: View, tree: Member[]): Promise<Finding[]> {
  const removed = tree.flatMap(({ changes, place }) =>
    changes.flatMap((change) =>
      removedPorts(change).map((port) => ({ ref: change.desired.ref, port, path: place(change.desired.path ?? []) })),
    ),
  );
  const namespace = removed[0]?.ref.namespace;
  if (namespace === undefined) return [];
  // The tree's own Apps have been rendered with the new ports.
  const members = new Set(tree.map(({ request }) => request.name));
  let seen = 0;
  const read = await getAll(
    view,
    { resource: APPS, namespace },
    { wanted: (app) => !members.has(nameOf(app)) && ++seen <= MAX_APPS },
  );
  const others = (valueIfFound(read) ?? []).filter(({ spec }) => isRecord(spec));
  const uses = others.map((app) => ({ title: `app/${nameOf(app)}`, ports: portsUsedBy(app) }));
  return removed.flatMap(({ ref, port, path }) => {
    const titles = uses.filter(({ ports }) => ports.has(`${ref.name}/${port}`)).map(({ title }) => title);
    const what = `${shortName(ref)} loses its port ${quote(port)}, which is used by ${firstFew(titles, 3)}`;
    return titles.length > 0 ? warning("in-use", path, `${what}; keep the name, or change it there too`) : [];
  });
}
