import { has, pathOf } from "../../api/annotation.ts";
import { sameContent } from "../../api/content.ts";
import { NAMESPACES, SECRETS } from "../../api/resources.ts";
import { registrationsFrom, registrationsIn } from "../../api/registration.ts";
import { isTerminating, LOCAL, type Ref, type KubeObject } from "../../api/object.ts";
import { isSource, NAMESPACE_SELECTOR, REPLICATE_TO, REPLICATE_TO_CLUSTERS, TARGETING } from "../../api/source.ts";
import { firstFew, quote } from "../../api/text.ts";
import { getMetadata } from "../../api/view.ts";
import type { Input } from "../../framework/feature.ts";
import { error, warning, type Finding } from "../../framework/finding.ts";
import { ownNamespaces, type Settings } from "../../api/settings.ts";
import { checkGrant, needsGrantRight } from "./grant.ts";
import {
  askedBy,
  AXES,
  exceptionFor,
  grantFields,
  includesCluster,
  isEmpty,
  leavesNamespace,
  namesIn,
  reachesOut,
  type Scope,
} from "./targeting.ts";

/** How many named namespaces are looked up while the writer waits. The controller reports on all of them. */
const MAX_LOOK_UPS = 16;

/** Content is shared among replicas in memory, but each has metadata of its own. */
const MAX_METADATA = 1000;

/** What keeps an object from being a source at all. */
export function bars(settings: Settings, ref: Ref, source: KubeObject, asked: Scope | undefined): Finding[] {
  const findings: Finding[] = [];
  if (ownNamespaces(settings).includes(ref.namespace ?? "")) {
    const anchor = pathOf(TARGETING.find((annotation) => has(annotation, source)) ?? REPLICATE_TO);
    const message = "nothing is replicated out of Pratique's own namespaces; put the source in another";
    findings.push(error("wrong-namespace", anchor, message));
  }
  if (ref.resource === SECRETS && source.type === "kubernetes.io/service-account-token") {
    const message = "a service account token cannot be replicated; give each namespace its own service account";
    findings.push(error("not-replicable", ["type"], message));
  }
  if (ref.namespace === undefined) {
    const misplaced = [REPLICATE_TO, NAMESPACE_SELECTOR].filter((annotation) => has(annotation, source));
    const message = `${ref.resource} have no namespace; use ${REPLICATE_TO_CLUSTERS.key}`;
    findings.push(...misplaced.map((annotation) => error("conflicting-fields", pathOf(annotation), message)));
  }
  const { labels = {}, annotations = {}, finalizers = [] } = source.metadata;
  if (Object.keys(labels).length + Object.keys(annotations).length + finalizers.length > MAX_METADATA) {
    const what = `it has more than ${MAX_METADATA} labels, annotations and finalizers, which every replica would get`;
    findings.push(error("too-large", ["metadata"], `${what}; remove some`));
  }
  for (const { axis, list } of AXES) {
    if (asked && has(list, source) && isEmpty(asked[axis]))
      findings.push(error("invalid-value", pathOf(list), `names no ${axis}; add a name or a glob, or remove it`));
  }
  return findings;
}

async function notYetThere(settings: Settings, { ref, view }: Input, asked: Scope): Promise<Finding[]> {
  const findings: Finding[] = [];
  const names = includesCluster(asked, LOCAL) ? namesIn(asked.namespaces).filter((name) => name !== ref.namespace) : [];
  const clusters = namesIn(asked.clusters).filter((name) => name !== LOCAL);
  const [secrets, ...reads] = await Promise.all([
    clusters.length > 0 ? view.list(registrationsIn(settings.namespace)) : undefined,
    ...names.slice(0, MAX_LOOK_UPS).map((name) => getMetadata(view, { resource: NAMESPACES, name }, grantFields)),
  ]);
  const missing = names.filter((_, i) => reads[i]?.is === "missing").map(quote);
  if (missing.length > 0) {
    const message = `no namespace ${firstFew(missing, 5)} yet; the replica follows once it exists`;
    findings.push(warning("missing-object", pathOf(REPLICATE_TO), message));
  }
  if (secrets?.is !== "found") return findings;
  const registered = new Set(registrationsFrom(secrets.value).map(({ name }) => name));
  const strangers = clusters.filter((name) => !registered.has(name)).map(quote);
  if (strangers.length > 0) {
    const message = `no cluster ${firstFew(strangers, 5)} is registered yet`;
    findings.push(warning("missing-object", pathOf(REPLICATE_TO_CLUSTERS), message));
  }
  return findings;
}

/** A list takes the place of its default, so a source's first one can orphan the replicas that it has. */
function droppedDefaults({ ref, object, old }: Input, asked: Scope): Finding[] {
  const before = old && isSource(old) ? askedBy(ref, old) : undefined;
  if (!before || ref.namespace === undefined) return [];
  const wasInUse = { namespaces: reachesOut(before), clusters: leavesNamespace(ref, before) };
  // A cluster selector adds to its default, where a namespace selector takes its place.
  const replacers = { namespaces: [REPLICATE_TO, NAMESPACE_SELECTOR], clusters: [REPLICATE_TO_CLUSTERS] };
  return AXES.flatMap(({ axis, list, includes }) => {
    const [was, is] = [old, object].map((one) => replacers[axis].find((annotation) => has(annotation, one)));
    if (was || !is || !wasInUse[axis]) return [];
    const [name] = namesIn(before[axis]);
    if (name === undefined || includes(asked, name) || exceptionFor(asked[axis], name)) return [];
    const what = `it replaces the default, ${quote(name)}, so the replicas there may be orphaned and deleted`;
    return warning("deletes", pathOf(is), `${what}; to keep them, add ${quote(name)} to ${list.key}`);
  });
}

export async function checkSource(settings: Settings, input: Input): Promise<Finding[]> {
  const { ref, object, old } = input;
  const asked = askedBy(ref, object);
  const findings = bars(settings, ref, object, asked);
  if (old && isTerminating(old) && !sameContent(ref.resource, old, object)) {
    const message = "the source is being deleted, so its content cannot change; create it again once it is gone";
    findings.push(error("terminating", ["metadata", "deletionTimestamp"], message));
  }
  // It has no namespace to hold a grant, so its writer must be someone who could give one. Removing a list of
  // targets can add some, by dropping its exceptions.
  if (ref.namespace === undefined)
    findings.push(...needsGrantRight(input, TARGETING, "replicating a cluster-scoped object"));
  if (!asked) return findings;

  await input.nextSlice?.();
  const own = ownNamespaces(settings);
  for (const name of namesIn(asked.namespaces).filter((one) => one !== ref.namespace && own.includes(one))) {
    const message = `${quote(name)} is Pratique's own namespace, and never a target; remove it`;
    findings.push(error("wrong-namespace", pathOf(REPLICATE_TO), message));
  }
  await input.nextSlice?.();
  const staysHome = !reachesOut(asked) && !leavesNamespace(ref, asked);
  if (staysHome && findings.length === 0) {
    const message = "the only target is the source's own place, so nothing is copied";
    return [warning("no-effect", pathOf(REPLICATE_TO), message)];
  }
  const looked = await Promise.all([
    ref.namespace === undefined || staysHome ? [] : checkGrant(input, asked),
    notYetThere(settings, input, asked),
  ]);
  return [...findings, ...droppedDefaults(input, asked), ...looked.flat()];
}
