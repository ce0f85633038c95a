import { pathOf } from "../../api/annotation.ts";
import { nearestOf } from "../../api/nearest.ts";
import type { PartialObjectMetadata } from "../../api/object.ts";
import { ALL_CODES, IGNORE } from "../../api/preflight.ts";
import { quote } from "../../api/text.ts";
import { MAX_ITEMS } from "../../api/values.ts";
import { warning } from "../../framework/finding.ts";
import type { Reported } from "../../framework/preflight.ts";
import { CLASSES } from "./codes.ts";

/** The codes that an object's annotation silences. */
export const ignoredBy = (object: PartialObjectMetadata | undefined): string[] =>
  (object?.metadata.annotations?.[IGNORE] ?? "")
    .toLowerCase()
    .split(/[\s,]+/, MAX_ITEMS)
    .filter(Boolean);

/** Only a warning, since a later version may have more codes. */
export function unknownCodes(object: PartialObjectMetadata | undefined): Reported[] {
  const unknown = ignoredBy(object).filter((code) => code !== ALL_CODES && !Object.hasOwn(CLASSES, code));
  return unknown.slice(0, 5).map((code) => {
    const near = nearestOf(code, Object.keys(CLASSES));
    const fix = near ? `did you mean ${quote(near)}?` : 'write codes such as "no-node, quota"';
    return warning(
      "invalid-value",
      pathOf({ key: IGNORE }),
      `${quote(code)} is not a code, and silences nothing; ${fix}`,
    );
  });
}
