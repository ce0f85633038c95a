import { SERVICE_ACCOUNTS, shortName } from "../../../api/resources.ts";
import { isTerminating } from "../../../api/object.ts";
import { diff } from "../../../apply/diff.ts";
import type { Change } from "../../../framework/plan.ts";
import type { Owned } from "../crd.ts";
import { CLAIMS, policyFor } from "../resources.ts";
import { isControlledBy } from "../ownership.ts";
import type { Request } from "../request.ts";
import { isAccountInUse } from "./account-use.ts";
import { keyOf, type Inventory } from "./inventory.ts";

/** What becomes of an entry of the inventory that is no longer desired. */
export type Leftover = { entry: Owned } & (
  | { is: "prunable"; change: Change }
  /** It is a ServiceAccount whose deletion would void the tokens of pods. */
  | { is: "in use"; uid: string | undefined }
  | { is: "gone" }
  /** It is a claim, or the name is now someone else's. */
  | { is: "released" }
  | { is: "unknown"; why: string }
);

async function fateOf(request: Request, changes: Change[], entry: Owned): Promise<Leftover> {
  const { kind, name } = entry;
  if (kind === CLAIMS) return { entry, is: "released" };
  if (entry.state === "deleted") return { entry, is: "gone" };
  const read = await request.read(kind, name);
  if (read.is === "unknown")
    return { entry, is: "unknown", why: `could not read ${shortName({ resource: kind, name })}: ${read.why}` };
  if (read.is === "missing" || isTerminating(read.value)) return { entry, is: "gone" };
  const { uid } = read.value.metadata;
  // An entry has no UID if the controller stopped just after creating the object. The owner's UID proves it then.
  const isOurs = isControlledBy(request.app, read.value) && (entry.uid ?? uid) === uid;
  if (!isOurs) return { entry, is: "released" };
  const use = kind === SERVICE_ACCOUNTS ? await isAccountInUse(request, changes, name) : undefined;
  if (use?.is === "unknown")
    return {
      entry,
      is: "unknown",
      why: `could not look for pods that run as ${shortName({ resource: kind, name })}: ${use.why}`,
    };
  if (use?.value) return { entry, is: "in use", uid };
  const ref = { resource: kind, namespace: request.namespace, name };
  return { entry, is: "prunable", change: diff({ ref, object: undefined, live: read }, read, policyFor(kind)) };
}

export function leftoversOf(request: Request, changes: Change[], inventory: Inventory): Promise<Leftover[]> {
  const desired = new Set(request.desired.map(({ ref }) => keyOf(ref)));
  const entries = [...inventory.values()].filter((entry) => !desired.has(keyOf(entry)));
  return Promise.all(entries.map((entry) => fateOf(request, changes, entry)));
}
