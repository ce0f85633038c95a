import { isAnnotated, PREFIX } from "../../api/annotation.ts";
import type { KubeObject } from "../../api/object.ts";
import { isOwnResource } from "../../api/resources.ts";
import { keepsOutOf } from "../../api/settings.ts";
import { review } from "../../apply/review.ts";
import { problemsOf } from "../../framework/check.ts";
import { enforced } from "../../framework/enforcement.ts";
import { FeatureFault } from "../../framework/fault.ts";
import type { Input } from "../../framework/feature.ts";
import { error, warning, type Finding } from "../../framework/finding.ts";
import { judgeMutation, mutateOnWrite } from "../../framework/mutate.ts";
import type { Suite } from "../../framework/suite.ts";
import { secretTemplateOf } from "../secret-makers.ts";
import { typosInKeys, typosInType } from "./typos.ts";

/** The API server would have refused a field of the wrong type before any feature saw it. In a file nothing has. */
function faulted(fault: unknown): Finding[] {
  if (!(fault instanceof FeatureFault)) throw fault;
  return [error("invalid-value", ["kind"], `${fault.message}; look for a field of the wrong type`)];
}

/** What `/mutate` would make of an object in a file, if it can make anything of it, and why it would refuse it. */
export async function mutateObject(suite: Suite, input: Input): Promise<{ mutated?: KubeObject; refusals: Finding[] }> {
  const mistyped = typosInType(input);
  if (mistyped.length > 0) return { refusals: mistyped };
  if (suite.excludes(input.ref)) return { mutated: input.object, refusals: [] };
  try {
    const { object, findings } = judgeMutation(suite, input, await mutateOnWrite(suite, input));
    return { mutated: object, refusals: findings };
  } catch (fault) {
    return { refusals: faulted(fault) };
  }
}

const ignored = ({ ref, object }: Input): Finding[] =>
  isAnnotated(object) || isOwnResource(ref.resource)
    ? [warning("no-effect", ["metadata", "namespace"], `${keepsOutOf(ref.namespace)}, so nothing is checked or done`)]
    : [];

/** What `/validate` would find in it, and the typos that keep it from getting there. */
export async function validateObject(suite: Suite, input: Input): Promise<Finding[]> {
  // Its metadata is meant for the Secret, and is judged there.
  if (secretTemplateOf(input.object)?.metadataAt[0] === "metadata") return [];
  if (suite.excludes(input.ref)) return ignored(input);
  const findings = await review(suite, input).then((found) => enforced(suite, found), faulted);
  return [...findings, ...typosInKeys(suite, input.object)];
}

/** What can be told of a part of an object: whether each of Pratique's annotations exists, and takes its value. */
export function validatePatch(suite: Suite, input: Input): Finding[] {
  if (suite.excludes(input.ref)) return ignored(input);
  const own = Object.entries(input.object.metadata.annotations ?? {}).filter(([key]) => key.startsWith(PREFIX));
  const problems = own.flatMap(([key, text]) => {
    // A patch with a target is applied whatever its own kind, so any kind that takes the annotation will do.
    const resources = [...(suite.annotations.get(key)?.resources.keys() ?? [])];
    const each = (resources.length > 0 ? resources : [input.ref.resource]).map((resource) =>
      problemsOf(suite, { ...input, ref: { ...input.ref, resource } }, key, text, true),
    );
    return each.find((list) => list.length === 0) ?? each[0] ?? [];
  });
  return [...enforced(suite, problems), ...typosInKeys(suite, input.object)];
}
