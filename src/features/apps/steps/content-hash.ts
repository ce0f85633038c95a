import { hash } from "node:crypto";
import type { KubeObject } from "../../../api/object.ts";
import { DEPLOYMENTS, shortName } from "../../../api/resources.ts";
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

type Reads = { use: Use; source: Source }[];

async function contentHashOf({ setting: { key, budget }, namespace }: Request, reads: Reads): Promise<string> {
  const digests = new Set<string>();
  for (const {
    use,
    source: { data },
  } of reads) {
    await budget.yield();
    const values = use.key === undefined ? Object.values(data) : [Object.hasOwn(data, use.key) ? data[use.key] : null];
    budget.spend(values.reduce<number>((sum, value) => sum + 1 + String(value).length / BYTES_PER_VALUE, 0));
    digests.add(digestOf({ key, namespace }, use, data));
  }
  return hash("sha256", [...digests].sort().join()).slice(0, 32);
}

const hashOn = (deployment: KubeObject | undefined): string | undefined =>
  workloadSpec(deployment).template?.metadata?.annotations?.[APP_CONTENT_HASH];

/** Gives the Deployment's pod template the hash of the content that its pods use, and notes what has changed. */
export async function tieToContent(request: Request, reads: Reads): Promise<void> {
  const { setting, namespace } = request;
  const deployment = request.desired.find(({ ref }) => ref.resource === DEPLOYMENTS)?.object;
  const template = workloadSpec(deployment).template?.metadata;
  if (!deployment || !template || reads.length === 0) return;
  const content = await contentHashOf(request, reads);
  template.annotations = { [APP_CONTENT_HASH]: content };

  const objects = new Map(
    reads.map(({ use, source: { read } }) => [shortName(use), read.is === "found" ? read.value : undefined]),
  );
  if (objects.size > MAX_RECORDED) return;
  const present: UsedContent = new Map();
  for (const [title, used] of usedIn(reads.map(({ use }) => use))) {
    await setting.budget.yield();
    present.set(title, entryFor({ key: setting.key, namespace }, used, objects.get(title)));
  }
  const read = await request.read(DEPLOYMENTS);
  const live = read.is === "found" ? read.value : undefined;
  const recorded = usedContentOf(live);
  const isStaged = [...present.values()].some(({ revision }) => revision !== undefined);
  // A Deployment that has no record gets it with its next restart, so that an upgrade of Pratique writes to none.
  const restarts = hashOn(live) !== undefined && hashOn(live) !== content;
  if (!live || restarts || recorded.size > 0 || isStaged)
    deployment.metadata.annotations = {
      ...deployment.metadata.annotations,
      [APP_USED_CONTENT]: textOfUsedContent(present),
    };
  if (!restarts) return;
  const suspects = [...present].flatMap(([title, entry]) =>
    recorded.size === 0 || hasChanged(recorded.get(title), entry) ? title : [],
  );
  const changed = recorded.size === 0 ? [either(suspects)] : suspects;
  if (suspects[0] !== undefined) request.restart = { changed, content, cause: causeOf(objects.get(suspects[0])) };
}
