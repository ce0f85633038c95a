import { randomInt } from "node:crypto";
import { refTo, withAnnotations, type KubeObject } from "../../../api/object.ts";
import { SECRETS } from "../../../api/resources.ts";
import { textOf } from "../../../api/annotation.ts";
import { found } from "../../../api/view.ts";
import type { Change, Desired } from "../../../framework/plan.ts";
import { GENERATED_SECRETS, wasGenerated } from "../ownership.ts";
import { APPS } from "../resources.ts";

/** They need no quoting in a URL, a shell or a configuration file. */
const ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

const randomText = (length: number): string =>
  Array.from({ length }, () => ALPHABET.charAt(randomInt(ALPHABET.length))).join("");

export const withRandomValues = (secret: KubeObject, length: number): KubeObject => ({
  ...secret,
  stringData: Object.fromEntries(Object.keys(secret.stringData ?? {}).map((key) => [key, randomText(length)])),
});

/** The edit that notes on the App each of its Secrets that exists, if one is due. It comes before any pod can use them. */
export function recordOfSecrets(app: KubeObject, changes: Change[]): Desired | undefined {
  const unrecorded = changes.flatMap(({ desired: { ref }, live }) =>
    ref.resource === SECRETS && live && !wasGenerated(app, ref.name) ? `${ref.namespace ?? ""}/${ref.name}` : [],
  );
  if (unrecorded.length === 0) return undefined;
  const all = [...(textOf(GENERATED_SECRETS, app)?.split(" ") ?? []), ...unrecorded];
  const object = withAnnotations(app, { [GENERATED_SECRETS.key]: all.sort().join(" ") });
  return { ref: refTo(APPS, app), object, live: found(app), isEdit: true };
}
