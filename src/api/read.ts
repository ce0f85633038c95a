import { NOT_SERVED } from "./resources.ts";
import type { Read } from "./view.ts";

/** For a caller to whom `missing` and `unknown` are alike, or who deals with `unknown` elsewhere. */
export const valueIfFound = <T>(read: Read<T> | undefined): T | undefined =>
  read?.is === "found" ? read.value : undefined;

/** Whether a read failed because the cluster has no such resource, as when a CRD is not installed. */
export const isNotServed = (read: Read<unknown>): boolean => read.is === "unknown" && read.why.includes(NOT_SERVED);
