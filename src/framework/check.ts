import { isReplica, pathOf, PREFIX } from "../api/annotation.ts";
import { didYouMean } from "../api/nearest.ts";
import { either, quote } from "../api/text.ts";
import { FeatureFault } from "./fault.ts";
import type { Input } from "./feature.ts";
import { asWarning, error, lineOf, MAX_SHOWN, only, type Finding } from "./finding.ts";
import type { Suite } from "./suite.ts";

function problemsOf(suite: Suite, { ref, object }: Input, key: string, text: string, suggests: boolean): Finding[] {
  const [declared, path] = [suite.annotations.get(key), pathOf({ key })];
  if (declared?.resources.has(ref.resource))
    return (declared.annotation.parse(text).problems ?? []).map((problem) => error("invalid-value", path, problem));
  // A hub may be newer than this installation, or have other features switched on.
  if (isReplica(object)) return [];
  if (!declared) {
    const known = suggests ? [...suite.annotations.values()].map(({ annotation }) => annotation) : [];
    const keys = known.filter(({ role }) => role === "instruction").map((annotation) => annotation.key);
    return [error("unknown-annotation", path, `unknown${didYouMean(key.toLowerCase(), keys)}`)];
  }
  if (declared.resources.size === 0)
    return [error("feature-off", path, `needs the feature ${quote(declared.feature)}, which --features leaves out`)];
  return [
    error("wrong-kind", path, `does nothing on ${ref.resource}; it belongs on ${either([...declared.resources])}`),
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

/** Judges an update on what it changes: an error that the stored object has too is only a warning. */
export async function check(suite: Suite, input: Input): Promise<Finding[]> {
  const findings = await findingsIn(suite, input);
  const { old } = input;
  if (!old || !findings.some((finding) => finding.is === "error")) return findings;
  const before = await findingsIn(suite, { ...input, object: old });
  const stored = new Set(only("error", before).map(lineOf));
  return findings.map((finding) =>
    finding.is === "error" && stored.has(lineOf(finding)) ? asWarning(finding) : finding,
  );
}
