import { distance } from "fastest-levenshtein";
import { BUILT_IN_KINDS, builtInKindOf, groupVersionOf } from "../../api/kinds.ts";
import type { KubeObject } from "../../api/object.ts";
import { quote } from "../../api/text.ts";
import { warning, type Finding } from "../../framework/finding.ts";
import { SECRET_MAKERS } from "../secret-makers.ts";

/** Among these, the kind that a word is at most two letters from. */
function nearest<Kind extends { kind: string }>(word: string, kinds: readonly Kind[]): Kind | undefined {
  const gap = ({ kind }: Kind): number => distance(word.normalize("NFKC").toLowerCase(), kind.toLowerCase());
  return kinds.filter((one) => word.length <= one.kind.length + 2 && gap(one) <= 2).sort((a, b) => gap(a) - gap(b))[0];
}

/** A CRD's group must have a dot, and `x-k8s.io` is where Kubernetes' own subprojects keep theirs. */
const mayBeMeantAs = (group: string, meant: string): boolean =>
  !group.includes(".") ||
  BUILT_IN_KINDS.some((one) => one.group === group) ||
  (!group.endsWith(".x-k8s.io") && distance(group, meant) <= 2);

/** A built-in kind under an apiVersion that does not serve it, or a kind that a built-in apiVersion lacks. */
export function typosInBuiltInType({ apiVersion, kind }: KubeObject): Finding[] {
  const { group, version } = groupVersionOf(apiVersion);
  const builtIn = builtInKindOf({ apiVersion, kind });
  if (builtIn?.isServedAs(version)) return [];
  const meant = builtIn ?? BUILT_IN_KINDS.find((one) => one.kind === kind && mayBeMeantAs(group, one.group));
  if (meant)
    return [
      warning("unknown-kind", ["apiVersion"], `${quote(apiVersion)} has no ${kind}; write ${quote(meant.apiVersion)}`),
    ];

  const siblings = BUILT_IN_KINDS.filter((one) => one.apiVersion === apiVersion);
  if (siblings.length === 0) return [];
  const near = nearest(kind, siblings) ?? nearest(kind, BUILT_IN_KINDS);
  // Newer releases add kinds to the groups that have a dot.
  if (!near && group.includes(".")) return [];
  const elsewhere = near && near.apiVersion !== apiVersion ? ` in ${quote(near.apiVersion)}` : "";
  const hint = near ? `did you mean ${quote(near.kind)}${elsewhere}?` : "kubectl api-resources lists those that are";
  return [warning("unknown-kind", ["kind"], `${quote(kind)} is not a kind in ${quote(apiVersion)}; ${hint}`)];
}

/** A misspelt kind would have its Secret template go unchecked. */
export function typosInSecretMaker({ apiVersion, kind }: KubeObject): Finding[] {
  const { group } = groupVersionOf(apiVersion);
  const near = nearest(
    kind,
    SECRET_MAKERS.filter((one) => one.group === group),
  );
  if (!near || near.kind === kind) return [];
  return [
    warning(
      "unknown-kind",
      ["kind"],
      `${quote(kind)} is not a kind in ${quote(apiVersion)}; did you mean ${quote(near.kind)}?`,
    ),
  ];
}
