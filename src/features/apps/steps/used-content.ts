import { valueAt } from "../../../api/json.ts";
import { didYouMean } from "../../../api/nearest.ts";
import type { KubeObject } from "../../../api/object.ts";
import { isNeededBy, referencesOf } from "../../../api/pod-references.ts";
import { podTemplateOf, TEMPLATED, templatePathOf, type PodSpec } from "../../../api/pod-template.ts";
import { covers } from "../../../api/projection.ts";
import { valueIfFound } from "../../../api/read.ts";
import { CLAIMS, CONFIG_MAPS, CRON_JOBS, JOBS, SECRETS, SERVICE_ACCOUNTS, shortName } from "../../../api/resources.ts";
import { podsOf } from "../../../api/rollout.ts";
import { compareText, quote } from "../../../api/text.ts";
import { dataOf, isSeenBy, type Data } from "../../../api/used-content.ts";
import type { Read } from "../../../api/view.ts";
import { locator } from "../../../apply/dry-run.ts";
import type { Problem } from "../../../framework/finding.ts";
import { REQUEST_COST } from "../budget.ts";
import { keyOf } from "../commit/inventory.ts";
import type { Used } from "../crd.ts";
import { wasMadeFor } from "../ownership.ts";
import type { Rendered, Request, Step, Use } from "../request.ts";
import { tieToContent, type Reads } from "./content-hash.ts";

/** An object that pods use, read once however many of its keys they take. */
export interface Source {
  read: Read<KubeObject>;
  data: Data;
}

async function sourceOf(request: Request, { resource, name }: Use): Promise<Source> {
  const { budget } = request.context;
  budget.spend(REQUEST_COST);
  const read = await request.read(resource, name);
  await budget.yield();
  const data = dataOf(resource, valueIfFound(read));
  budget.spend(Object.keys(data).length);
  return { read, data };
}

function lackOf({ context }: Request, use: Use, { read, data }: Source): Problem | undefined {
  const [path, what] = [use.path, shortName(use)];
  if (read.is === "unknown") return { code: "unchecked", path, message: `could not read ${what}: ${read.why}` };
  if (read.is === "missing") return { code: "missing-object", path, message: `${what} does not exist` };
  if (use.key === undefined || Object.hasOwn(data, use.key)) return undefined;
  // Whoever reads the App's status may have no right to know a Secret's keys.
  const keys = use.resource === SECRETS ? [] : Object.keys(data);
  context.budget.spend(keys.length);
  return { code: "missing-key", path, message: `${what} has no key ${quote(use.key)}${didYouMean(use.key, keys)}` };
}

const usedFrom = ({ resource: kind, name }: Use, read: Read<KubeObject>): Used =>
  read.is === "unknown" ? { kind, name, state: "error", message: read.why } : { kind, name, state: read.is };

const READ = [CONFIG_MAPS, SECRETS, SERVICE_ACCOUNTS, CLAIMS];

function usesOf(request: Request, by: Rendered): Use[] {
  const pod: PodSpec = podTemplateOf(by.ref.resource, by.object).spec ?? {};
  // A StatefulSet's claim template takes the place of the volume of its name.
  const claimed = [valueAt(by.object.spec, "volumeClaimTemplates")]
    .flat()
    .map((one) => valueAt(one, "metadata", "name"));
  const replaced = new Set<unknown>(pod.volumes?.flatMap(({ name }, i) => (claimed.includes(name) ? i : [])));
  const references = referencesOf(pod).filter(
    ({ resource, path }) => READ.includes(resource) && !(path[0] === "volumes" && replaced.has(path[1])),
  );
  const [locate, isNeeded, isSeen] = [locator(references.length > 0 ? by.origins : []), isNeededBy(pod), isSeenBy(pod)];
  return references.map((reference): Use => {
    const { resource, name, key } = reference;
    const path = locate([...templatePathOf(by.ref.resource), "spec", ...reference.path]) ?? by.path;
    const optional = reference.by === "imagePullSecrets" || !isNeeded(reference);
    const isContent = reference.by !== "imagePullSecrets" && reference.by !== "field";
    // A job reads its files and variables afresh at each run.
    return {
      resource,
      name,
      key,
      path,
      optional,
      by,
      rolls: isContent ? by === request.workload && isSeen(reference) : undefined,
    };
  });
}

/** What the App's pods refer to, by the App's fields. Of what it makes itself, only a Secret has content to follow. */
function usesOfPods(request: Request): Use[] {
  const made = new Set(request.desired.flatMap(({ ref }) => (ref.resource === SECRETS ? [] : keyOf(ref))));
  return request.desired.flatMap((rendered) => {
    try {
      const uses = TEMPLATED.includes(rendered.ref.resource) ? usesOf(request, rendered) : [];
      return uses.filter(
        (use) => [use.name, use.key ?? ""].every((text) => typeof text === "string") && !made.has(keyOf(use)),
      );
    } catch {
      // A patch or a long field can give a field any type, and the dry run names that field.
      return [];
    }
  });
}

function readAll(request: Request, uses: Use[]): Promise<Reads> {
  const sources = new Map<string, Promise<Source>>();
  return Promise.all(
    uses.map(async (use) => {
      const source = sources.get(keyOf(use)) ?? sourceOf(request, use);
      sources.set(keyOf(use), source);
      return { use, source: await source };
    }),
  );
}

/** Whether an object has something to lose by a template whose pods cannot start. A Job would only be stuck. */
async function isProtected(request: Request, { ref: { resource, name }, object }: Rendered): Promise<boolean> {
  if (resource === JOBS) return true;
  const read = await request.read(resource, name);
  if (read.is !== "found") return false;
  const [stored, wanted] = [read.value, object].map((one) => podTemplateOf(resource, one));
  // Taking an object over removes nothing from it, so this one's template stays as it is.
  if (!wasMadeFor(request.name, read.value) && covers(stored, wanted)) return false;
  return resource === CRON_JOBS || podsOf(resource, read.value).available > 0;
}

/** Says what is lacking, and holds what runs until it has come. What does not run yet may be what brings it. */
async function holdForLacks(request: Request, reads: Reads): Promise<Set<string>> {
  const generated = new Map(request.desired.map((one) => [keyOf(one.ref), one]));
  const [lacking, needy] = [new Set<string>(), new Set<Rendered>()];
  for (const { use, source } of reads) {
    await request.context.budget.yield();
    const [lack, own] = [lackOf(request, use, source), generated.get(keyOf(use))];
    if (!lack) continue;
    // Content that cannot be read would change the hash, and roll the pods for nothing.
    const isUnread = source.read.is === "unknown" && (!use.optional || use.rolls === true);
    if (use.optional && !isUnread && !own) {
      if (use.rolls === undefined) request.warnings.push(lack);
      continue;
    }
    if (!own || source.read.is === "found") request.waits.push(lack);
    if (use.rolls) lacking.add(shortName(use));
    if (use.by && (isUnread || (own && source.read.is === "missing"))) use.by.isHeld = true;
    else if (use.by) needy.add(use.by);
  }
  for (const rendered of needy) rendered.isHeld ||= await isProtected(request, rendered);
  return lacking;
}

/** Notes what the pods use before patches, which is all that the hash on a stored workload may stand for. */
export const unpatchedContent: Step = (request) => {
  if (request.spec.patches?.length) request.unpatchedUses = usesOfPods(request).filter(({ rolls }) => rolls);
};

/** Reads what the pods and the earlier steps use, and ties the workload's pods to its content. */
export const usedContent: Step = async (request) => {
  const uses = [...request.uses, ...usesOfPods(request)];
  const all = await readAll(request, [...uses, ...(request.unpatchedUses ?? [])]);
  const reads = all.slice(0, uses.length);
  const used = new Map(reads.map(({ use, source }) => [keyOf(use), usedFrom(use, source.read)]));
  request.used = [...used].sort(([a], [b]) => compareText(a, b)).map(([, entry]) => entry);
  const lacking = await holdForLacks(request, reads);
  const rolling = reads.filter(({ use }) => use.rolls);
  await tieToContent(request, { reads: rolling, unpatched: request.unpatchedUses && all.slice(uses.length), lacking });
};
