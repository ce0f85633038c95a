import { sameJson } from "../../../api/json.ts";
import { shortName } from "../../../api/resources.ts";
import { nameOrStandIn, withoutVersion, type Ref, type KubeObject } from "../../../api/object.ts";
import { firstFew } from "../../../api/text.ts";
import type { Input } from "../../../framework/feature.ts";
import {
  error,
  fieldOf,
  lineOf,
  note,
  warning,
  type Finding,
  type Path,
  type Problem,
} from "../../../framework/finding.ts";
import { FULL_BUDGET, TOO_MUCH_WORK, UNAUTHORIZED_BUDGET, within } from "../budget.ts";
import { remarksOn } from "../commit/commit.ts";
import { isWrite } from "../commit/compare.ts";
import { keyOf } from "../commit/inventory.ts";
import { manifestOf, withOwner } from "../commit/manifest.ts";
import { hasStaleOwner } from "../commit/tasks.ts";
import { CLAIMS } from "../resources.ts";
import { locate } from "../origins.ts";
import { wasMadeFor } from "../ownership.ts";
import type { Desired } from "../request.ts";
import { healthOf } from "../services/status.ts";
import { droppedFrom, isEdit, lackOfAnyWorkload, rightsFor } from "./rights.ts";
import { treeOf, type Member } from "./tree.ts";

function remarksOf({ request, changes, place }: Member): Finding[] {
  const { errors, waits, troubles, warnings, services } = request;
  // A child is never ready when it is first written.
  const unready = [...services].flatMap(([name, service]): Problem[] =>
    service.ready || service.child !== undefined || errors.length > 0
      ? []
      : [{ code: "not-ready", path: ["spec", "services", name], message: `not ready: ${healthOf(service).message}` }],
  );
  const remade = changes
    .filter(({ action }) => action === "remake")
    .map((): Problem => ({
      code: "recreated",
      path: ["spec", "expose"],
      message: "a Service cannot become or stop being headless in place, so it will be made again",
    }));
  const cautions = [...waits, ...remarksOn(changes, "wait"), ...troubles, ...warnings, ...unready, ...remade];
  return [
    ...[...errors, ...remarksOn(changes, "blocked")].map(({ code, path, message }) =>
      error(code, place(path), message),
    ),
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
      const isClash = first && first.member !== member;
      return isClash
        ? error("duplicate", path, `${fieldOf(first.path)} makes ${shortName(ref)} too; rename one of them`)
        : [];
    }),
  );
}

function dryRunsOf({ request: { app }, changes, place }: Member, earlier: Map<string, Desired>): Finding[] {
  return changes.flatMap((change): Finding[] => {
    const { desired, live, action } = change;
    const was = earlier.get(keyOf(desired.ref));
    if (!(isWrite(change) || action === "unknown") || sameJson(was?.object, desired.object)) return [];
    const isReplacement = action === "remake";
    // The commit fixes a stale owner in a write of its own.
    const owner = hasStaleOwner(app, live) ? { ...app, metadata: {} } : app;
    const manifest = (one: Desired): KubeObject =>
      action === "unknown"
        ? withOwner(owner, one)
        : withoutVersion(manifestOf(owner, one, isReplacement ? undefined : live));
    const { ref, object, origins } = desired;
    const locateIn = (field: string): Path | undefined => {
      const path = locate(object, origins, field);
      return path && place(path);
    };
    const remark = { path: place(desired.path), message: shortName(ref) };
    const before = was && !isReplacement ? manifest(was) : undefined;
    return [{ is: "dry-run", ...remark, ref, object: manifest(desired), isReplacement, before, locate: locateIn }];
  });
}

function summaryOf(tree: Member[], dropped: Ref[]): Finding[] {
  const outcomes = tree.flatMap(({ request, changes }) =>
    changes.map(({ desired, action, live }) => ({
      ref: desired.ref,
      action: live && !wasMadeFor(request.name, live) ? "adopt" : action,
    })),
  );
  const those = (...actions: string[]): Ref[] =>
    outcomes.filter(({ action }) => actions.includes(action)).map(({ ref }) => ref);
  const groups = {
    create: those("create"),
    adopt: those("adopt"),
    update: those("update", "remake"),
    delete: dropped,
    "leave unchanged": those("none"),
  };
  return Object.entries(groups)
    .filter(([, refs]) => refs.length > 0)
    .map(([verb, refs]) => note(`would ${verb} ${firstFew(refs.map(shortName), 15)}`));
}

/** The findings in an App and in each child within it, or nothing if rendering them takes more than `limit`. */
async function findingsWithin(limit: number, clusterDomain: string, input: Input): Promise<Finding[] | undefined> {
  const { ref, object, old, view, key } = input;
  const name = nameOrStandIn(object);
  // Only stored status is to be believed.
  const treeFor = (app: KubeObject): Promise<Member[] | undefined> =>
    within(limit, (budget) =>
      treeOf(
        { view, key, clusterDomain, budget },
        { ...app, metadata: { ...app.metadata, name, namespace: ref.namespace }, status: old?.status },
        old,
      ),
    );
  const [tree, edited] = await Promise.all([treeFor(object), old && isEdit(input) ? treeFor(old) : undefined]);
  // A stored App that is over the limit can be repaired. Nothing is known of it, so that takes every right.
  if (!tree || (old && isEdit(input) && !edited && limit < FULL_BUDGET)) return undefined;
  const before = old && !isEdit(input) ? tree : (edited ?? []);

  const dropped = droppedFrom(before, tree);
  const claims = dropped.filter((one) => one.ref.resource === CLAIMS);
  const remarks = [
    ...tree.flatMap(remarksOf),
    ...clashesIn(tree),
    ...claims.map((claim) =>
      warning("kept", claim.path, `${shortName(claim.ref)} is kept; delete it yourself once its data can go`),
    ),
  ];
  const earlier = new Map(
    before.flatMap(({ request }) => request.desired.map((one) => [keyOf(one.ref), one] as const)),
  );
  return [
    // A cron job shares fields with the App, so the same remark can come twice.
    ...new Map(remarks.map((remark) => [lineOf(remark), remark])).values(),
    ...rightsFor(before, tree),
    ...tree.flatMap((member) => dryRunsOf(member, earlier)),
    ...summaryOf(
      tree,
      dropped.filter((one) => !claims.includes(one)).map((one) => one.ref),
    ),
  ];
}

/** Ordinary Apps are rendered at once. A costly one is rendered only for a writer who could make use of that. */
export async function checkApp(clusterDomain: string, input: Input): Promise<Finding[]> {
  if (input.writerMay && isEdit(input)) {
    const findings = await findingsWithin(UNAUTHORIZED_BUDGET, clusterDomain, input);
    if (findings) return findings;
    const lacked = await lackOfAnyWorkload(input, input.writerMay);
    if (lacked) return [lacked];
  }
  // An edit's message is not the stored App's, so it is never let through as a problem that was there before.
  const tooMuch = error(
    "too-large",
    ["spec"],
    input.old && isEdit(input) ? `as edited, ${TOO_MUCH_WORK}` : TOO_MUCH_WORK,
  );
  return (await findingsWithin(FULL_BUDGET, clusterDomain, input)) ?? [tooMuch];
}
