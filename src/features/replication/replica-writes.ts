import { textOf } from "../../api/annotation.ts";
import { HASH, hashOf } from "../../api/hash.ts";
import type { InstallationKey } from "../../api/installation-key.ts";
import { CONFIG_MAPS, JOBS, SECRETS, SERVICES } from "../../api/resources.ts";
import { withAnnotations, type Ref, type KubeObject } from "../../api/object.ts";
import { isHeadless } from "../../api/service-ports.ts";
import type { Outcome, Write } from "../../framework/plan.ts";
import { merging, remaking } from "../../framework/writes.ts";
import type { Verdict } from "./verdict.ts";

/** A replica's hash is of what was stored, which the target's defaults and webhooks have a say in. */
const thenHash =
  (key: InstallationKey, ref: Ref) =>
  (outcome: Outcome): Write | undefined => {
    if (outcome.is === "failed" || !outcome.stored) return undefined;
    const hash = hashOf(ref.resource, outcome.stored, key);
    if (hash === textOf(HASH, outcome.stored)) return undefined;
    return {
      do: "merge",
      ref,
      patch: { metadata: { uid: outcome.stored.metadata.uid, annotations: { [HASH.key]: hash } } },
    };
  };

export const creating = (key: InstallationKey, ref: Ref, object: KubeObject): Write & { do: "create" } => ({
  do: "create",
  ref,
  object,
  next: thenHash(key, ref),
});

/**
 * Whether no update could turn the one into the other. A refusal's wording is no guide: a policy may call anything
 * immutable, and deleting a claim or a database's object loses more than can be copied back.
 */
function cannotBecome(resource: string, stored: KubeObject, wanted: KubeObject): boolean {
  if (resource === SERVICES) return isHeadless(stored) !== isHeadless(wanted);
  if (resource === SECRETS && stored.type !== wanted.type) return true;
  return resource === JOBS || ((resource === SECRETS || resource === CONFIG_MAPS) && stored.immutable === true);
}

/** Updates a replica's content. Where that is immutable, it is made again from `afresh`. */
export function updating(
  key: InstallationKey,
  ref: Ref,
  stored: KubeObject,
  object: KubeObject,
  afresh: () => KubeObject,
): Write {
  return {
    do: "replace",
    ref,
    object,
    next(outcome) {
      const isImmutable = outcome.is === "failed" && outcome.code === 422 && cannotBecome(ref.resource, stored, object);
      return isImmutable ? remaking(stored, creating(key, ref, afresh())) : thenHash(key, ref)(outcome);
    },
  };
}

/**
 * A default that a cluster gains, as in an upgrade, changes what is stored with no write. That was no edit if a dry run
 * of the source's content comes out as the replica is now, and then only its hash is out of date.
 */
export function retrial(
  key: InstallationKey,
  ref: Ref,
  stored: KubeObject,
  object: KubeObject,
): Pick<Verdict, "write" | "isCleared"> {
  let isCleared = false;
  function next(outcome: Outcome): Write | undefined {
    const hash = hashOf(ref.resource, stored, key);
    isCleared = outcome.is === "done" && !!outcome.stored && hashOf(ref.resource, outcome.stored, key) === hash;
    return isCleared ? merging(ref, stored, withAnnotations(stored, { [HASH.key]: hash })) : undefined;
  }
  return { write: { do: "replace", ref, object, dryRun: true, isProbe: true, next }, isCleared: () => isCleared };
}
