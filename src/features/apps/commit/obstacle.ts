import { ADOPT, valueOf } from "../../../rules/annotation.ts";
import { isRecord, sameJson, valueAt } from "../../../rules/json.ts";
import { DEPLOYMENTS, shortName } from "../../../rules/kinds.ts";
import { covers } from "../../../rules/projection.ts";
import { controllerOf, type Resource } from "../../../rules/resource.ts";
import { firstFew, quote } from "../../../rules/text.ts";
import type { View } from "../../../rules/view.ts";
import { fieldOf, type Path } from "../../../seam/finding.ts";
import type { Owned } from "../crd.ts";
import { appliedGenerationOf } from "../generation.ts";
import { APPS } from "../kinds.ts";
import { APP_LABEL, isControlledBy, labelledFor, wasMadeFor } from "../ownership.ts";
import type { Desired, Request } from "../request.ts";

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
 * The App's Service takes its Deployment's selector. Anyone who can create a Deployment can give it the App's labels,
 * so one that has taken the place of the App's own must not send that Service to other pods.
 */
function redirectsService({ app, name }: Request, { ref }: Desired, live: Resource, entry: Owned | undefined): boolean {
  if (ref.kind !== DEPLOYMENTS || entry?.uid === live.metadata.uid || appliedGenerationOf(app) === 0) return false;
  return !sameJson(valueAt(live.spec, "selector", "matchLabels"), { [APP_LABEL]: name });
}

/** Why the App cannot have this object, if it cannot. `entry` is what its inventory has under that name. */
export async function obstacle(
  view: View,
  request: Request,
  desired: Desired,
  live: Resource,
  entry: Owned | undefined,
): Promise<{ action: "blocked" | "unknown"; why: string } | undefined> {
  const [{ app, name, namespace }, { ref, object }] = [request, desired];
  const blocked = (why: string) => ({ action: "blocked", why: `${shortName(ref)} exists${why}` }) as const;
  const adopt = valueOf(ADOPT, app) ?? "never";
  const fix = `delete it, or take it over with the annotation ${ADOPT.key}=always`;
  if (isControlledBy(app, live) || wasMadeFor(name, live)) {
    const isRedirected = adopt === "never" && redirectsService(request, desired, live, entry);
    return isRedirected ? blocked(` in place of the one that this App had, and selects other pods; ${fix}`) : undefined;
  }
  const owner = controllerOf(live);
  if (owner) return blocked(`, and belongs to ${owner.kind} ${quote(owner.name)}; rename one of them`);
  // A claim has no owner, so only its labels say whose it is.
  const maker = labelledFor(live);
  if (maker) {
    const read = await view.get({ kind: APPS, namespace, name: maker });
    if (read.is === "found") return blocked(`, and belongs to App ${quote(maker)}; rename one of them`);
    if (read.is === "unknown") return { action: "unknown", why: `could not read App ${quote(maker)}: ${read.why}` };
  }
  if (adopt !== "always" && !(adopt === "identical" && covers(live.spec, withoutLabels(object.spec))))
    return blocked(`${adopt === "identical" ? " with other content" : ""}, and is not this App's; ${fix}`);
  // It may have come since admission, which then checked no rights for the objects that its own fields make.
  const beyond = ref.kind === APPS ? fieldsBeyond(live.spec, object.spec, []) : [];
  if (beyond.length === 0) return undefined;
  const fields = firstFew(beyond.map(fieldOf), 5);
  return blocked(`, and has fields that this child lacks (${fields}); write those here too, or use it with ref`);
}
