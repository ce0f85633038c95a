import type { Health } from "../api/health.ts";
import type { InstallationKey } from "../api/installation-key.ts";
import type { KubeObject, Ref } from "../api/object.ts";
import type { Found, Read, Unknown } from "../api/view.ts";
import type { Outcome } from "../api/write.ts";
import type { FanOut, Outcomes } from "./fan-out.ts";
import type { Finding, Origin, Path } from "./finding.ts";

/** How a feature's objects of one kind are kept. */
export interface Policy {
  /**
   * With server-side `apply`, the default, a desired object has only the feature's own fields. With `patch` and
   * `replace` it is the whole object, built on the stored one. A kind that is `never` updated or pruned is not read.
   */
  update?: "apply" | "patch" | "replace" | "never";
  /** They are left in place once they are no longer desired, and when their owner goes. */
  prune?: false;
  /** After a write they are stamped with this hash of what was stored, which defaults and webhooks have a say in. */
  hashOf?: (resource: string, stored: KubeObject, key: InstallationKey) => string;
  /**
   * By default the owner's writer needs the right to make each change, and a failed dry run denies the write. With
   * `warn` it only warns. With `none` admission does not plan at all, and `check` must authorize in another way.
   */
  admission?: "warn" | "none";
}

export const isRead = ({ update, prune }: Policy): boolean => update !== "never" || prune !== false;

export type Ownership =
  | { is: "ours" }
  /** `advice` is a better way out than deleting it. */
  | { is: "unowned"; isIdentical: boolean; advice?: string }
  | { is: "taken"; by: string };

/** A write waits until its `value` has been the same for `quietMs`, and is then paced with the others of its `group`. */
export interface Debounce {
  value: string;
  quietMs: number;
  group: string;
}

/** What should be stored under one name. Most features give only the first three fields. */
export interface Desired {
  ref: Ref;
  /** Absent if nothing should be. */
  object: KubeObject | undefined;
  /** The owner's field that asks for it, which is blamed for its faults. */
  path?: Path;
  /** The owner's fields behind parts of the object, to blame more closely. */
  origins?: Origin[];
  /** What to create, where that is not what an update sets. */
  initial?: KubeObject;
  /** It is written only once these, which come before it in the plan, have been, or need no write. */
  dependsOn?: Desired[];
  /** What else it follows from, with an effect that may show only later. A change to this takes the writer's rights. */
  inputs?: unknown;
  /** For at most one object of a plan, and not in a fan-out. Until the write is made, its change is a `wait` with no `why`. */
  debounce?: Debounce;
  /** Given on the object each time that it has been written. */
  event?: Pick<Event, "type" | "reason" | "message">;

  /** What is stored, if the feature has read that already. */
  live?: Read<KubeObject>;
  /** Whose the stored object is, for a feature with its own `ownerOf`. Its own, if absent. */
  ownership?: Ownership;
  adopt?: "never" | "identical" | "always";
  /** Why the feature cannot have the stored object, even though nobody else has. */
  obstacle?: string;
  /** Why the stored object is left as it is. With `mayBeDefault`, that ends if a dry run comes out as what is stored. */
  hold?: { why: string; mayBeDefault?: boolean };
  /** Whether the stored object needs no write, where the feature has a record of its own. */
  isCurrent?: boolean;
  /** What `kubectl rollout undo` has brought into its pod template goes again. */
  undoesRollback?: boolean;
  /** It is the stored object with a few fields changed, so it is never created, made again or stamped. */
  isEdit?: boolean;
  /** The stored object with the few changes that must be made even if the update is refused. */
  fallback?: KubeObject;
}

/** What it takes to turn what is stored into one desired object and, once that has been tried, how it went. */
export interface Change extends Outcome {
  desired: Desired;
  policy: Policy;
  live?: KubeObject;
  /** `keep` spares what is no longer desired. `wait` is for a deletion, and `unknown` could not be read. */
  action:
    "create" | "update" | "adopt" | "recreate" | "delete" | "none" | "keep" | "hold" | "blocked" | "wait" | "unknown";
  /** For the last four. */
  why?: string;
}

/** An Event on an object other than the planned one. The same one is given once. */
export interface Event {
  about: Ref;
  object: KubeObject;
  type: "Normal" | "Warning";
  reason: string;
  message: string;
  /** When the object is due to be deleted, if that is what it tells of. */
  deletesAt?: string;
}

export interface Sample {
  metric: string;
  labels: Record<string, string>;
  value: number;
}

export interface Report {
  conditions?: Health[];
  /** It rests on an answer that is expected soon, so the stored status is left as it is until then. */
  provisional?: boolean;
  /** The next plan goes by this status, so its write is not paced. */
  isUrgent?: boolean;
  /** Fields of `status` besides the state and its conditions. For Pratique's own kinds. */
  status?: Record<string, unknown>;
  events?: Event[];
  /** The object's share of each gauge. */
  samples?: Sample[];
  /** What to add to counters. */
  counts?: Sample[];
}

/** How each fan-out of a plan stands, unless its cluster cannot be read. */
export type TargetOutcomes = ReadonlyMap<FanOut, Found<Outcomes> | Unknown>;

export interface Plan extends Report {
  /** They are written side by side, and one that fails holds up no other. Any write leads to a new plan. */
  desired?: Desired[];
  /** What is desired in many namespaces. Only the controller and `pratique plan` see to these. */
  fanOuts?: FanOut[];
  /** A report in the feature's own words. Without it, the plan is the report, with conditions for its changes added. */
  report?(changes: Change[], targets: TargetOutcomes): Report;
  /** When to plan again, in milliseconds since the epoch, even if nothing that was read has changed. */
  wakeAt?: number;
  /** For admission: what came to light in planning. */
  findings?: Finding[];
  /** For admission, to spare it planning the stored object too: that desires the `same`, or just what is `live`. */
  before?: "same" | "live";
}
