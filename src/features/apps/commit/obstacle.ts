import { ADOPT, has, valueOf } from "../../../api/annotation.ts";
import { isRecord, sameJson, valueAt } from "../../../api/json.ts";
import { SECRETS, SERVICES, shortName } from "../../../api/resources.ts";
import { covers } from "../../../api/projection.ts";
import type { KubeObject } from "../../../api/object.ts";
import { EXPOSE } from "../../../api/service-ports.ts";
import { firstFew, quote } from "../../../api/text.ts";
import { unknown, type View } from "../../../api/view.ts";
import { foreign } from "../../../apply/ownership.ts";
import { fieldOf, type Path } from "../../../framework/finding.ts";
import type { Desired } from "../../../framework/plan.ts";
import { APPS } from "../resources.ts";
import { APP_LABEL, isControlledBy, labelledFor, wasMadeFor } from "../ownership.ts";
import type { Rendered, Request } from "../request.ts";
import { whyNotAdoptable } from "./adoption.ts";
import { keyOf, type Inventory } from "./inventory.ts";

export type Comparison = { view: View; request: Request; inventory: Inventory };
type Standing = Pick<Desired, "ownership" | "obstacle" | "live">;

/** Labels and selectors say whose an object is, so no two authors' are alike. */
function withoutLabels(value: unknown): unknown {
  if (!isRecord(value)) return value;
  const rest = Object.entries(value).filter(([key]) => key !== "metadata" && key !== "selector");
  return Object.fromEntries(rest.map(([key, member]) => [key, withoutLabels(member)]));
}

/** The stored fields that an apply would leave in place. */
function fieldsBeyond(stored: unknown, applied: unknown, path: Path): Path[] {
  if (applied === undefined) return [path];
  if (!isRecord(stored) || !isRecord(applied)) return [];
  return Object.keys(stored).flatMap((key) =>
    fieldsBeyond(stored[key], Object.hasOwn(applied, key) ? applied[key] : undefined, [...path, key]),
  );
}

/**
 * The App's Services take its workload's selector. Anyone who can create a workload can give it the App's labels, so a
 * selector that is not the App's own holds only if the App has had both objects, or the Service has it already.
 */
async function redirectsService(
  { view, request, inventory }: Comparison,
  { ref }: Rendered,
  live: KubeObject,
): Promise<boolean> {
  const { name, spec, selector, desired } = request;
  if (spec.workload?.selector || selector[APP_LABEL] === name) return false;
  const isKnown = inventory.get(keyOf(ref))?.uid === live.metadata.uid;
  const services = desired.filter((one) => one.ref.resource === SERVICES).map((one) => one.ref);
  const states = [...inventory.values()].flatMap(({ kind, state }) => (kind === SERVICES ? state : []));
  if (services.length === 0 || (isKnown && states.some((state) => !["alreadyExists", "deleted"].includes(state))))
    return false;
  const reads = await Promise.all(services.map((service) => view.get(service)));
  return !reads.some((read) => read.is === "found" && sameJson(valueAt(read.value.spec, "selector"), selector));
}

/** Whose a stored object is, and whether the App could have it. */
export async function standingOf(from: Comparison, rendered: Rendered, live: KubeObject): Promise<Standing> {
  const { ref, object } = rendered;
  const { app, name, namespace } = from.request;
  const exists = `${shortName(ref)} exists`;
  if (isControlledBy(app, live) || wasMadeFor(name, live)) {
    const mustKeepSelector = rendered === from.request.workload && (valueOf(ADOPT, app) ?? "never") === "never";
    if (!mustKeepSelector || !(await redirectsService(from, rendered, live))) return {};
    const fix = `delete it, or take it over with the annotation ${ADOPT.key}=always`;
    return { obstacle: `${exists} with this App's labels, but selects other pods, and so would the Service; ${fix}` };
  }
  const ownership = foreign(live, () => covers(live.spec, withoutLabels(object.spec)));
  // A claim or a Secret has no owner, so only its labels say whose it is.
  const maker = ownership.is === "unowned" && labelledFor(live);
  if (maker) {
    const read = await from.view.get({ resource: APPS, namespace, name: maker });
    if (read.is === "found") return { ownership: { is: "taken", by: `App ${quote(maker)}` } };
    if (read.is === "unknown") return { live: unknown(`it may belong to App ${quote(maker)}: ${read.why}`) };
  }
  // Any pod of the namespace could name it, and it is never written to. A restore or an operator may have brought it.
  if (ref.resource === SECRETS) return {};
  // It may have come since admission, which then checked no rights for the objects that it leads to.
  if (has(EXPOSE, live))
    return { ownership, obstacle: `${exists}, and has ${EXPOSE.key}; remove that first, and give the App ports` };
  const harm = whyNotAdoptable(from.request, rendered, live);
  if (harm !== undefined) return { ownership, obstacle: `${exists}, and ${harm}` };
  const beyond = ref.resource === APPS ? fieldsBeyond(live.spec, object.spec, []) : [];
  if (beyond.length === 0) return { ownership };
  const lacks = `has fields that this child lacks (${firstFew(beyond.map(fieldOf), 5)})`;
  return { ownership, obstacle: `${exists}, and ${lacks}; write those here too, or use it with ref` };
}
