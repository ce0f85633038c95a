import { SERVICES, shortName } from "../../../api/resources.ts";
import { isTerminating, type KubeObject } from "../../../api/object.ts";
import { isHeadless } from "../../../api/service-ports.ts";
import type { View } from "../../../api/view.ts";
import type { Desired, Request } from "../request.ts";
import { inventoryOf, keyOf, type Inventory } from "./inventory.ts";
import { digestOf } from "./manifest.ts";
import { obstacle } from "./obstacle.ts";

/** What it takes to turn what exists into one desired object. */
export type Change = { desired: Desired; live?: KubeObject } & (
  | { action: "create" | "update" | "remake" | "none" }
  /** Someone else's object is in the way; it is being deleted; it could not be read. */
  | { action: "blocked" | "wait" | "unknown"; why: string }
);

export const isWrite = ({ action }: Change): boolean =>
  action === "create" || action === "update" || action === "remake";

async function changeFor(view: View, request: Request, inventory: Inventory, desired: Desired): Promise<Change> {
  const { ref, object } = desired;
  const read = await view.get(ref);
  if (read.is === "unknown")
    return { desired, action: "unknown", why: `could not read ${shortName(ref)}: ${read.why}` };
  if (read.is === "missing") return { desired, action: "create" };
  const live = read.value;
  if (isTerminating(live))
    return {
      desired,
      live,
      action: "wait",
      why: `${shortName(ref)} is still being deleted; if it stays, look at its finalizers`,
    };
  const inTheWay = await obstacle(view, request, desired, live, inventory);
  if (inTheWay) return { desired, live, ...inTheWay };
  if (ref.resource === SERVICES && isHeadless(live) !== isHeadless(object)) return { desired, live, action: "remake" };
  const { uid, digest } = inventory.get(keyOf(ref)) ?? {};
  await request.setting.budget.yield();
  const isSame = uid === live.metadata.uid && digest === digestOf(request.app, desired, live);
  return { desired, live, action: isSame ? "none" : "update" };
}

export function compare(view: View, request: Request): Promise<Change[]> {
  const inventory = inventoryOf(request.app);
  return Promise.all(request.desired.map((desired) => changeFor(view, request, inventory, desired)));
}
