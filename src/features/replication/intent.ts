import { ADOPT, has, hasTypoOf, isMalformed, isReplica, textOf } from "../../api/annotation.ts";
import { anError, type Health } from "../../api/health.ts";
import { valueAt } from "../../api/json.ts";
import {
  isLocal,
  isTerminating,
  LOCAL,
  type KubeObject,
  type PartialObjectMetadata,
  type Ref,
} from "../../api/object.ts";
import { NAMESPACES, shortName } from "../../api/resources.ts";
import type { Settings } from "../../api/settings.ts";
import { isSource, TARGETING } from "../../api/source.ts";
import { quote } from "../../api/text.ts";
import { getMetadata, type View } from "../../api/view.ts";
import type { PlanInput } from "../../framework/feature.ts";
import { lineOf } from "../../framework/finding.ts";
import { ON_DELETE, POLICIES, REPLICATE, SHAPING } from "./annotations.ts";
import { problemsOfSource, problemsOfSpec } from "./validation.ts";
import { isSwitchedOff } from "./guard.ts";
import { sourceNamedBy } from "./replications/source.ts";
import { REPLICATIONS } from "./resources.ts";
import { shapeOf, type Shape } from "./shape/shape.ts";
import { cappedOnDelete, notShared, sharingOf, type Sharing } from "./sharing.ts";
import { hasMalformedOption, specOfSource, type Spec } from "./spec.ts";
import { grantedBy, grantFields, exactly, type Scope } from "./targeting.ts";

/** What is wanted, and may be had. */
export interface Intent {
  spec: Spec;
  /** The object that asks: the source itself, or the Replication. */
  owner: KubeObject;
  source: KubeObject;
  granted: Scope;
  /** The Namespace that holds the grant. A cluster-scoped source has none, and a tenant is not shown it. */
  home?: PartialObjectMetadata;
  shapeFor: (isSameCluster: boolean) => Shape;
  /** In a rollout, that of its content. */
  revision?: string;
  /** Its content is older than the source's on purpose. */
  isLastGood?: boolean;
}

/** Where replicas may be, or why that cannot be told. */
export type Grant = { granted: Scope; home?: PartialObjectMetadata } | { doubt: string };

/** How an owner stands. Without an intent it has no targets, and its replicas are orphans unless it is at a standstill. */
export interface Standing {
  intent?: Intent;
  spec?: Spec;
  /** A Replication's source, as far as it may be seen. */
  source?: KubeObject;
  /** Absent for what needs none, or has no say. */
  grant?: Grant;
  /** Asks the API server itself for the grant. */
  grantNow?: (view: View) => Promise<Grant>;
  /** Why something that is in use has no intent. */
  health?: Health;
  /** It is paused, invalid or being deleted, so nothing is written or deleted within its grant. */
  isAtStandstill?: boolean;
  /** It is an invalid request. What it has in its own namespace takes no grant, and all else does. */
  keepsOwnCopy?: boolean;
  /** The policy that it asks for its orphans. */
  onDelete?: string;
  /** The policy of a source that is no longer shared with it. */
  sharedFor?: string;
}

export const PAUSED: Health = { state: "paused", message: `paused; remove ${REPLICATE.key} to resume` };
const paused = (message: string): Health => ({ state: "paused", message });
const TERMINATING = paused("being deleted; its replicas stay as they are until it is gone");

const still = (health: Health): Standing => ({ health, isAtStandstill: true });
const invalid = (noun: string, why = ""): Standing =>
  still(anError(`${why && `${why}; `}nothing is copied or deleted until the ${noun} is valid`));

async function grantOf(view: View, { cluster, namespace = "" }: Ref, options?: { live: boolean }): Promise<Grant> {
  const home = await getMetadata(view, { cluster, resource: NAMESPACES, name: namespace }, grantFields, options);
  const what = `the grant of namespace ${quote(namespace)}`;
  if (home.is === "unknown") return { doubt: `${what} cannot be read: ${home.why}` };
  if (home.is === "missing") return { doubt: `${what} is gone` };
  const granted = grantedBy(home.value);
  return granted ? { granted, home: home.value } : { doubt: `${what} is malformed; correct its annotations` };
}

async function withGrant(view: View, ref: Ref): Promise<Standing> {
  if (ref.namespace === undefined) return {};
  return { grant: await grantOf(view, ref), grantNow: (live) => grantOf(live, ref, { live: true }) };
}

/** The part of an intent that says what replicas hold. */
export function shaping(
  settings: Settings,
  spec: Spec,
  source: KubeObject,
): Pick<Intent, "spec" | "source" | "shapeFor"> {
  const shapes = new Map<boolean, Shape>();
  function shapeFor(isSameCluster: boolean): Shape {
    const shape = shapes.get(isSameCluster) ?? shapeOf(settings, spec, source, isSameCluster);
    shapes.set(isSameCluster, shape);
    return shape;
  }
  return { spec, source, shapeFor };
}

/** In doubt about the grant, nothing is written and nothing is deleted. */
function intending(
  settings: Settings,
  parts: Pick<Intent, "spec" | "owner" | "source">,
  grant: Grant | undefined,
): Standing {
  if (grant && "doubt" in grant) return still(anError(grant.doubt));
  const { spec, owner, source } = parts;
  return { intent: { ...shaping(settings, spec, source), owner, granted: spec.asked, ...grant } };
}

/** `object` may be no source, and then has a say only in what becomes of the replicas that it had. */
async function standingOfSource(
  settings: Settings,
  { ref, view, nextSlice }: PlanInput,
  object: KubeObject,
): Promise<Standing> {
  if (!isReplica(object) && hasTypoOf([...TARGETING, ...POLICIES, ...SHAPING, ADOPT], object))
    return { ...(await withGrant(view, ref)), ...invalid("source") };
  if (!isSource(object) && (!has(ON_DELETE, object) || isReplica(object))) return {};
  const onDelete = isMalformed(ON_DELETE, object) ? undefined : textOf(ON_DELETE, object);
  const common = { ...(await withGrant(view, ref)), onDelete };
  if (!isSource(object)) return common;
  if (isSwitchedOff(object) || isTerminating(object))
    return { ...common, ...still(isSwitchedOff(object) ? PAUSED : TERMINATING) };
  await nextSlice?.();
  const spec = hasMalformedOption(object) ? undefined : specOfSource(ref, object);
  if (!spec || problemsOfSpec(settings, spec).length + problemsOfSource(ref.resource, object).length > 0)
    return { ...common, ...invalid("source") };
  return { ...common, spec, ...intending(settings, { spec, owner: object, source: object }, common.grant) };
}

/** Sharing is a grant of one place. */
function asGrant(spec: Spec, sharing: Sharing): Grant {
  if (sharing.is === "unknown")
    return { doubt: `${shortName(spec.source)} or its grant cannot be read: ${sharing.why}` };
  if (sharing.is === "refused" && sharing.isInDoubt) return { doubt: notShared(spec) };
  return { granted: sharing.is === "shared" ? spec.asked : { namespaces: exactly(), clusters: exactly(LOCAL) } };
}

/** A tenant's Replication, as far as its source. */
async function requested(view: View, spec: Spec): Promise<Standing> {
  const sharing = await sharingOf(view, spec);
  const grant = asGrant(spec, sharing);
  const common = {
    spec,
    grant,
    grantNow: async (live: View) => asGrant(spec, await sharingOf(live, spec, { live: true })),
  };
  if ("doubt" in grant) return { ...common, ...still(anError(grant.doubt)) };
  if (sharing.is !== "shared") {
    const sharedFor = sharing.is === "refused" ? sharing.onDelete : undefined;
    return { ...common, health: anError(notShared(spec)), onDelete: spec.onDelete, sharedFor };
  }
  const { source } = sharing;
  const onDelete = cappedOnDelete(spec, source);
  const shared = { ...common, spec: { ...spec, onDelete }, source, onDelete };
  return isSwitchedOff(source) ? { ...shared, ...still(paused("its source is paused")) } : shared;
}

/** A Replication of a source in its own namespace, as far as that source. */
async function pushed(view: View, spec: Spec): Promise<Standing> {
  const [granted, read] = await Promise.all([withGrant(view, spec.owner), view.get(spec.source)]);
  const common = { ...granted, spec, onDelete: spec.onDelete };
  if (read.is === "found") return { ...common, source: read.value };
  const what = shortName(spec.source);
  if (read.is === "unknown") return { ...common, ...still(anError(`${what} cannot be read: ${read.why}`)) };
  return { ...common, health: { state: "pending", message: `its source, ${what}, does not exist in this namespace` } };
}

async function standingOfReplication(
  settings: Settings,
  { ref, view }: PlanInput,
  owner: KubeObject,
): Promise<Standing> {
  const { problemsOfStoredSource, specOfReplication } = await import("./replications/spec.ts");
  const { spec } = specOfReplication(settings, ref, owner);
  const isRequest = sourceNamedBy(settings, ref, owner).namespace !== ref.namespace;
  // A request is for the cluster that it is in.
  if (isRequest && !isLocal(ref)) return {};
  const unread = async (): Promise<Standing> => ({ ...(await withGrant(view, ref)), keepsOwnCopy: isRequest });
  const found = await (spec ? (isRequest ? requested : pushed)(view, spec) : unread());
  if (valueAt(owner.spec, "paused") === true)
    return { ...found, ...still(paused("paused; remove spec.paused to resume")) };
  if (isTerminating(owner)) return { ...found, ...still(TERMINATING) };
  if (!found.spec) return { ...found, ...invalid("Replication") };
  const { source } = found;
  if (!source || found.health) return found;
  if (isTerminating(source)) return { ...found, ...still(paused(`its source is ${TERMINATING.message}`)) };
  const [problem] = problemsOfStoredSource(found.spec, source);
  if (problem) return { ...found, ...invalid("source", lineOf(problem)) };
  return { ...found, ...intending(settings, { spec: found.spec, owner, source }, found.grant) };
}

/** Reads what a source's annotations or a Replication come to. The object may be neither, or gone. */
export function standingOf(settings: Settings, input: PlanInput): Promise<Standing> {
  const { ref, object } = input;
  if (!object) return Promise.resolve({});
  return (ref.resource === REPLICATIONS ? standingOfReplication : standingOfSource)(settings, input, object);
}
