import { hash } from "node:crypto";
import type { SigningKey } from "../../../api/installation-key.ts";
import { isRecord, valueAt, withValueAt } from "../../../api/json.ts";
import { withAnnotations, type KubeObject } from "../../../api/object.ts";
import { valueIfFound } from "../../../api/read.ts";
import { SECRETS, shortName } from "../../../api/resources.ts";
import { either } from "../../../api/text.ts";
import { workloadSpec } from "../../../api/types.ts";
import {
  APP_CONTENT_HASH,
  APP_USED_CONTENT,
  causeOf,
  digestOf,
  entryFor,
  hasChanged,
} from "../../../api/used-content.ts";
import { textOfUsedContent, usedContentOf, usedIn, type UsedContent } from "../../../api/used-content.ts";
import type { Request, Use } from "../request.ts";
import type { Source } from "./used-content.ts";

/** Hashing text is quick, beside building and comparing objects. */
const BYTES_PER_VALUE = 1024;

/** With more objects than this, a record might not fit in an annotation. */
const MAX_RECORDED = 500;

export type Reads = { use: Use; source: Source }[];

async function contentHashOf({ context, namespace }: Request, reads: Reads, key: SigningKey): Promise<string> {
  const { budget } = context;
  const digests = new Set<string>();
  for (const {
    use,
    source: { data },
  } of reads) {
    await budget.yield();
    const values = use.key === undefined ? Object.values(data) : [Object.hasOwn(data, use.key) ? data[use.key] : null];
    // A rotation must not put an App over its budget.
    if (key.id === context.key.id)
      budget.spend(values.reduce<number>((sum, value) => sum + 1 + String(value).length / BYTES_PER_VALUE, 0));
    digests.add(digestOf({ key, namespace }, use, data));
  }
  return hash("sha256", [...digests].sort().join()).slice(0, 32);
}

type Hasher = NonNullable<Request["content"]>;

/** `contentHashOf`, worked out once for each key that makes a difference to it. */
function hasherOf(request: Request, reads: Reads): Hasher {
  const isKeyed = reads.some(({ use }) => use.resource === SECRETS);
  const hashes = new Map<string, Promise<string>>();
  return (given) => {
    const key = isKeyed ? given : request.context.key;
    const hashed = hashes.get(key.id) ?? contentHashOf(request, reads, key);
    hashes.set(key.id, hashed);
    return hashed;
  };
}

/** Whether a stored hash is of this content, under any of the installation's keys. */
async function isHashOf({ context }: Request, stored: string, hasher: Hasher): Promise<boolean> {
  for (const key of context.key.all) if (stored === (await hasher(key))) return true;
  return false;
}

const hashOn = (workload: KubeObject | undefined): string | undefined =>
  workloadSpec(workload).template?.metadata?.annotations?.[APP_CONTENT_HASH];

interface Content {
  reads: Reads;
  /** Those of the workload as it is before patches, if there are any. */
  unpatched: Reads | undefined;
  /** The short names of the objects that are missing, or lack a key that is needed. */
  lacking: Set<string>;
}

/**
 * Gives the workload's pod template the hash of the content that its pods use, and notes what has changed. Pods that
 * run with no hash, or with one that leaves out what patches bring, keep that until the record shows a change. So
 * taking a workload over restarts nothing, and nor does the arrival of what its first pods were waiting for.
 */
export async function tieToContent(request: Request, { reads, unpatched, lacking }: Content): Promise<void> {
  const { context, namespace, workload } = request;
  if (!workload || reads.length + (unpatched?.length ?? 0) === 0) return;
  const hasher = (request.content = hasherOf(request, reads));
  const read = await request.read(workload.ref.resource);
  const live = valueIfFound(read);
  const [stored, recorded] = [hashOn(live), usedContentOf(live)];
  const content =
    stored !== undefined && (await isHashOf(request, stored, hasher)) ? stored : await hasher(context.key);

  const objects = new Map(reads.map(({ use, source: { read } }) => [shortName(use), valueIfFound(read)]));
  const present: UsedContent = new Map();
  const [place, changed] = [{ key: context.key, namespace }, new Array<string>()];
  for (const [title, used] of objects.size > MAX_RECORDED ? [] : usedIn(reads.map(({ use }) => use))) {
    await context.budget.yield();
    // While pods could not start, no restart happens, so the record must go on showing that one is due.
    const kept = lacking.size > 0 ? recorded.get(title) : undefined;
    const entry = kept ?? (lacking.has(title) ? undefined : entryFor(place, used, objects.get(title)));
    if (entry) present.set(title, entry);
    if (entry && !kept && hasChanged(place, used, objects.get(title), recorded.get(title))) changed.push(title);
  }
  const isRecordEnough =
    stored === undefined
      ? present.size > 0
      : unpatched !== undefined && (await isHashOf(request, stored, hasherOf(request, unpatched)));
  const keeps = lacking.size > 0 || (live && isRecordEnough && changed.length === 0);
  const hashed = keeps ? stored : content;
  if (isRecord(valueAt(workload.object.spec, "template", "metadata")))
    workload.object = withValueAt(
      workload.object,
      ["spec", "template", "metadata", "annotations", APP_CONTENT_HASH],
      hashed,
    );

  const isStaged = [...present.values()].some(({ revision }) => revision !== undefined);
  const restarts = hashed !== stored && (stored !== undefined || changed.length > 0);
  // A workload whose hash says it all gets a record with its next restart, so that an upgrade of Pratique writes to none.
  if (present.size > 0 && (!live || restarts || recorded.size > 0 || isStaged || hashed !== content))
    workload.object = withAnnotations(workload.object, { [APP_USED_CONTENT]: textOfUsedContent(present) });
  const suspects = recorded.size === 0 ? [...present.keys()] : changed;
  if (restarts && suspects[0] !== undefined)
    request.restart = {
      changed: recorded.size === 0 ? [either(suspects)] : suspects,
      content,
      cause: causeOf(objects.get(suspects[0])),
    };
}
