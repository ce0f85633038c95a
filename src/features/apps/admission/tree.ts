import { refTo, type KubeObject } from "../../../api/object.ts";
import { resourceOf, SECRETS } from "../../../api/resources.ts";
import { overlay } from "../../../api/view.ts";
import { hasObject } from "../../../apply/requests.ts";
import type { Path } from "../../../framework/finding.ts";
import type { Change } from "../../../framework/plan.ts";
import { sizeOf } from "../budget.ts";
import { compare } from "../commit/compare.ts";
import { APPS } from "../resources.ts";
import { render } from "../pipeline.ts";
import { isProfilePath } from "../profiles/profile.ts";
import type { Request, RenderContext } from "../request.ts";
import { specAfterApply } from "./applied-spec.ts";

interface Position {
  /** The App of that name as it is now. */
  stored: KubeObject | undefined;
  /** A field of this App as a field of the one that is being written. */
  place: (path: Path) => Path;
}

/** An App, or one of its descendants, as it would be rendered. */
export type Member = Position & { request: Request; changes: Change[] };

const storedOf = ({ live, action }: Change): KubeObject | undefined => (action === "blocked" ? undefined : live);

/** A child as it will be stored, so far as its own rendering depends on that. Others may have added to its spec. */
function asApplied({ budget }: RenderContext, object: KubeObject, live: KubeObject | undefined): KubeObject {
  if (!live) return object;
  const { uid, generation, managedFields } = live.metadata;
  budget.spend(sizeOf(live.spec) + sizeOf(managedFields));
  const spec = specAfterApply(live, object.spec);
  return { ...object, metadata: { ...object.metadata, uid, generation }, spec, status: live.status };
}

/**
 * An App and its descendants. Pratique's own writes are not admitted, so a child is checked here or never. References
 * among them resolve as they will once all are stored.
 */
export function treeOf(
  context: RenderContext,
  root: KubeObject,
  storedRoot: KubeObject | undefined,
): Promise<Member[]> {
  async function walk(app: KubeObject, unstored: KubeObject[], { stored, place }: Position): Promise<Member[]> {
    const laid = unstored.map((object) => ({ ref: refTo(resourceOf(object), object), object }));
    const request = await render({ ...context, view: overlay(laid, context.view) }, app);
    const changes = await compare(context.view, request);
    const childChanges = changes.filter(hasObject).filter(({ desired }) => desired.ref.resource === APPS);
    const children = await Promise.all(
      childChanges.map(async (change) => {
        await context.budget.yield();
        return { change, child: asApplied(context, change.desired.object, storedOf(change)) };
      }),
    );
    const secrets = changes
      .filter(hasObject)
      .filter(({ desired, action }) => desired.ref.resource === SECRETS && action === "create");
    const family = [
      ...unstored,
      ...secrets.map(({ desired }) => desired.object),
      ...children.map(({ child }) => child),
    ];
    const descendants = children.map(({ change, child }) => {
      const at = change.desired.path ?? [];
      const placeOfChild = (path: Path): Path =>
        isProfilePath(path) ? path : place(path[0] === "spec" ? [...at, ...path.slice(1)] : at.slice(0, -1));
      return walk(child, family, { stored: storedOf(change), place: placeOfChild });
    });
    return [{ request, changes, stored, place }, ...(await Promise.all(descendants)).flat()];
  }
  return walk(root, [root], { stored: storedRoot, place: (path) => path });
}
