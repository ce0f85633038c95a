import { withAsOn, has, isAnnotated, PREFIX } from "../rules/annotation.ts";
import { sameContent } from "../rules/content.ts";
import { sameJson } from "../rules/json.ts";
import { isOwnKind } from "../rules/kinds.ts";
import { FIELD_MANAGER, withAnnotations, type ManagedFields, type Resource } from "../rules/resource.ts";
import { fold, MESSAGE, STATE, type Condition } from "../rules/state.ts";
import { FeatureFault } from "./fault.ts";
import type { Input } from "./feature.ts";
import type { Suite } from "./suite.ts";

/** The object as the features want it stored. Each sees what those before it made. */
export async function mutate(suite: Suite, input: Input): Promise<Resource> {
  let { object } = input;
  for (const feature of suite.admitting(input.ref.kind)) {
    if (input.nextSlice) await input.nextSlice();
    try {
      if (feature.mutate) object = await feature.mutate({ ...input, object });
    } catch (cause) {
      throw new FeatureFault(feature, cause);
    }
  }
  return object;
}

function sameInstructions(suite: Suite, a: Resource, b: Resource): boolean {
  const [before = {}, after = {}] = [a.metadata.annotations, b.metadata.annotations];
  return Object.keys({ ...before, ...after }).every(
    (key) =>
      before[key] === after[key] || !key.startsWith(PREFIX) || suite.annotations.get(key)?.annotation.role === "record",
  );
}

/** Attaches the state of a new or changed object, and otherwise keeps the one that is stored. */
async function withState(suite: Suite, input: Input): Promise<Resource> {
  const { ref, object, old } = input;
  if (isOwnKind(ref.kind)) return object;
  if (input.nextSlice) await input.nextSlice();
  if (old && has(STATE, old) && sameInstructions(suite, old, object) && sameContent(ref.kind, old, object)) {
    return withAsOn(object, old, [STATE, MESSAGE]);
  }
  const conditions: Condition[] = [];
  for (const feature of suite.admitting(ref.kind)) {
    try {
      if (feature.forecast) conditions.push(...(await feature.forecast(input)));
    } catch (cause) {
      throw new FeatureFault(feature, cause);
    }
  }
  if (input.nextSlice) await input.nextSlice();
  const folded = fold(conditions);
  if (!folded) return withAsOn(object, undefined, [STATE, MESSAGE]);
  return withAnnotations(object, { [STATE.key]: folded.state, [MESSAGE.key]: folded.message });
}

const isControllers = ({ manager, operation }: ManagedFields): boolean =>
  manager === FIELD_MANAGER && operation === "Update";

/**
 * A replace that drops the annotations which the controller wrote also drops its claim to them. Restoring them alone
 * would leave that as a change, so the claim comes back too. On opting out, it goes.
 */
function withManagedFields(sent: Resource, object: Resource, old: Resource | undefined): Resource {
  const stored = old?.metadata.managedFields;
  if (object === sent || !stored?.some(isControllers)) return object;
  const others = (object.metadata.managedFields ?? []).filter((entry) => !isControllers(entry));
  const set = (managedFields: ManagedFields[]): Resource => ({
    ...object,
    metadata: { ...object.metadata, managedFields },
  });
  if (!isAnnotated(object)) return set(others);
  const isUnchanged =
    sameJson(object.metadata.annotations, old?.metadata.annotations) &&
    sameJson(
      others,
      stored.filter((entry) => !isControllers(entry)),
    );
  return isUnchanged ? set(stored) : object;
}

/** All that admission does to an object. The same object if there is nothing to do. */
export async function mutateOnWrite(suite: Suite, input: Input): Promise<Resource> {
  if (!suite.subjects.includes(input.ref.kind)) return mutate(suite, input);
  const object = await withState(suite, { ...input, object: await mutate(suite, input) });
  return withManagedFields(input.object, object, input.old);
}
