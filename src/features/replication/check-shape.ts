import { distance } from "fastest-levenshtein";
import { nearestOf } from "../../api/nearest.ts";
import type { KubeObject } from "../../api/object.ts";
import { shortName } from "../../api/resources.ts";
import type { Settings } from "../../api/settings.ts";
import { firstFew, quote } from "../../api/text.ts";
import { warning, type Finding, type Problem } from "../../framework/finding.ts";
import { DEFAULT_ON_DELETE, delayOf } from "./annotations.ts";
import { entriesOf } from "./shape/data.ts";
import { missedLabels } from "./shape/metadata.ts";
import { metadataRulesOf, shapeOf, type Shape } from "./shape/shape.ts";
import { anchorIn, type Spec } from "./spec.ts";

/** A spec with the source as it is read for it. */
export interface Sourced {
  spec: Spec;
  source: KubeObject;
}

/** What becomes of orphans under a policy, to end a sentence about them. */
export function fateUnder(policy = DEFAULT_ON_DELETE): string {
  const delay = delayOf(policy);
  return delay === Infinity ? "kept" : delay === 0 ? "deleted at once" : `deleted after ${policy.trim()}`;
}

/** The warning for a change of the replicas' name or kind. */
export function renaming(spec: Spec, before: Spec | undefined): Finding[] {
  const policy = spec.onDelete ?? before?.onDelete;
  if (!before || shortName(before.replica) === shortName(spec.replica) || fateUnder(policy) === "kept") return [];
  const message = `the replicas called ${shortName(before.replica)} are orphaned, and ${fateUnder(policy)}`;
  return [warning("deletes", anchorIn(spec.form, "as"), message)];
}

function withdrawals(settings: Settings, { spec, source }: Sourced, shape: Shape, before: Spec | undefined): Finding[] {
  if (!before || shape.withheld.size === 0) return [];
  const { withheld } = shapeOf(settings, before, source, true);
  const keys = [...shape.withheld].filter((key) => !withheld.has(key)).map(quote);
  const when = spec.rollout ? "stage by stage; until the rollout is complete, new targets get that too" : "at once";
  return keys.length > 0
    ? [warning("deletes", anchorIn(spec.form, "keys"), `takes ${firstFew(keys, 5)} out of every replica ${when}`)]
    : [];
}

/** An exception may be for a key that is yet to come, so only one that looks like a typo is remarked on. */
function mistypedExceptions({ spec, source }: Sourced): Finding[] {
  if (!spec.keys?.exceptions.names.size || spec.isRequest) return [];
  const { exceptions } = spec.keys;
  const all = entriesOf(spec.source.resource, source);
  const others = [...all.keys()].filter((key) => !exceptions.names.has(key));
  return [...exceptions.names]
    .filter((key) => !all.has(key))
    .slice(0, 3)
    .flatMap((key) => {
      const meant = nearestOf(key, others);
      // `tls.crt` is near `tls.key`, and no typo of it.
      if (meant === undefined || distance(key.toLowerCase(), meant.toLowerCase()) > key.length / 4) return [];
      const message = `${quote(`!${key}`)} excepts nothing; did you mean ${quote(`!${meant}`)}?`;
      return warning("no-effect", anchorIn(spec.form, "keys"), message);
    });
}

const missedBy = (settings: Settings, { spec, source }: Sourced): string[] =>
  missedLabels(Object.keys(source.metadata.labels ?? {}), metadataRulesOf(settings, spec, source));

/** What to say of labels that stay behind, and that something at a target may look for. */
export function leftBehind(settings: Settings, now: Sourced, before?: Sourced): string | undefined {
  const known = new Set(before && missedBy(settings, before));
  const labels = missedBy(settings, now).filter((key) => !known.has(key));
  if (labels.length === 0) return undefined;
  const what = `replicas do not get the label${labels.length > 1 ? "s" : ""} ${firstFew(labels.map(quote), 3)}`;
  return `${what}, since a tool could take them for its own; name one in ${now.spec.form.nameOf("metadata")} to copy it, or write "!KEY" there to say that you know`;
}

/** What keeps the source from being shaped, and what the writer may not expect of its shape. Only for someone who may read it. */
export function checkShape(
  settings: Settings,
  now: Sourced,
  before: Sourced | undefined,
): { shape: Shape; problems: Problem[]; warnings: Finding[] } {
  const shape = shapeOf(settings, now.spec, now.source, true);
  const problems = shape.problems.map(({ hint = "", ...problem }) => ({ ...problem, message: problem.message + hint }));
  const missed = leftBehind(settings, now, before);
  const anchor = now.spec.form.noun === "source" ? ["metadata", "labels"] : ["spec", "source"];
  const warnings = [
    ...withdrawals(settings, now, shape, before?.spec),
    ...mistypedExceptions(now),
    ...(missed === undefined ? [] : [warning("not-copied", anchor, missed)]),
  ];
  return { shape, problems, warnings };
}
