import { PREFIX } from "../api/annotation.ts";
import type { KubeObject } from "../api/object.ts";
import { secretTemplateOf } from "../api/secret-template.ts";
import { review } from "../apply/review.ts";
import { outgrowsAnnotations } from "../framework/annotation-size.ts";
import { problemsOf } from "../framework/check.ts";
import { FeatureFault } from "../framework/fault.ts";
import type { Input } from "../framework/feature.ts";
import { asError, error, type Finding } from "../framework/finding.ts";
import { mutateOnWrite } from "../framework/mutate.ts";
import type { Suite } from "../framework/suite.ts";
import { typosInKeys, typosInType } from "./typos.ts";

/** The API server would have refused a field of the wrong type before any feature saw it. In a file nothing has. */
function faulted(fault: unknown): Finding[] {
  if (!(fault instanceof FeatureFault)) throw fault;
  return [error("invalid-value", ["kind"], `${fault.message}; look for a field of the wrong type`)];
}

/** What `/mutate` would make of an object in a file, if it can make anything of it, and why it would refuse it. */
export async function complete(suite: Suite, input: Input): Promise<{ mutated?: KubeObject; refusals: Finding[] }> {
  const mistyped = typosInType(input);
  if (mistyped.length > 0) return { refusals: mistyped };
  try {
    const mutated = await mutateOnWrite(suite, input);
    const tooLarge = outgrowsAnnotations(input.object, mutated);
    return { mutated, refusals: tooLarge ? [asError(tooLarge)] : [] };
  } catch (fault) {
    return { refusals: faulted(fault) };
  }
}

/** What `/validate` would find in it, and the typos that keep it from getting there. */
export async function judge(suite: Suite, input: Input): Promise<Finding[]> {
  // Its metadata is meant for the Secret, and is judged there.
  if (secretTemplateOf(input.object)?.metadataAt[0] === "metadata") return [];
  return [...(await review(suite, input).catch(faulted)), ...typosInKeys(suite, input.object)];
}

/** What can be told of a part of an object: whether each of Pratique's annotations exists, and takes its value. */
export function judgePatch(suite: Suite, input: Input): Finding[] {
  const own = Object.entries(input.object.metadata.annotations ?? {}).filter(([key]) => key.startsWith(PREFIX));
  const problems = own.flatMap(([key, text]) => {
    // A patch with a target is applied whatever its own kind, so any kind that takes the annotation will do.
    const resources = [...(suite.annotations.get(key)?.resources.keys() ?? [])];
    const each = (resources.length > 0 ? resources : [input.ref.resource]).map((resource) =>
      problemsOf(suite, { ...input, ref: { ...input.ref, resource } }, key, text, true),
    );
    return each.find((list) => list.length === 0) ?? each[0] ?? [];
  });
  return [...problems, ...typosInKeys(suite, input.object)];
}
