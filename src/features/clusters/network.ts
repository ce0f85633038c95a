import { BlockList, isIP } from "node:net";

export interface Cidr {
  address: string;
  bits: number;
  family: "ipv4" | "ipv6";
}

/** Nothing if it is not a CIDR. */
export function cidrOf(text: string): Cidr | undefined {
  const [, address = "", bits] = /^([\da-f.:]+)\/(\d{1,3})$/i.exec(text) ?? [];
  const family = isIP(address) === 4 ? "ipv4" : "ipv6";
  const isValid = isIP(address) !== 0 && Number(bits) <= (family === "ipv4" ? 32 : 128);
  return isValid ? { address, bits: Number(bits), family } : undefined;
}

export const isCidr = (text: string): boolean => cidrOf(text) !== undefined;

/** Tells the addresses that are in a range. A DNS name is not. */
export function isWithin({ address, bits, family }: Cidr): (host: string) => boolean {
  const range = new BlockList();
  range.addSubnet(address, bits, family);
  return (host) => isIP(host) === isIP(address) && range.check(host, family);
}

export const overlap = (a: Cidr, b: Cidr): boolean => isWithin(a)(b.address) || isWithin(b)(a.address);
