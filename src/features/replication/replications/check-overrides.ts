import { DATA_RESOURCES } from "../../../api/data.ts";
import { LOCAL, withMetadata, type KubeObject } from "../../../api/object.ts";
import { shortName } from "../../../api/resources.ts";
import type { Settings } from "../../../api/settings.ts";
import type { Input } from "../../../framework/feature.ts";
import { asWarning, fieldOf, warning, type Finding, type Problem } from "../../../framework/finding.ts";
import { knownTargets } from "../check-targets.ts";
import { evaluate, expressionsIn, type Expression } from "../shape/expressions.ts";
import { coversCluster, overridden, patched } from "../shape/overrides.ts";
import type { Spec } from "../spec.ts";
import { AXES, includesCluster } from "../targeting.ts";
import { firstFew, messageOf, quote } from "../../../api/text.ts";

/** Each is a request to the API server while the writer waits. */
const MAX_DRY_RUNS = 8;
/** Each is compared with every glob of the targets. */
const MAX_NAMES = 10;

/** It passes for a label's value, a name and base64 alike. */
const STAND_IN = "xxxx";

/** Each override with a stand-in for every expression: by itself or, since it may build on them, after all before it. */
async function triedAlone(
  { nextSlice }: Input,
  spec: Spec,
  base: KubeObject,
): Promise<(Problem | KubeObject | undefined)[]> {
  const results = [];
  let built = base;
  for (const [i, { patch }] of spec.overrides.entries()) {
    const patching = { which: [i], valueOf: () => STAND_IN, nextSlice };
    const [alone, after] = [await patched(spec, base, patching), await patched(spec, built, patching)];
    if (!after.problem) built = after.object;
    // What a test finds depends on the target.
    const isUncertain = patch.some(({ op, value }) => op === "test" && expressionsIn(value).length > 0);
    results.push(
      alone.problem ? (after.problem ? (isUncertain ? undefined : alone.problem) : after.object) : alone.object,
    );
  }
  return results;
}

/** What goes wrong for the targets that can be known: named namespaces of this cluster, and the labels of each cluster. */
async function triedOnTargets(settings: Settings, input: Input, spec: Spec, base: KubeObject): Promise<Problem[]> {
  const { namespaces, sites = [{ name: LOCAL, labels: {} }] } = await knownTargets(settings, input, spec);
  const problems: Problem[] = [];
  const here = { site: LOCAL, cluster: { name: settings.clusterName, labels: {} } };
  for (const [name, read] of namespaces) {
    if (read.is !== "found") continue;
    const namespace = { name, labels: read.value.metadata.labels ?? {} };
    const { problem } = await overridden(spec, base, { ...here, namespace }, input.nextSlice);
    if (problem) problems.push(problem);
  }
  for (const { name, labels } of sites.filter((site) => includesCluster(spec.asked, site.name, site.labels))) {
    await input.nextSlice?.();
    const variables = { site: name, cluster: { name, labels }, namespace: { name: "", labels: {} } };
    for (const [i, override] of spec.overrides.entries()) {
      if (!coversCluster(override, variables)) continue;
      for (const [j, { value }] of override.patch.entries()) {
        try {
          for (const one of expressionsIn(value).filter(({ of }: Expression) => of === "cluster"))
            evaluate(variables, one);
        } catch (error) {
          problems.push({
            code: "bad-expression",
            path: ["spec", "overrides", i, "patch", j],
            message: messageOf(error),
          });
        }
      }
    }
  }
  return problems;
}

/** The API server drops a field that it does not know, so only a strict dry run finds a typo in a patch. */
function strictDryRunOf({ owner, replica }: Spec, sample: KubeObject, i: number): Finding {
  const ref = { ...replica, namespace: owner.namespace };
  const object = withMetadata(sample, { name: ref.name, namespace: ref.namespace });
  const write = { do: "create", ref, object, strict: true, dryRun: true } as const;
  // It is tried in the Replication's own namespace, whose quota and policies are not the targets'.
  return {
    is: "dry-run",
    path: ["spec", "overrides", i],
    message: `${shortName(ref)}, if applied by hand,`,
    object,
    write,
    warns: true,
  };
}

/** Names in overrides that the Replication can never have for a target. */
function untargetedNames({ overrides, asked, isRequest }: Spec): Finding[] {
  return overrides.slice(0, MAX_NAMES).flatMap((override, i) =>
    AXES.flatMap(({ axis, includes }) => {
      const names = [...(override[axis]?.names ?? [])]
        .slice(0, MAX_NAMES)
        .filter((name) => !isRequest && !asked[axis].selector && !includes(asked, name));
      const message = `${firstFew(names.map(quote), 5)} is not among spec.to.${axis}`;
      return names.length > 0 ? warning("no-effect", ["spec", "overrides", i, axis], message) : [];
    }),
  );
}

/** What can be told at apply of how the overrides will go. All are warnings, since the source and labels may change. */
export async function checkOverrides(
  settings: Settings,
  input: Input,
  spec: Spec,
  base: KubeObject,
): Promise<Finding[]> {
  if (spec.overrides.length === 0) return [];
  const results = await triedAlone(input, spec, base);
  const faults = results.flatMap((one) => (one && !("metadata" in one) ? one : []));
  const all = [...faults, ...(await triedOnTargets(settings, input, spec, base))];
  const firsts = new Map(all.toReversed().map((problem) => [fieldOf(problem.path), problem]));
  const samples = DATA_RESOURCES.includes(spec.replica.resource) ? [] : results;
  const dryRuns = samples.flatMap((one, i) => (one && "metadata" in one ? strictDryRunOf(spec, one, i) : []));
  return [
    ...[...firsts.values()].reverse().map(asWarning),
    ...untargetedNames(spec),
    ...dryRuns.slice(0, MAX_DRY_RUNS),
  ];
}
