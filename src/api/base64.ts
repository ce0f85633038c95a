import { valueAt } from "./json.ts";

export const encode = (text: string): string => Buffer.from(text).toString("base64");
export const decode = (data: string): string => Buffer.from(data, "base64").toString();

/** One key of a Secret, as text. */
export function textIn(secret: unknown, key: string): string | undefined {
  const encoded = valueAt(secret, "data", key);
  return typeof encoded === "string" ? decode(encoded) : undefined;
}
