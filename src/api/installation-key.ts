import { createHmac } from "node:crypto";

/** A hash that takes its text in pieces. */
interface Digest {
  update(text: string): Digest;
  digest(encoding: "hex"): string;
}

/** The secret that makes one installation's hashes and seals its own. */
export interface InstallationKey {
  /** Tells keys apart, and gives nothing of them away. */
  id: string;
  /** The `creationTimestamp` of its Secret. */
  createdAt?: string;
  /** HMAC-SHA-256, in hex. */
  sign(text: string): string;
  /** The same, for a text in pieces. */
  signer(): Digest;
}

export const KEY_BYTES = 32;

export function installationKey(secret: Buffer, createdAt?: string): InstallationKey {
  const signer = (): Digest => createHmac("sha256", secret);
  const sign = (text: string): string => signer().update(text).digest("hex");
  return { id: sign("id").slice(0, 12), createdAt, sign, signer };
}
