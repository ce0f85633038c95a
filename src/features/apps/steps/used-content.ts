import { hash } from "node:crypto";
import { contentOf } from "../../../api/content.ts";
import { canonicalJson, isRecord } from "../../../api/json.ts";
import { didYouMean } from "../../../api/nearest.ts";
import type { KubeObject } from "../../../api/object.ts";
import { DEPLOYMENTS, SECRETS, shortName } from "../../../api/resources.ts";
import { compareText, quote } from "../../../api/text.ts";
import { workloadSpec } from "../../../api/types.ts";
import type { Read } from "../../../api/view.ts";
import type { Problem } from "../../../framework/finding.ts";
import { REQUEST_COST } from "../budget.ts";
import { keyOf } from "../commit/inventory.ts";
import type { Used } from "../crd.ts";
import type { Request, Step, Use } from "../request.ts";

/** Outside `pratique.dev/`, which would opt the pods in to admission. */
const CONTENT_HASH = "apps.pratique.dev/content-hash";

/** An object that pods use, read once however many of its keys they take. */
interface Source {
  read: Read<KubeObject>;
  data: Record<string, unknown>;
}

/** Hashing text is quick, beside building and comparing objects. */
const BYTES_PER_VALUE = 1024;

async function sourceOf(request: Request, { resource, name }: Use): Promise<Source> {
  const { budget } = request.setting;
  budget.spend(REQUEST_COST);
  const read = await request.read(resource, name);
  await budget.yield();
  const content = read.is === "found" ? contentOf(resource, read.value) : {};
  const data = isRecord(content.data) ? content.data : {};
  const all = isRecord(content.binaryData) ? { ...data, ...content.binaryData } : data;
  budget.spend(Object.keys(all).length);
  return { read, data: all };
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

/** A Secret's is keyed and bound to its place, so that nobody can test a guess against it, here or in a namespace of their own. */
function digestOf({ setting, namespace }: Request, use: Use, { data }: Source): string {
  const content = use.key === undefined ? data : Object.hasOwn(data, use.key) ? data[use.key] : null;
  const values = use.key === undefined ? Object.values(data) : [content];
  setting.budget.spend(values.reduce<number>((sum, value) => sum + 1 + String(value).length / BYTES_PER_VALUE, 0));
  const text = canonicalJson(["used", namespace, use.resource, use.name, use.key ?? null, content ?? null]);
  return use.resource === SECRETS ? setting.key.sign(text) : hash("sha256", text);
}

/** Reads what the earlier steps marked as used, and ties the Deployment's pods to its content. */
export const usedContent: Step = async (request) => {
  const identityOf = (use: Use): string => JSON.stringify([use.resource, use.name, use.key, use.optional, use.rolls]);
  const uses = new Map(request.uses.map((use) => [identityOf(use), use]));
  const sources = new Map<string, Promise<Source>>();
  const reads = await Promise.all(
    [...uses.values()].map(async (use) => {
      const source = sources.get(keyOf(use)) ?? sourceOf(request, use);
      sources.set(keyOf(use), source);
      return { use, source: await source };
    }),
  );
  const used = new Map(reads.map(({ use, source }) => [keyOf(use), usedFrom(use, source.read)]));
  request.used = [...used].sort(([a], [b]) => compareText(a, b)).map(([, entry]) => entry);

  const digests = new Set<string>();
  for (const { use, source } of reads) {
    await request.setting.budget.yield();
    const lack = lackOf(request, use, source);
    // Content that cannot be read would change the hash, and roll the pods for nothing.
    const holds = !use.optional || (use.rolls === true && source.read.is === "unknown");
    if (lack && (holds || use.rolls === undefined)) (holds ? request.waits : request.warnings).push(lack);
    if (use.rolls) digests.add(digestOf(request, use, source));
  }

  const workload = request.desired.find(({ ref }) => ref.resource === DEPLOYMENTS);
  const metadata = workloadSpec(workload?.object).template?.metadata;
  if (!metadata || digests.size === 0) return;
  metadata.annotations = { [CONTENT_HASH]: hash("sha256", [...digests].sort().join()).slice(0, 32) };
};
