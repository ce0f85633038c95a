import { isDataKey } from "../../../api/data.ts";
import { SECRETS, shortName } from "../../../api/resources.ts";
import { quote } from "../../../api/text.ts";
import { dataOf } from "../../../api/used-content.ts";
import { REQUEST_COST } from "../budget.ts";
import { GENERATED_SECRETS, wasGenerated } from "../ownership.ts";
import type { Step } from "../request.ts";
import { derivedName, refuseRepeats, type Entry } from "../rules.ts";

const MAX_SECRETS = 20;
const DEFAULT_LENGTH = 32;

/** A Secret for each of `secrets`, whose keys are empty. Only the write that creates it has values. */
export const secrets: Step = async (request) => {
  const all = Object.entries(request.spec.secrets ?? {});
  if (all.length > MAX_SECRETS) {
    request.refuse("too-large", ["spec", "secrets"], `has more than ${MAX_SECRETS} Secrets; give each more keys`);
    return;
  }
  for (const [part, { keys, length = DEFAULT_LENGTH }] of all) {
    const path = ["spec", "secrets", part];
    const name = derivedName(request, part, path, "Secret");
    const title = shortName({ resource: SECRETS, name });
    request.context.budget.spend(REQUEST_COST);
    const read = await request.read(SECRETS, name);
    const stored = read.is === "found" ? dataOf(SECRETS, read.value) : undefined;
    const entries = keys.map((key, i): Entry => [key, [...path, "keys", i]]);
    refuseRepeats(request, entries);
    for (const [key, at] of entries) {
      if (!isDataKey(key))
        request.refuse("invalid-name", at, `${quote(key)} is not a key; use letters, digits, "-", "_" and "."`);
      else if (stored && !Object.hasOwn(stored, key))
        request.refuse(
          "immutable",
          at,
          `${title} exists without it, and is never changed; put it in a new entry of spec.secrets`,
        );
    }
    // Whatever the old values protect, such as a database, would not take new ones.
    const isLost = read.is === "missing" && wasGenerated(request.app, name);
    if (isLost) {
      const anew = `kubectl annotate -n ${request.namespace} app/${request.name} ${GENERATED_SECRETS.key}-`;
      const message = `${title} was generated before, and is gone; restore it or, for new values, run: ${anew}`;
      request.waits.push({ code: "missing-object", path, message });
    }
    const stringData = Object.fromEntries(keys.map((key) => [key, ""]));
    request.add(SECRETS, { name, stringData }, { path, isHeld: isLost, randomLength: length });
  }
};
