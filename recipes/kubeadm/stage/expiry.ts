import { X509Certificate } from "node:crypto";
import type { Facts } from "./facts.ts";

const endOf = (pem: string): number => Date.parse(new X509Certificate(pem).validTo);

export const hasExpired = (pem: string, now: number): boolean => pem !== "" && endOf(pem) <= now;

/** Such a control node is down already, so a restart costs nothing. */
export const isExpired = ({ certificates, kubeletCertificate }: Facts, now: number): boolean =>
  [...certificates, kubeletCertificate].some((pem) => hasExpired(pem, now));

/** When the first certificate of the control nodes or the kubeconfig expires. It is not known if a node did not answer. */
export function firstExpiry(controls: (Facts | undefined)[], kubeconfig: string): string | undefined {
  if (controls.includes(undefined)) return undefined;
  const embedded = /client-certificate-data: (\S+)/.exec(kubeconfig)?.slice(1).map(atob) ?? [];
  const ends = [...controls.flatMap((facts) => facts?.certificates ?? []), ...embedded].map(endOf);
  return ends.length > 0 ? new Date(Math.min(...ends)).toISOString() : undefined;
}
