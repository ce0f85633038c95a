// When a cluster's certificates expire, and when they are renewed.
import { X509Certificate } from "node:crypto";
import { parse } from "yaml";
import { decode } from "../../api/base64.ts";
import { valueAt } from "../../api/json.ts";
import { millisecondsOf } from "./recipe.ts";
import type { ClusterRecord } from "./record.ts";

const RENEW_BEFORE = "30d";
const [HOUR_MS, DAY_MS] = [3_600_000, 86_400_000];
/** Several times a kubeconfig with a chain of certificates. YAML is slow to read, and this is read in every pass. */
const MAX_KUBECONFIG = 32 * 1024;

/** Those of its client certificates. What else is wrong with it is for the health check to say. */
function expiriesIn(kubeconfig: string): number[] {
  try {
    const users = valueAt(kubeconfig.length > MAX_KUBECONFIG ? {} : parse(kubeconfig, { logLevel: "error" }), "users");
    return (Array.isArray(users) ? users : []).flatMap((one) => {
      const data = valueAt(one, "user", "client-certificate-data");
      return typeof data === "string" ? Date.parse(new X509Certificate(decode(data)).validTo) : [];
    });
  } catch {
    return [];
  }
}

/** The first of the kubeconfig's and the nodes'. Where no stage has reported those, the API server's stands for them. */
export function expiryOf({ certificatesExpireAt, secrets }: ClusterRecord, served?: number): number | undefined {
  const first = Math.min(certificatesExpireAt ?? served ?? Infinity, ...expiriesIn(decode(secrets.kubeconfig ?? "")));
  return Number.isFinite(first) ? first : undefined;
}

export const renewBeforeOf = ({ spec }: ClusterRecord): number =>
  millisecondsOf(spec.maintenance?.renewBefore ?? RENEW_BEFORE);

/** A renewal may gain less time than `renewBefore`, or none, so the next waits for half of what was left after it. */
export function renewalTimeOf(record: ClusterRecord, expiry: number): number {
  const { renewalBegan: last = -Infinity } = record;
  const soonest = last === -Infinity ? last : last + (expiry > last ? Math.max((expiry - last) / 2, HOUR_MS) : DAY_MS);
  return Math.max(expiry - renewBeforeOf(record), soonest);
}
