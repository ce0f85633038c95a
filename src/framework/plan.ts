import type { Ref, KubeObject } from "../api/object.ts";
import type { Health } from "../api/health.ts";

export type Change =
  /** With `strict`, an unknown field is an error, as it is in an apply. */
  | { do: "create"; object: KubeObject; strict?: boolean }
  /** The object's `resourceVersion` makes it fail if it has changed since it was read. */
  | { do: "replace"; object: KubeObject }
  /** Server-side apply, which takes over the fields that it sets. */
  | { do: "apply"; object: KubeObject }
  | { do: "merge"; patch: Record<string, unknown>; subresource?: "status" }
  /** Deletes only the object with this UID and, if one is given, this version. */
  | { do: "delete"; uid: string | undefined; resourceVersion?: string };

export type Write = Change & {
  ref: Ref;
  dryRun?: boolean;
  /** It only asks a question, so a refusal is an answer: it counts as done, with nothing stored. */
  isProbe?: boolean;
  /** Each of these counters rises by one if the write succeeds. */
  counts?: { counter: string; labels: Record<string, string> }[];
  /** The write that follows from this one's outcome, if any. The last outcome stands for the whole chain. */
  next?(outcome: Outcome): Write | undefined;
};

export interface Failure {
  is: "failed";
  /** The HTTP status, or 0 if there was no answer. */
  code: number;
  message: string;
}

/** `stored` is the object as the API server answered with it. A deletion has none. */
export type Outcome = { is: "done"; stored?: KubeObject } | Failure;

/** An Event on an object other than the planned one. The same notice is given once. */
export interface Event {
  about: Ref;
  object: KubeObject;
  type: "Normal" | "Warning";
  reason: string;
  message: string;
}

/** One object's share of a gauge. */
export interface Sample {
  gauge: string;
  labels: Record<string, string>;
  value: number;
}

export interface Report {
  conditions?: Health[];
  /** It rests on an answer that is expected soon, so the stored status is left as it is until then. */
  provisional?: boolean;
  /** Fields of `status` besides the state and its conditions. For Pratique's own kinds. */
  status?: Record<string, unknown>;
  events?: Event[];
  samples?: Sample[];
}

export interface Plan {
  /**
   * They run side by side, and one that fails holds up no other. The object is planned again after any write, so a
   * step that must wait for another belongs in a later plan, or in `next`.
   */
  writes?: Write[];
  /** How things stand once the writes have been tried. */
  report?(failures: ReadonlyMap<Write, Failure>): Report;
  /** When to plan again, in milliseconds since the epoch, even if nothing that was read has changed. */
  wakeAt?: number;
}
