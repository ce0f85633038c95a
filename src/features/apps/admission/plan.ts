import { sameJson } from "../../../api/json.ts";
import { nameOrStandIn } from "../../../api/object.ts";
import { shortName } from "../../../api/resources.ts";
import type { Input } from "../../../framework/feature.ts";
import { error, fieldOf, lineOf, warning, type Finding, type Path, type Problem } from "../../../framework/finding.ts";
import type { Desired, Plan } from "../../../framework/plan.ts";
import { FULL_BUDGET, TOO_MUCH_WORK, UNAUTHORIZED_BUDGET, within } from "../budget.ts";
import { keyOf, isApplied } from "../commit/inventory.ts";
import { healthOf } from "../services/status.ts";
import { portsInUse } from "./consumers.ts";
import { inputsOf, isEdit, lackOfAnyWorkload, ownedBy, ownership, rightsOverOthers } from "./rights.ts";
import { treeOf, type Member } from "./tree.ts";

function remarksOf({ request, place }: Member): Finding[] {
  const { errors, waits, troubles, warnings, services } = request;
  // A child is never ready when it is first written.
  const unready = [...services].flatMap(([name, service]): Problem[] =>
    service.ready || service.child !== undefined || errors.length > 0
      ? []
      : [{ code: "not-ready", path: ["spec", "services", name], message: `not ready: ${healthOf(service).message}` }],
  );
  const cautions = [...waits, ...troubles, ...warnings, ...unready];
  return [
    ...errors.map(({ code, path, message }) => error(code, place(path), message)),
    ...cautions.map(({ code, path, message }) => warning(code, place(path), message)),
  ];
}

/** Two Apps of one tree can come to one name, as `a` with the job `b-c` and its child `b` with the job `c` do. */
function clashesIn(tree: Member[]): Finding[] {
  const makers = new Map<string, { member: Member; path: Path }>();
  return tree.flatMap((member) =>
    member.request.desired.flatMap(({ ref, path: own }) => {
      const [path, first] = [member.place(own), makers.get(keyOf(ref))];
      if (!first) makers.set(keyOf(ref), { member, path });
      if (!first || first.member === member) return [];
      return error("duplicate", path, `${fieldOf(first.path)} makes ${shortName(ref)} too; rename one of them`);
    }),
  );
}

/** What each App of the tree should have, and what it has made and no longer should, blamed on the root's fields. */
function desiredBy(tree: Member[]): Desired[] {
  const kept = new Set(tree.flatMap(({ request }) => request.desired.map(({ ref }) => keyOf(ref))));
  return tree.flatMap(({ request, changes, place }) => {
    const inputs = inputsOf(request);
    const placed = changes.map(({ desired }): Desired => {
      const origins = desired.origins?.map((origin) => ({ ...origin, from: place(origin.from) }));
      return { ...desired, path: place(desired.path ?? []), origins, inputs };
    });
    const dropped = ownedBy(request.app).filter((ref) => !kept.has(keyOf(ref)));
    return [...placed, ...dropped.map((ref) => ({ ref, object: undefined, path: place(["spec"]), inputs }))];
  });
}

/** The plan for an App and each child within it, or nothing if rendering them takes more than `limit`. */
async function planWithin(limit: number, clusterDomain: string, input: Input): Promise<Plan | undefined> {
  const { ref, object, old, view, key } = input;
  // Only stored status is to be believed.
  const metadata = { ...object.metadata, name: nameOrStandIn(object), namespace: ref.namespace };
  const app = { ...object, metadata, status: old?.status };
  const tree = await within(limit, (budget) => treeOf({ view, key, clusterDomain, budget }, app, old));
  if (!tree) return undefined;
  // A cron job shares fields with the App, so the same remark can come twice.
  const remarks = [...tree.flatMap(remarksOf), ...clashesIn(tree)].map((remark) => [lineOf(remark), remark] as const);
  const plan = { desired: desiredBy(tree), findings: [...new Map(remarks).values()] };
  // Profiles go by labels.
  if (!isEdit(input) && sameJson(old?.metadata.labels, object.metadata.labels)) return { ...plan, before: "same" };
  const isAtRest =
    old && sameJson(ownership(old), ownership(object)) && tree.every(({ stored }) => !stored || isApplied(stored));
  const others = await Promise.all(tree.map((member) => rightsOverOthers(member, input.writerMay)));
  const findings = [...plan.findings, ...others.flat(), ...(await portsInUse(input, tree))];
  return { ...plan, findings, before: isAtRest ? "live" : undefined };
}

/** Ordinary Apps are rendered at once. A costly one is rendered only for a writer who could make use of that. */
export async function planForAdmission(clusterDomain: string, input: Input): Promise<Plan> {
  const refusal = (finding: Finding): Plan => ({ findings: [finding], before: "same" });
  if (input.writerMay && isEdit(input)) {
    const plan = await planWithin(UNAUTHORIZED_BUDGET, clusterDomain, input);
    if (plan) return plan;
    const lacked = await lackOfAnyWorkload(input, input.writerMay);
    if (lacked) return refusal(lacked);
  }
  // An edit's message is not the stored App's, so it is never let through as a problem that was there before.
  const tooMuch = input.old && isEdit(input) ? `as edited, ${TOO_MUCH_WORK}` : TOO_MUCH_WORK;
  return (await planWithin(FULL_BUDGET, clusterDomain, input)) ?? refusal(error("too-large", ["spec"], tooMuch));
}
