import type { Annotation } from "../api/annotation.ts";
import type { InstallationKey } from "../api/installation-key.ts";
import { ACCESS_REVIEWS, type ApiResource } from "../api/resources.ts";
import type { PartialObjectMetadata, Ref, KubeObject } from "../api/object.ts";
import type { Health } from "../api/health.ts";
import type { View } from "../api/view.ts";
import type { Access, Finding } from "./finding.ts";
import type { Plan } from "./plan.ts";

export interface Context {
  view: View;
  now: Date;
  key: InstallationKey;
  /** To await between pieces of work, so that other tasks get to run. Absent where the object is known to be small. */
  nextSlice?: () => Promise<void>;
}

/** A write. The controller passes a stored object as a write that changes nothing. */
export interface Input extends Context {
  /** The name is empty until a `generateName` is settled. */
  ref: Ref;
  object: KubeObject;
  old?: KubeObject;
  fieldManager?: string;
  /** Whether the writer is known to have this access, to ask before costly work. Absent where nobody is writing. */
  writerMay?: (access: Access) => Promise<boolean>;
}

export interface PlanInput extends Context {
  ref: Ref;
  /** Absent once deleted. What belongs to it may still need tidying. */
  object: KubeObject | undefined;
}

/** A part of an object's state: one replica, one needed Service. */
export interface Branch extends Health {
  name: string;
  /** Its place in a sequence, which is shown in order and not worst first. */
  step?: number;
}

/** A kind whose writes reach admission. Its objects are reconciled too, unless it has `onChangeOf`. */
export interface Admitted {
  resource: string;
  /** Only writes that change an annotation whose key starts with this. They get no state. */
  onChangeOf?: string;
  /** With `onChangeOf`, they are mutated as well as checked. */
  mutates?: boolean;
  /** With `onChangeOf`, a CEL expression for more writes to check. */
  orWhen?: string;
  /** Subresources through which the annotations can be changed too. Writes to them are not mutated. */
  subresources?: string[];
  /** All that `check` can require of a writer. A hub that pushes this kind is such a writer. */
  writerNeeds?: Permission[];
}

/** A kind that plans read. A change to what a plan has read makes it run again. */
export interface Watched {
  resource: string;
  /** Every namespace if absent. */
  namespace?: string;
  /**
   * This cluster if absent; `hub` is the one pulled from; `registered` is every cluster that is pushed to, which takes
   * a watch on the Secrets in Pratique's namespace as well.
   */
  in?: "registered" | "hub";
  /** Lists give every object, not only those with a key of Pratique's. */
  all?: boolean;
  /** Objects keep their `managedFields`, which are otherwise dropped to save memory. */
  managedFields?: boolean;
}

export interface Permission {
  resource: string;
  subresource?: string;
  verbs: string[];
  /** Cluster-wide if absent. */
  namespace?: string;
  names?: string[];
}

/** For a feature whose `check` requires rights of a writer. */
export const REVIEWING_ACCESS: Permission = { resource: ACCESS_REVIEWS, verbs: ["create"] };

/**
 * A feature has no side effects: objects and a view go in; findings, conditions and writes come out. Admission, the
 * controller and the command line all run the same functions. Each is called only for the kinds in `admits`.
 */
export interface Feature {
  name: string;
  /** Features that are switched on along with this one. */
  requires?: string[];
  /** Their values are checked, and any other key of Pratique's is refused, before `check` has to think of it. */
  annotations: { annotation: Annotation; resources: string[] }[];
  admits: Admitted[];
  /** Its own kinds. */
  resources?: ApiResource[];
  /** Their CRDs. Loaded on demand, since most commands need no schema. */
  crds?(): Promise<KubeObject[]>;
  watches?: Watched[];
  /** What its writes need. The rights to read, stamp and report follow from `admits` and `watches`. */
  permissions?: Permission[];
  /** ClusterRoles that are installed for administrators to hand out. */
  roles?: { name: string; permissions: Permission[] }[];
  /** Gauges that its reports give samples of. */
  gauges?: { name: string; help: string; labels: string[] }[];
  /** Counters that its writes add to. */
  counters?: { name: string; help: string; labels: string[] }[];

  /** The object as it should be stored. Idempotent; leaves what is malformed for `check` to refuse. */
  mutate?(input: Input): KubeObject | Promise<KubeObject>;
  /** What is wrong with the mutated object, and what its writer must be allowed. */
  check?(input: Input): Finding[] | Promise<Finding[]>;
  /** How a new or changed object stands before the controller has seen it. None if the feature is not in use. */
  initialHealth?(input: Input): Health[] | Promise<Health[]>;
  /** What the controller must do. Nothing if the object is none of this feature's business. */
  plan?(input: PlanInput): Promise<Plan | undefined>;
  /** What `pratique status` shows under the object. */
  branches?(input: PlanInput & { object: KubeObject }): Promise<Branch[]>;
  /** The object whose plan looks after this one, such as a replica's source. Called for every watched kind. */
  belongsTo?(ref: Ref, partial: PartialObjectMetadata): Ref | undefined;
}

/** The forecast of a feature whose work the controller does. */
export const awaitingController = ({ old }: Input, wasInUse: (old: KubeObject) => boolean): Health => ({
  state: old && wasInUse(old) ? "updating" : "pending",
  message: "waiting for the controller; if this lasts, look at Pratique's log",
});
