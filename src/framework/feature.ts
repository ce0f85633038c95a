import type { Annotation } from "../api/annotation.ts";
import type { Health } from "../api/health.ts";
import type { InstallationKey } from "../api/installation-key.ts";
import type { KubeObject, Labels, PartialObjectMetadata, Ref } from "../api/object.ts";
import type { ApiResource } from "../api/resources.ts";
import type { Found, Unknown, View } from "../api/view.ts";
import type { Write } from "../api/write.ts";
import type { Access, Finding } from "./finding.ts";
import type { Plan, Policy } from "./plan.ts";
import type { Preflight } from "./preflight.ts";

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

export interface InvalidInput extends Input {
  /** Whether the write brings an error. Otherwise the stored object has them all. */
  isNewlyInvalid: boolean;
}

export interface PlanInput extends Omit<Input, "object"> {
  /** Absent once deleted. What belongs to it may still need tidying. */
  object: KubeObject | undefined;
  /** The object is being admitted. Nothing will be written, so the plan should have all that it leads to in the end. */
  isAdmission?: boolean;
  /** Its writes are only played through. No pod or Job will get anywhere, so the plan should not wait for that. */
  isPreview?: boolean;
}

/** A part of an object's state: one replica, one needed Service. */
export interface Branch extends Health {
  name: string;
  /** Its place in a sequence, which is shown in order and not worst first. */
  step?: number;
  /** The cluster that it is in, or is, for a part that may be in another. */
  cluster?: string;
  /** What it counts as in that cluster's summary. */
  outcome?: string;
  /** When it is due to be deleted. */
  deletesAt?: string;
  children?: Branch[];
}

export interface BranchInput extends PlanInput {
  object: KubeObject;
  /** Why the API server refuses a write that is due, where a dry run can tell. */
  refusalOf(write: Write): Promise<string | undefined>;
}

/** What a deleted object has left behind for good. */
export interface Kept {
  ref: Ref;
  message: string;
  parts: { name: string; message: string }[];
}

/** The namespace and the name of the deleted objects to look for. Any, if absent. */
export interface KeptInput extends Pick<Context, "view"> {
  namespace?: string;
  name?: string;
}

/** A kind whose writes reach admission. Its objects are reconciled too, unless it has `onChangeOf`. */
export interface Admitted {
  resource: string;
  /** Their values are checked, and any other key of Pratique's is refused, before `check` has to think of it. */
  annotations?: Annotation[];
  /** For a kind that the feature brings. The CRD is loaded on demand, since most commands need no schema. */
  crd?: ApiResource & { load(): Promise<KubeObject> };
  /** Only writes that change an annotation whose key starts with this. They get no state. */
  onChangeOf?: string;
  /** With `onChangeOf`, they are mutated as well as checked. */
  mutates?: boolean;
  /** With `onChangeOf`, a CEL expression for more writes to check. */
  orWhen?: string;
  /** For a kind with `/scale`, the field that this sets. A write to it is checked as one to that field. */
  replicasAt?: string[];
  /** Subresources through which the annotations can be changed too. Writes to them are not mutated. */
  subresources?: string[];
}

/** A kind that plans may desire. Its watch and its RBAC rules follow from this. */
export interface Owned extends Policy, Pick<Watched, "isOptional"> {
  resource: string;
  /** Every namespace if absent. */
  namespace?: string;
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
  /** Pratique may have been given no right to it, or the cluster may not serve it, so it counts as stale only once it has worked. */
  isOptional?: boolean;
  /** Plans only get its objects, by names from `getNames`. So lists give none, and none is kept or wakes an owner. */
  namesOnly?: boolean;
}

export interface Permission {
  resource: string;
  subresource?: string;
  verbs: string[];
  /** Cluster-wide if absent. */
  namespace?: string;
  names?: string[];
  /** A ValidatingAdmissionPolicy holds Pratique to dry runs of it, which RBAC cannot say. */
  isDryRun?: boolean;
  /** The webhook does not get it, although it is a read. */
  isControllerOnly?: boolean;
  /** It is not Pratique's, but that of a ClusterRole of this name, for administrators to hand out. */
  role?: string;
}

/** Objects with these labels can be written or deleted only by someone who may do that in every namespace. */
export interface Protected {
  /** The end of its ValidatingAdmissionPolicy's name. */
  name: string;
  resources: string[];
  labels: Labels;
  /** What anyone else is told. */
  message: string;
}

/** Whoever changes the pods' spec in a workload with these labels is warned. */
export type Warned = Protected;

export interface Metric {
  type: "gauge" | "counter";
  name: string;
  help: string;
  labels: string[];
}

/**
 * A feature has no side effects: objects and a view go in; findings, desired objects and conditions come out.
 * Admission, the controller and the command line all run the same functions, each only on the kinds that it is `for`.
 */
export interface Feature {
  name: string;
  for: Admitted[];
  owns?: Owned[];
  /** The object as it should be stored. Idempotent; leaves what is malformed for `check` to refuse. */
  mutate?(input: Input): KubeObject | Promise<KubeObject>;
  /** What is wrong with the mutated object. */
  check?(input: Input): Finding[] | Promise<Finding[]>;
  /** What should exist because of the object. Nothing if it is none of this feature's business. */
  plan?(input: PlanInput): Plan | undefined | Promise<Plan | undefined>;

  // Few features need the rest.

  /** Features that are switched on along with this one. */
  requires?: string[];
  /**
   * The most that a write could need, for one that is stored with errors. A check that has met an error may not have
   * listed its rights, and the error can end with no further write. By default, every verb on all that the feature
   * `owns` and every verb of its roles. It is asked even while the feature is switched off.
   */
  rightsIfInvalid?(input: InvalidInput): Finding[] | Promise<Finding[]>;
  /** What is wrong with the object as it was sent, and that `mutate` repairs under `--enforcement warn`. */
  checkAsSent?(input: Input): Finding[];
  /** What plans read besides the kinds above. */
  watches?: Watched[];
  /** Rights that do not follow from `for`, `owns` and `watches`. */
  permissions?: Permission[];
  protects?: Protected;
  warnsOf?: Warned;
  metrics?: Metric[];
  /** Checks of objects that have not opted in, through a webhook that fails open. One feature has this. */
  preflight?: Preflight;
  /** Notes on what a write would lead to, for a dry run and for `pratique plan`. The object need not have opted in. */
  preview?: { resources: string[]; notes(input: Input): Promise<Finding[]> };
  /** How a new or changed object stands before the controller has seen it, if that is not just waiting for it. */
  initialHealth?(input: Input): Health[] | Promise<Health[]>;
  /** What `pratique status` shows under the object. */
  branches?(input: BranchInput): Promise<Branch[]>;
  /** What `pratique status` lists besides the objects. What its user may not read is left out, and is not unknown. */
  kept?(input: KeptInput): Promise<Found<Kept[]> | Unknown>;
  /**
   * The object whose plan looks after this one, for a feature that marks its objects itself, tells whose a stored one
   * is, and names those that should go. Called for every watched kind.
   */
  ownerOf?(ref: Ref, partial: PartialObjectMetadata): Ref | undefined;
}

/** The initial health of an object whose work the controller does. */
export const awaitingController = ({ old }: Input, wasInUse: (old: KubeObject) => boolean): Health => ({
  state: old && wasInUse(old) ? "updating" : "pending",
  message: "waiting for the controller; if this lasts, look at Pratique's log",
});
