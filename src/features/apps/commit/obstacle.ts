import { ADOPT, has, valueOf } from "../../../api/annotation.ts";
import { isRecord, sameJson, valueAt } from "../../../api/json.ts";
import { DEPLOYMENTS, SERVICES, shortName } from "../../../api/resources.ts";
import { covers } from "../../../api/projection.ts";
import { controllerOf, type KubeObject } from "../../../api/object.ts";
import { EXPOSE } from "../../../api/service-ports.ts";
import { firstFew, quote } from "../../../api/text.ts";
import type { View } from "../../../api/view.ts";
import { fieldOf, type Path } from "../../../framework/finding.ts";
import { APPS } from "../resources.ts";
import { APP_LABEL, isControlledBy, labelledFor, wasMadeFor } from "../ownership.ts";
import type { Desired, Request } from "../request.ts";
import { keyOf, type Inventory } from "./inventory.ts";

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
 * The App's Service takes its Deployment's selector. Anyone who can create a Deployment can give it the App's labels, so
 * a selector that is not the App's own holds only if the App has had both objects, or the Service has it already.
 */
async function redirectsService(
  view: View,
  request: Request,
  live: KubeObject,
  inventory: Inventory,
): Promise<boolean> {
  const { name, namespace, desired } = request;
  const selector = valueAt(live.spec, "selector", "matchLabels");
  if (sameJson(selector, { [APP_LABEL]: name }) || !desired.some(({ ref }) => ref.resource === SERVICES)) return false;
  const [workload, service] = [DEPLOYMENTS, SERVICES].map((resource) => inventory.get(keyOf({ resource, name })));
  if (workload?.uid === live.metadata.uid && service && !["alreadyExists", "deleted"].includes(service.state))
    return false;
  const read = await view.get({ resource: SERVICES, namespace, name });
  return read.is !== "found" || !sameJson(valueAt(read.value.spec, "selector"), selector);
}

/** Why the App cannot have this object, if it cannot. */
export async function obstacle(
  view: View,
  request: Request,
  desired: Desired,
  live: KubeObject,
  inventory: Inventory,
): Promise<{ action: "blocked" | "unknown"; why: string } | undefined> {
  const [{ app, name, namespace }, { ref, object }] = [request, desired];
  const blocked = (why: string) => ({ action: "blocked", why: `${shortName(ref)} exists${why}` }) as const;
  const adopt = valueOf(ADOPT, app) ?? "never";
  const fix = `delete it, or take it over with the annotation ${ADOPT.key}=always`;
  if (isControlledBy(app, live) || wasMadeFor(name, live)) {
    const isRedirected =
      ref.resource === DEPLOYMENTS && adopt === "never" && (await redirectsService(view, request, live, inventory));
    return isRedirected
      ? blocked(` with this App's labels, but selects other pods, and so would the Service; ${fix}`)
      : undefined;
  }
  const owner = controllerOf(live);
  if (owner) return blocked(`, and belongs to ${owner.kind} ${quote(owner.name)}; rename one of them`);
  // A claim has no owner, so only its labels say whose it is.
  const maker = labelledFor(live);
  if (maker) {
    const read = await view.get({ resource: APPS, namespace, name: maker });
    if (read.is === "found") return blocked(`, and belongs to App ${quote(maker)}; rename one of them`);
    if (read.is === "unknown") return { action: "unknown", why: `could not read App ${quote(maker)}: ${read.why}` };
  }
  if (adopt !== "always" && !(adopt === "identical" && covers(live.spec, withoutLabels(object.spec))))
    return blocked(`${adopt === "identical" ? " with other content" : ""}, and is not this App's; ${fix}`);
  // It may have come since admission, which then checked no rights for the objects that it leads to.
  if (has(EXPOSE, live)) return blocked(`, and has ${EXPOSE.key}; remove that first, and give the App ports`);
  const beyond = ref.resource === APPS ? fieldsBeyond(live.spec, object.spec, []) : [];
  if (beyond.length === 0) return undefined;
  const fields = firstFew(beyond.map(fieldOf), 5);
  return blocked(`, and has fields that this child lacks (${fields}); write those here too, or use it with ref`);
}
