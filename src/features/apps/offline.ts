import { installationKey, KEY_BYTES } from "../../api/installation-key.ts";
import { withValueAt } from "../../api/json.ts";
import { withAnnotations, withLabel, type KubeObject } from "../../api/object.ts";
import { APP_CONTENT_HASH, APP_USED_CONTENT } from "../../api/used-content.ts";
import { found, MISSING, type View } from "../../api/view.ts";
import { TEMPLATE_HASH } from "./ownership.ts";
import type { Rendered } from "./request.ts";

export const EMPTY_CLUSTER: View = { get: () => Promise.resolve(MISSING), list: () => Promise.resolve(found([])) };

/** The same on every run, and so no secret. A view that is rendered with it must hold no Secrets. */
export const PUBLIC_KEY = installationKey(Buffer.alloc(KEY_BYTES));

/** An object as someone could create it by hand: with none of the controller's records, and no empty passwords. */
export function standaloneOf({ object: { stringData, ...rest }, initialReplicas: replicas }: Rendered): KubeObject {
  const bare = withLabel(
    withAnnotations<KubeObject>(rest, { [APP_USED_CONTENT]: undefined }),
    TEMPLATE_HASH,
    undefined,
  );
  const object = withValueAt(bare, ["spec", "template", "metadata", "annotations", APP_CONTENT_HASH], undefined);
  return replicas === undefined ? object : { ...object, spec: { replicas, ...(object.spec as object) } };
}
