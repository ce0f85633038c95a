import { SERVICE_ACCOUNTS, shortName } from "../../../api/resources.ts";
import { isTerminating, type Ref } from "../../../api/object.ts";
import type { Owned } from "../crd.ts";
import { CLAIMS } from "../resources.ts";
import { isControlledBy } from "../ownership.ts";
import type { Request } from "../request.ts";
import { isAccountInUse } from "./account-use.ts";
import type { Change } from "./compare.ts";
import { keyOf, type Inventory } from "./inventory.ts";

/** What becomes of an entry of the inventory that is no longer desired. */
export type Leftover = { entry: Owned } & (
  | { is: "prunable"; ref: Ref; uid: string | undefined; resourceVersion: string | undefined }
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
  const { uid, resourceVersion } = read.value.metadata;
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
  return { entry, is: "prunable", ref: { resource: kind, namespace: request.namespace, name }, uid, resourceVersion };
}

export function leftoversOf(request: Request, changes: Change[], inventory: Inventory): Promise<Leftover[]> {
  const desired = new Set(request.desired.map(({ ref }) => keyOf(ref)));
  const entries = [...inventory.values()].filter((entry) => !desired.has(keyOf(entry)));
  return Promise.all(entries.map((entry) => fateOf(request, changes, entry)));
}
