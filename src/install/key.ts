import { randomBytes } from "node:crypto";
import type { Client } from "../kube/client.ts";
import { hasCode } from "../kube/transport.ts";
import { installationKey, KEY_BYTES, type InstallationKey } from "../api/installation-key.ts";
import { SECRETS } from "../api/resources.ts";
import type { Secret } from "../api/types.ts";
import { labelled } from "./names.ts";

export const KEY_SECRET = "pratique-key";

function keyIn(secret: Secret): InstallationKey {
  const bytes = Buffer.from(secret.data?.key ?? "", "base64");
  if (bytes.length >= KEY_BYTES) return installationKey(bytes, secret.metadata.creationTimestamp);
  const where = `${secret.metadata.namespace ?? ""}/${KEY_SECRET}`;
  throw new Error(`Secret ${where} has no "key" of ${KEY_BYTES} bytes; restore it, or delete it to get a new one`);
}

export async function readKey(client: Client, namespace: string): Promise<InstallationKey | undefined> {
  const secret = await client.get({ resource: SECRETS, namespace, name: KEY_SECRET });
  return secret && keyIn(secret);
}

/** The installation's key, which the first instance to start makes. */
export async function ensureKey(client: Client, namespace: string): Promise<InstallationKey> {
  const stored = await readKey(client, namespace);
  if (stored) return stored;
  const data = { key: randomBytes(KEY_BYTES).toString("base64") };
  const object = labelled("v1", "Secret", { name: KEY_SECRET, namespace }, { immutable: true, data });
  try {
    const ref = { resource: SECRETS, namespace, name: KEY_SECRET };
    return keyIn((await client.write({ do: "create", ref, object })) ?? object);
  } catch (error) {
    if (hasCode(error, 409)) return ensureKey(client, namespace);
    throw error;
  }
}
