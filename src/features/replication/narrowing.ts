import { pathOf, valueOf } from "../../api/annotation.ts";
import { sameJson } from "../../api/json.ts";
import { matchesGlob } from "../../api/name-list.ts";
import { firstFew, quote } from "../../api/text.ts";
import type { Input } from "../../framework/feature.ts";
import { warning, type Finding } from "../../framework/finding.ts";
import { ALLOW_SELECTOR, SHARE_WITH } from "./annotations.ts";
import { fateUnder } from "./check-shape.ts";
import { anchorIn, type Spec } from "./spec.ts";
import { AXES, grantedBy, includes, namesIn, reachesOut, type Selection } from "./targeting.ts";

// Warnings for a write that may take targets away. They go by what is written, since listing the targets would take too long.

/** Each changed item is compared with every item of the other list. */
const MAX_COMPARED = 50;

/** What one selection had and the next may not, in words. */
function lost(before: Selection, now: Selection): string | undefined {
  const fresh = (items: string[], known: Set<string>): string[] =>
    items.filter((item) => !known.has(item)).slice(0, MAX_COMPARED);
  // A glob covers another if it matches its text.
  const items = [...fresh(namesIn(before), now.names), ...fresh(before.globs, new Set(now.globs))].filter(
    (item) => !includes(now, item),
  );
  const excepted = fresh(now.exceptions, new Set(before.exceptions)).filter(
    (glob) =>
      before.selector !== undefined ||
      includes(before, glob) ||
      [...before.names, ...before.globs].some((item) => matchesGlob(glob, item)),
  );
  const words = [...new Set([...items, ...excepted])].map(quote);
  if (before.selector && !sameJson(before.selector, now.selector) && !now.globs.includes("*"))
    words.push("what the selector matched");
  return words.length > 0 ? firstFew(words, 5) : undefined;
}

/** For lists and selectors of targets that are changed or removed. */
export function narrowedTargets({ owner, asked, form, onDelete }: Spec, before: Spec | undefined): Finding[] {
  if (!before) return [];
  const fate = fateUnder(onDelete ?? before.onDelete);
  return AXES.flatMap(({ axis, selector }) => {
    const [was, is] = [before.form, form].map((one) => (one.given(axis) ?? one.given(selector)) !== undefined);
    const what = was && fate !== "kept" ? lost(before.asked[axis], asked[axis]) : undefined;
    const goesOn = axis === "namespaces" && was && !is && owner.namespace !== undefined && reachesOut(asked);
    const parts = [
      ...(what === undefined ? [] : [`replicas in ${what} that are no longer asked for are orphaned, and ${fate}`]),
      ...(goesOn
        ? [
            `the default is ${quote(owner.namespace ?? "")} in each cluster; to stop replicating, remove the clusters too`,
          ]
        : []),
    ];
    return parts.length > 0 ? warning("deletes", anchorIn(before.form, axis, selector), parts.join("; ")) : [];
  });
}

/** For a `share-with` that is changed. */
export function narrowedSharing({ object, old }: Input, fate: string): Finding[] {
  const [before, now] = [valueOf(SHARE_WITH, old), valueOf(SHARE_WITH, object)];
  const what = before && now && lost(before, now);
  const message = `copies in ${what ?? ""} that are no longer shared are orphaned, and ${fate}`;
  return what === undefined ? [] : [warning("deletes", pathOf(SHARE_WITH), message)];
}

/** For a Namespace whose grant is changed or removed. */
export function narrowedGrant({ object, old }: Input): Finding[] {
  const [before, now] = [old && grantedBy(old), grantedBy(object)];
  if (!before || !now) return [];
  return AXES.flatMap(({ axis, grant }) => {
    const what = lost(before[axis], now[axis]);
    const message = `replicas in ${what ?? ""} that are no longer granted are orphaned, and go by their source's on-delete`;
    const anchor = sameJson(before[axis].selector, now[axis].selector) ? grant : ALLOW_SELECTOR;
    return what === undefined ? [] : warning("deletes", pathOf(anchor), message);
  });
}
