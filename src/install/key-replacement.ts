import type { Client } from "../kube/client.ts";
import { hasCode } from "../kube/transport.ts";
import { isTerminating, LAST_APPLIED, withAnnotations, type KubeObject } from "../api/object.ts";
import type { Secret } from "../api/types.ts";
import type { Write } from "../api/write.ts";
import { dataOfKeySet, generationOf, keySetIn, type KeySet } from "./key-secret.ts";
import { KEY_SECRET, keyRef, readKeySecret, STAGING_SECRET } from "./key.ts";

// How the key's immutable Secret is changed. Creating the staging Secret commits a change and keeps out any other, and
// whoever finds it there carries the change out. So a run can die at any point, and two can run at once.

/** The creation of a Secret with these keys, and with the labels and annotations that a backup tool may go by. */
function creation(model: Secret, name: string, keys: KeySet): Write {
  const { namespace = "", labels, annotations } = model.metadata;
  const secret: KubeObject = { apiVersion: "v1", kind: "Secret", metadata: { name, namespace, labels, annotations } };
  // A Secret that was restored with kubectl apply has a copy of its key there.
  const bare = withAnnotations(secret, { [LAST_APPLIED]: undefined });
  return { do: "create", ref: keyRef(namespace, name), object: { ...bare, immutable: true, data: dataOfKeySet(keys) } };
}

const deletion = ({ metadata: { namespace = "", name, uid } }: Secret): Write => ({
  do: "delete",
  ref: keyRef(namespace, name),
  uid,
});

/** Another run may have got there first, and the next read shows that. */
async function attempt(client: Client, write: Write): Promise<void> {
  await client.write(write).catch((error: unknown) => {
    if (!hasCode(error, 409) && !(write.do === "delete" && hasCode(error, 404))) throw error;
  });
}

/** Throws unless each write of a replacement would be allowed, so that none is begun that cannot be finished. */
export async function dryRunReplacement(client: Client, secret: Secret): Promise<void> {
  const { namespace = "" } = secret.metadata;
  for (const name of [STAGING_SECRET, KEY_SECRET]) {
    await attempt(client, { ...creation(secret, name, keySetIn(secret)), dryRun: true });
    await attempt(client, { do: "delete", ref: keyRef(namespace, name), uid: undefined, dryRun: true });
  }
}

/** Carries out the change that is staged, if one is. Gives the key's Secret. */
async function finishStaged(client: Client, namespace: string): Promise<Secret> {
  for (;;) {
    const staged = await client.get(keyRef(namespace, STAGING_SECRET));
    const stored = await client.get(keyRef(namespace));
    const stuck = [staged, stored].find((one) => one && isTerminating(one));
    if (stuck)
      throw new Error(`Secret ${namespace}/${stuck.metadata.name ?? ""} is being deleted; look at its finalizers`);
    if (!staged) {
      if (stored) return stored;
      // Unless another run has begun a replacement between the two reads.
      if (!(await readKeySecret(client, namespace)))
        throw new Error(`Secret ${namespace}/${KEY_SECRET} has been deleted; restore it`);
    } else if (!stored) await attempt(client, creation(staged, KEY_SECRET, keySetIn(staged)));
    else await attempt(client, deletion(generationOf(stored) < generationOf(staged) ? stored : staged));
  }
}

/** Changes the stored keys until `change` gives nothing for them, and gives them as they then are. */
export async function replaceKeys(
  client: Client,
  namespace: string,
  change: (keys: KeySet) => KeySet | undefined,
): Promise<KeySet> {
  for (;;) {
    const stored = await finishStaged(client, namespace);
    const keys = keySetIn(stored);
    const wanted = change(keys);
    if (!wanted) return keys;
    await attempt(client, creation(stored, STAGING_SECRET, { ...wanted, generation: keys.generation + 1 }));
  }
}
