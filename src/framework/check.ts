import { pathOf, PREFIX } from "../api/annotation.ts";
import { nearestOf } from "../api/nearest.ts";
import { IGNORE, LEVEL_LABEL } from "../api/preflight.ts";
import { either, quote } from "../api/text.ts";
import { FeatureFault } from "./fault.ts";
import type { Input } from "./feature.ts";
import { error, MAX_SHOWN, type Finding } from "./finding.ts";
import type { Suite } from "./suite.ts";

function hintFor(suite: Suite, key: string): string {
  if (key === LEVEL_LABEL) return "; it is a label of a Namespace, so put it under labels";
  const instructions = [...suite.annotations.values()].flatMap(({ annotation }) =>
    annotation.role === "instruction" ? annotation.key : [],
  );
  // The prefix would make any two keys look alike.
  const nameIn = (one: string): string => one.slice(one.indexOf("/") + 1);
  const keys = new Map([...instructions, IGNORE].map((one) => [nameIn(one), one]));
  const near = keys.get(nearestOf(nameIn(key), [...keys.keys()]) ?? "");
  return near === undefined ? "" : `; did you mean ${quote(near)}?`;
}

/** What is wrong with one of Pratique's annotations, whatever else the object has. */
export function problemsOf(
  suite: Suite,
  { ref, object }: Input,
  key: string,
  text: string,
  suggests: boolean,
): Finding[] {
  const [declared, path] = [suite.annotations.get(key), pathOf({ key })];
  const annotation = declared?.resources.get(ref.resource);
  if (annotation)
    return (annotation.parse(text).problems ?? []).map((problem) => error("invalid-value", path, problem));
  // The installation that wrote it may be newer than this one, or have other features switched on.
  if (suite.isManaged(object)) return [];
  if (!declared)
    return [error("unknown-annotation", path, `unknown${suggests ? hintFor(suite, key.toLowerCase()) : ""}`)];
  if (declared.resources.size === 0)
    return [error("feature-off", path, `needs the feature ${quote(declared.feature)}, which --features leaves out`)];
  return [
    error(
      "wrong-kind",
      path,
      `does nothing on ${ref.resource}; it belongs on ${either([...declared.resources.keys()])}`,
    ),
  ];
}

/** Everything that the features find in an object, whether or not this write brought it. */
export async function findingsIn(suite: Suite, input: Input): Promise<Finding[]> {
  let findings: Finding[] = [];
  const { annotations = {} } = input.object.metadata;
  if (input.nextSlice) await input.nextSlice();
  for (const key in annotations) {
    if (!key.startsWith(PREFIX)) continue;
    const text = annotations[key] ?? "";
    const suggests = findings.length < MAX_SHOWN;
    for (const problem of problemsOf(suite, input, key, text, suggests)) findings.push(problem);
  }
  for (const feature of suite.admitting(input.ref.resource)) {
    if (input.nextSlice) await input.nextSlice();
    try {
      findings = findings.concat((await feature.check?.(input)) ?? []);
    } catch (cause) {
      throw new FeatureFault(feature, cause);
    }
  }
  return findings;
}
