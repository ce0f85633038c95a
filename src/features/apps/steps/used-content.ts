import { didYouMean } from "../../../api/nearest.ts";
import type { KubeObject } from "../../../api/object.ts";
import { referencesOf } from "../../../api/pod-references.ts";
import { podTemplateOf, TEMPLATED, templatePathOf } from "../../../api/pod-template.ts";
import { CLAIMS, CONFIG_MAPS, DEPLOYMENTS, SECRETS, SERVICE_ACCOUNTS, shortName } from "../../../api/resources.ts";
import { compareText, quote } from "../../../api/text.ts";
import { dataOf, type Data } from "../../../api/used-content.ts";
import type { Read } from "../../../api/view.ts";
import { locator } from "../../../apply/dry-run.ts";
import type { Problem } from "../../../framework/finding.ts";
import { REQUEST_COST } from "../budget.ts";
import { keyOf } from "../commit/inventory.ts";
import type { Used } from "../crd.ts";
import type { Request, Step, Use } from "../request.ts";
import { tieToContent } from "./content-hash.ts";

/** An object that pods use, read once however many of its keys they take. */
export interface Source {
  read: Read<KubeObject>;
  data: Data;
}

async function sourceOf(request: Request, { resource, name }: Use): Promise<Source> {
  const { budget } = request.setting;
  budget.spend(REQUEST_COST);
  const read = await request.read(resource, name);
  await budget.yield();
  const data = dataOf(resource, read.is === "found" ? read.value : undefined);
  budget.spend(Object.keys(data).length);
  return { read, data };
}

function lackOf({ setting }: Request, use: Use, { read, data }: Source): Problem | undefined {
  const [path, what] = [use.path, shortName(use)];
  if (read.is === "unknown") return { code: "unchecked", path, message: `could not read ${what}: ${read.why}` };
  if (read.is === "missing") return { code: "missing-object", path, message: `${what} does not exist` };
  if (use.key === undefined || Object.hasOwn(data, use.key)) return undefined;
  // Whoever reads the App's status may have no right to know a Secret's keys.
  const keys = use.resource === SECRETS ? [] : Object.keys(data);
  setting.budget.spend(keys.length);
  return { code: "missing-key", path, message: `${what} has no key ${quote(use.key)}${didYouMean(use.key, keys)}` };
}

const usedFrom = ({ resource: kind, name }: Use, read: Read<KubeObject>): Used =>
  read.is === "unknown" ? { kind, name, state: "error", message: read.why } : { kind, name, state: read.is };

const READ = [CONFIG_MAPS, SECRETS, SERVICE_ACCOUNTS, CLAIMS];

/** What the App's pods refer to and it does not make itself, by the App's fields. */
function usesOfPods({ desired }: Request): Use[] {
  const made = new Set(desired.map(({ ref }) => keyOf(ref)));
  return desired.flatMap(({ ref, object, origins, path: whole }) => {
    const references = TEMPLATED.includes(ref.resource)
      ? referencesOf(podTemplateOf(ref.resource, object).spec ?? {})
      : [];
    const locate = locator(references.length > 0 ? origins : []);
    return references.flatMap(({ by, path, ...reference }): Use[] => {
      if (!READ.includes(reference.resource) || made.has(keyOf(reference))) return [];
      const use = { ...reference, path: locate([...templatePathOf(ref.resource), "spec", ...path]) ?? whole };
      // A job reads its files and variables afresh at each run.
      return [
        by === "imagePullSecrets"
          ? { ...use, optional: true }
          : by === "field"
            ? use
            : { ...use, rolls: ref.resource === DEPLOYMENTS },
      ];
    });
  });
}

const identityOf = (use: Use): string => JSON.stringify([use.resource, use.name, use.key, use.optional, use.rolls]);

function readAll(request: Request, all: Use[]): Promise<{ use: Use; source: Source }[]> {
  const uses = new Map(all.map((use) => [identityOf(use), use]));
  const sources = new Map<string, Promise<Source>>();
  return Promise.all(
    [...uses.values()].map(async (use) => {
      const source = sources.get(keyOf(use)) ?? sourceOf(request, use);
      sources.set(keyOf(use), source);
      return { use, source: await source };
    }),
  );
}

/** Reads what the pods and the earlier steps use, and ties the Deployment's pods to its content. */
export const usedContent: Step = async (request) => {
  request.uses.push(...usesOfPods(request));
  const reads = await readAll(request, request.uses);
  const used = new Map(reads.map(({ use, source }) => [keyOf(use), usedFrom(use, source.read)]));
  request.used = [...used].sort(([a], [b]) => compareText(a, b)).map(([, entry]) => entry);

  for (const { use, source } of reads) {
    await request.setting.budget.yield();
    const lack = lackOf(request, use, source);
    // Content that cannot be read would change the hash, and roll the pods for nothing.
    const holds = !use.optional || (use.rolls === true && source.read.is === "unknown");
    if (lack && (holds || use.rolls === undefined)) (holds ? request.waits : request.warnings).push(lack);
  }
  await tieToContent(
    request,
    reads.filter(({ use }) => use.rolls),
  );
};

/** The same for what patches have added. It holds and rolls nothing, or Apps that are stored would be restarted. */
export const patchedContent: Step = async (request) => {
  if (!request.spec.patches?.length) return;
  const known = new Set(request.uses.map(identityOf));
  let added: Use[];
  try {
    added = usesOfPods(request).filter((use) => !known.has(identityOf(use)));
  } catch {
    // A patch can give a field any type, and the dry run names that field.
    return;
  }
  for (const { use, source } of await readAll(
    request,
    added.filter(({ name, key = "" }) => [name, key].every((text) => typeof text === "string")),
  )) {
    const lack = lackOf(request, use, source);
    if (lack && (!use.optional || use.rolls === undefined)) request.warnings.push(lack);
  }
};
