import { createPrivateKey, X509Certificate } from "node:crypto";
import type { KeyPair } from "./certificates.ts";

/** A server's certificate and key, and the authority that signed it. That authority's own key is never kept. */
export interface Issued extends KeyPair {
  ca: string;
}

/** What the replicas share. At rest there is only `current`. */
export interface Certificates {
  current: Issued;
  /** Trusted already, and served next. */
  next?: Issued;
  /** An authority that is still trusted, since a replica may not have swapped yet. */
  previousCa?: string;
}

/** A certificate is valid from this long before it was made, for API servers whose clocks are behind. */
export const BACKDATE_MS = 3_600_000;

/** Whether an API server that trusts its authority would accept it. */
function isUsable(issued: Issued | undefined, host: string, now: number): issued is Issued {
  if (!issued) return false;
  try {
    const leaf = new X509Certificate(issued.cert);
    return (
      now < Date.parse(leaf.validTo) &&
      leaf.checkHost(host) !== undefined &&
      leaf.checkPrivateKey(createPrivateKey(issued.key)) &&
      leaf.verify(new X509Certificate(issued.ca).publicKey)
    );
  } catch {
    return false;
  }
}

/** After two thirds of its life, or of the life that is now asked for if that is shorter. */
function isDue({ cert }: Issued, lifetimeMs: number, now: number): boolean {
  const { validFrom, validTo } = new X509Certificate(cert);
  const issuedAt = Date.parse(validFrom) + BACKDATE_MS;
  return now >= issuedAt + (Math.min(Date.parse(validTo) - issuedAt, lifetimeMs) * 2) / 3;
}

/** The authorities that API servers must trust. The order is fixed, so that a swap alone does not change it. */
export const bundleOf = ({ previousCa, current, next }: Certificates): string =>
  [previousCa, current.ca, next?.ca].join("");

interface RotationState {
  stored: Partial<Certificates>;
  /** What this replica serves. Nothing while it starts. */
  served?: Issued;
  /** Whether API servers and replicas have had time to learn of what is stored. */
  isSettled: boolean;
  host: string;
  lifetimeMs: number;
  now: number;
  issue: () => Promise<Issued>;
}

/**
 * What should be stored in place of `stored`, if anything. At each step, what any replica may be serving is trusted by
 * any bundle that an API server may still hold.
 */
export async function nextStep(state: RotationState): Promise<{ step: string; store: Certificates } | undefined> {
  const { stored, served, isSettled, host, lifetimeMs, now, issue } = state;
  const { current, next, previousCa } = stored;
  if (!isUsable(current, host, now)) {
    if (isUsable(next, host, now)) return { step: "replaced an unusable certificate", store: { current: next } };
    // The Secret was deleted or spoilt under running replicas, so it takes a whole rotation.
    if (isUsable(served, host, now))
      return { step: "published a new authority", store: { current: served, next: await issue() } };
    return { step: "made a certificate", store: { current: await issue() } };
  }
  if (isUsable(next, host, now))
    return isSettled
      ? { step: "swapped the certificate", store: { current: next, previousCa: current.ca } }
      : undefined;
  if (previousCa !== undefined)
    return isSettled ? { step: "dropped the old authority", store: { current } } : undefined;
  if (stored.next || isDue(current, lifetimeMs, now))
    return { step: "published a new authority", store: { current, next: await issue() } };
  return undefined;
}
