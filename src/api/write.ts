import { mergePatch } from "./json.ts";
import type { KubeObject, Ref } from "./object.ts";

/** One request to the API server. */
export type Write = {
  ref: Ref;
  dryRun?: boolean;
  /** It only asks a question, so a refusal is an answer, and is neither logged nor counted. */
  isProbe?: boolean;
} & (
  | { do: "create"; object: KubeObject; /** An unknown field is an error, as it is in an apply. */ strict?: boolean }
  /** The object's `resourceVersion` makes it fail if it has changed since it was read. */
  | { do: "replace"; object: KubeObject }
  /** Server-side apply, which takes over the fields that it sets. */
  | { do: "apply"; object: KubeObject }
  | { do: "merge"; patch: Record<string, unknown>; subresource?: "status" }
  /** Deletes only the object with this UID and, if one is given, this version. */
  | { do: "delete"; uid: string | undefined; resourceVersion?: string }
);

export interface Failure {
  /** The HTTP status, or 0 if there was no answer. */
  code: number;
  message: string;
}

export interface Outcome {
  /** The object as the API server answered with it. A deletion has none. */
  stored?: KubeObject;
  failure?: Failure;
}

export type Send = (write: Write) => Promise<Outcome>;

/** Something that the API server said of an object, and of which field if it named one. */
export interface Cause {
  field?: string;
  message: string;
}

/** How a dry run went. With no faults, the object would be taken. One that `isInvalid` has only known fields. */
export type DryRunResult =
  { faults: Cause[]; warnings: Cause[]; isInvalid?: boolean; why?: undefined } | { why: string };

/** The merge patch from a stored object to what it should be. It fails if the object has moved on. */
export function merging(ref: Ref, stored: KubeObject, wanted: KubeObject): Write & { do: "merge" } {
  const patch = mergePatch(stored, wanted);
  const metadata = { ...(patch.metadata as object), resourceVersion: stored.metadata.resourceVersion };
  return { do: "merge", ref, patch: { ...patch, metadata }, subresource: patch.status ? "status" : undefined };
}

/** The API server understood the write and will say the same again: someone has to change something. */
export const isUsersError = ({ code }: Failure): boolean => code === 400 || code === 413 || code === 422;

/** A lost race or a fault of the server, which is usually over before anyone could read of it. */
export const isTransient = (failure: Failure): boolean => failure.code !== 403 && !isUsersError(failure);

/** The object changed between the read and the write, and the next plan will start from that. */
export const isLostRace = ({ code }: Failure): boolean => code === 404 || code === 409;
