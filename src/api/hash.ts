import { createHash, hash } from "node:crypto";
import { record, textOf } from "./annotation.ts";
import { contentOf } from "./content.ts";
import type { InstallationKey } from "./installation-key.ts";
import { canonicalizing, canonicalJson } from "./json.ts";
import { SECRETS } from "./resources.ts";
import type { PartialObjectMetadata, KubeObject } from "./object.ts";
import { timeOf } from "./time.ts";

export const HASH = record("hash");
export const STAMPED_AT = record("stamped-at");

const schemeOf = (resource: string, key: InstallationKey): string =>
  resource === SECRETS ? `hmac-sha256:${key.id}:` : "sha256:";

/** The hash of an object's content. A Secret's is keyed, so that it cannot be used to test guesses of a password. */
export function hashOf(resource: string, object: KubeObject, key: InstallationKey): string {
  let digest = resource === SECRETS ? key.signer() : undefined;
  // A large object's text, if held whole, would outlive young collections. A small one is quicker to hash in one call.
  const rest = canonicalJson(contentOf(resource, object), (piece) => (digest ??= createHash("sha256")).update(piece));
  return schemeOf(resource, key) + (digest?.update(rest).digest("hex") ?? hash("sha256", rest));
}

/** `hashOf` in steps, for a large object. */
export function* hashing(resource: string, object: KubeObject, key: InstallationKey): Generator<void, string> {
  const digest = resource === SECRETS ? key.signer() : createHash("sha256");
  yield* canonicalizing(contentOf(resource, object), (piece) => digest.update(piece));
  return schemeOf(resource, key) + digest.digest("hex");
}

/** The hash that an object carries, unless it is missing or under another key, and so says nothing. */
export function carriedHash(resource: string, object: PartialObjectMetadata, key: InstallationKey): string | undefined {
  const carried = textOf(HASH, object);
  return carried?.startsWith(schemeOf(resource, key)) ? carried : undefined;
}

export const stampedAt = (object: PartialObjectMetadata | undefined): number | undefined =>
  timeOf(textOf(STAMPED_AT, object));
