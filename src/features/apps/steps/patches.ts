import { isRecord, MAX_DEPTH, parseJson, sameJson, stringifyJson, valueAt } from "../../../api/json.ts";
import { applyOperation, MADE_ON_DEMAND, parentOf, stepsOf, valueAtPointer } from "../../../api/json-patch.ts";
import type { Operation } from "../../../api/json-patch.ts";
import { shortName } from "../../../api/resources.ts";
import { didYouMean } from "../../../api/nearest.ts";
import type { KubeObject } from "../../../api/object.ts";
import { templatePathOf } from "../../../api/pod-template.ts";
import { firstFew, messageOf, quote } from "../../../api/text.ts";
import type { Path } from "../../../framework/finding.ts";
import { MAX_VALUES, sizeOf, TOO_LARGE } from "../budget.ts";
import { isOwnKey, MANAGED_BY } from "../ownership.ts";
import { profilePath } from "../profiles/profile.ts";
import type { Rendered, Request, Step } from "../request.ts";
import { KINDS } from "../resources.ts";
import type { Patch } from "../schema/app.ts";

/** Each `copy` can double an object. */
const MAX_BYTES = 512 * 1024;

const ownKeysOf = (metadata: unknown): unknown[] =>
  MADE_ON_DEMAND.map((field) => {
    const map = valueAt(metadata, field);
    return Object.fromEntries(
      Object.entries(isRecord(map) ? map : {}).filter(([key]) => isOwnKey(key) || key === MANAGED_BY),
    );
  });

/**
 * What a patch must leave alone, by name. Pratique's own writes are not admitted, so an annotation of Pratique's that
 * came in this way would escape every check.
 */
function guarded({ spec, metadata, ...rest }: KubeObject, { initialReplicas }: Rendered): Record<string, unknown> {
  const { labels, annotations, ...identity } = metadata;
  const job = valueAt(spec, "jobTemplate");
  const templates = [valueAt(spec, "template"), job, valueAt(job, "spec", "template")];
  const isWorkload = KINDS.some((kind) => kind === rest.kind);
  return {
    "its identity, owners or status": [identity, rest.apiVersion, rest.kind, rest.status],
    "its selector": isWorkload ? valueAt(spec, "selector") : undefined,
    "Pratique's labels and annotations": [metadata, ...templates.map((one) => valueAt(one, "metadata"))].map(ownKeysOf),
    "the replicas that an autoscaler looks after":
      initialReplicas === undefined ? undefined : valueAt(spec, "replicas"),
  };
}

/** The object after one operation. Throws if it does not apply. */
function applied(object: KubeObject, operation: Operation): KubeObject {
  const patched = applyOperation(object, operation);
  if (patched === object) return object;
  if (sizeOf(patched) > MAX_VALUES) throw new Error(`it gives the object ${TOO_LARGE}`);
  const text = stringifyJson(patched);
  if (text.length > MAX_BYTES) throw new Error(`it makes the object larger than ${MAX_BYTES / 1024} KiB`);
  const result = parseJson(text, { depth: MAX_DEPTH / 2, values: Infinity }) as KubeObject;
  if (!isRecord(result.metadata)) throw new Error("it leaves the object no metadata");
  return result;
}

/** Where an operation wrote, with `-` as the index that it came to. */
function targetOf(object: KubeObject, pointer: string): Path {
  const path = stepsOf(pointer);
  const parent = valueAtPointer(object, parentOf(pointer));
  return Array.isArray(parent) && path.at(-1) === "-" ? [...path.slice(0, -1), parent.length - 1] : path;
}

/** Applies one operation, or says why not. */
function patch(desired: Rendered, operation: Operation, from: Path): string | undefined {
  const what = `${operation.op} ${quote(operation.path)}`;
  let object: KubeObject;
  try {
    object = applied(desired.object, operation);
  } catch (error) {
    return `${what} does not apply to ${shortName(desired.ref)}: ${messageOf(error)}`;
  }
  const [before, after] = [guarded(desired.object, desired), guarded(object, desired)];
  const touched = Object.keys(before).find((name) => !sameJson(before[name], after[name]));
  if (touched) return `${what} on ${shortName(desired.ref)} would change ${touched}, which a patch must leave alone`;
  desired.object = object;
  if (operation.op !== "test") desired.origins.push({ at: targetOf(object, operation.path), from, how: "patch" });
  return undefined;
}

/** The names of a rendered pod's containers, whatever earlier patches have made of it. */
function containersIn({ ref, object }: Rendered): string[] {
  const lists = ["containers", "initContainers"].map((list) =>
    valueAt(object, ...templatePathOf(ref.resource), "spec", list),
  );
  return lists.flatMap((list) =>
    Array.isArray(list) ? list.map((container) => String(valueAt(container, "name"))) : [],
  );
}

const droppedBy = ({ path }: Operation, names: string[]): string =>
  `add ${quote(path)} replaces what is there, and so drops the container ${firstFew(names.map(quote), 5)}; to add to a list, end the path with "/-"`;

const targetsOf = ({ desired }: Request, { kind, name }: Omit<Patch, "patch">): Rendered[] =>
  desired.filter(({ ref, object }) => object.kind === kind && (name ?? ref.name) === ref.name);

async function applyPatch(request: Request, given: Patch, path: Path): Promise<void> {
  const { budget } = request.context;
  for (const target of targetsOf(request, given)) {
    for (const [j, operation] of given.patch.entries()) {
      await budget.yield();
      // Each operation copies and checks the whole object.
      budget.spend(sizeOf(target.object) + sizeOf(operation));
      const [names, at] = [containersIn(target), [...path, "patch", j]];
      const problem = patch(target, operation, at);
      const kept = new Set(containersIn(target));
      const lost = operation.op === "add" ? names.filter((one) => !kept.has(one)) : [];
      if (lost.length > 0) request.warn("bad-patch", at, droppedBy(operation, lost));
      if (problem === undefined) continue;
      request.refuse("bad-patch", at, problem);
      break;
    }
  }
}

/** The App's own patches, and then its profiles'. Those are for many Apps, and so need not find an object. */
export const patches: Step = async (request) => {
  for (const [i, given] of (request.spec.patches ?? []).entries()) {
    const [path, { kind, name }] = [["spec", "patches", i], given];
    const names = targetsOf(request, { kind }).map(({ ref }) => ref.name);
    if (names.length === 0)
      request.refuse("bad-patch", [...path, "kind"], `the App makes no ${kind}; remove this patch`);
    else if (name !== undefined && !names.includes(name))
      request.refuse(
        "bad-patch",
        [...path, "name"],
        `the App makes no ${kind} ${quote(name)}${didYouMean(name, names)}`,
      );
    await applyPatch(request, given, path);
  }
  for (const profile of request.profiles ?? [])
    for (const [i, given] of profile.patches.entries())
      await applyPatch(request, given, profilePath(profile, "patches", i));
};
