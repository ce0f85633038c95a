import { has, isMalformed, pathOf, textOf, valueOf, type Annotation } from "../../api/annotation.ts";
import { sameContent } from "../../api/content.ts";
import { DATA_RESOURCES } from "../../api/data.ts";
import { isTerminating } from "../../api/object.ts";
import { namesACluster, PULL_NAMESPACES } from "../../api/registration.ts";
import { ownNamespaces, type Settings } from "../../api/settings.ts";
import { isSource, REPLICATE_TO, TARGETING } from "../../api/source.ts";
import type { Input } from "../../framework/feature.ts";
import { asError, error, warning, type Finding } from "../../framework/finding.ts";
import { ON_DELETE, POLICIES, REPLICATE, REPLICATE_AS, REPLICATE_KEYS, SHAPING, SHARE_WITH } from "./annotations.ts";
import { problemsOfSource, problemsOfSpec, hasNoKeys, OUT_OF_OWN_NAMESPACE } from "./validation.ts";
import { checkShape, fateUnder, renaming } from "./check-shape.ts";
import { checkTargets } from "./check-targets.ts";
import { gapsIn, grantIn, needsGrantRight, notGranted } from "./grant.ts";
import { initialOf } from "./kinds.ts";
import { narrowedSharing } from "./narrowing.ts";
import { entriesOf, picked } from "./shape/data.ts";
import { FOR_REQUESTS } from "./sharing.ts";
import { anchorIn, annotationForm, specOfSource } from "./spec.ts";
import { AXES, isEmpty, scopeOf } from "./targeting.ts";

/**
 * A cluster-scoped source has no namespace to hold a grant, so its writer must be someone who could give one. Removing a
 * list of targets can add some, by dropping its exceptions, and a name decides what is made.
 */
export const rightsForSource = (input: Input): Finding[] =>
  input.ref.namespace === undefined && TARGETING.some((annotation) => has(annotation, input.object))
    ? needsGrantRight(input, [...TARGETING, REPLICATE_AS], "replicating a cluster-scoped object")
    : [];

async function checkSource(settings: Settings, input: Input): Promise<Finding[]> {
  const { ref, object, old } = input;
  const findings: Finding[] = problemsOfSource(ref.resource, object).map(asError);
  if (old && isTerminating(old) && !sameContent(ref.resource, old, object)) {
    const message = "the source is being deleted, so its content cannot change; create it again once it is gone";
    findings.push(error("terminating", ["metadata", "deletionTimestamp"], message));
  }
  findings.push(...rightsForSource(input));
  const spec = specOfSource(ref, object);
  if (!spec) return findings;
  const isShapeRead = !SHAPING.some((annotation) => isMalformed(annotation, object));
  const invalid = problemsOfSpec(settings, isShapeRead ? spec : { ...spec, replica: ref, keys: undefined });
  const before = old === object ? spec : old && isSource(old) ? specOfSource(ref, old) : undefined;
  const targets = await checkTargets(settings, input, { spec, before });
  if (findings.some(({ is }) => is === "error") || invalid.length > 0 || !isShapeRead)
    return [
      ...findings,
      ...invalid.map(asError),
      ...targets.filter((one) => !("code" in one && one.code === "no-effect")),
    ];
  await input.nextSlice?.();
  const { problems, warnings } = checkShape(
    settings,
    { spec, source: object },
    old && before && { spec: before, source: old },
  );
  return [...findings, ...problems.map(asError), ...targets, ...renaming(spec, before), ...warnings];
}

/** What is wrong with sharing an object, besides what would be wrong with it as a source. */
async function checkShared(settings: Settings, { ref, object, old, view }: Input): Promise<Finding[]> {
  const [path, namespaces] = [pathOf(SHARE_WITH), valueOf(SHARE_WITH, object)];
  if (!namespaces) return [];
  if (ref.namespace === undefined) return [error("wrong-kind", path, `${ref.resource} have no namespace; remove this`)];
  if (ownNamespaces(settings).includes(ref.namespace)) return [error("wrong-namespace", path, OUT_OF_OWN_NAMESPACE)];
  if (isEmpty(namespaces))
    return [error("invalid-value", path, "names no namespaces; add a name or a glob, or remove it")];
  const grant = await grantIn(view, ref.namespace, path);
  if ("is" in grant) return [grant];
  const [asked, before] = [namespaces, valueOf(SHARE_WITH, old)].map(
    (list) => list && scopeOf(ref, { namespaces: list }, false),
  );
  const gapIn = (skip?: typeof before): string | undefined =>
    asked && gapsIn(grant.home, grant.granted, asked, AXES[0], skip);
  const opened = textOf(SHARE_WITH, object) === textOf(SHARE_WITH, old) ? undefined : gapIn(before);
  const gap = opened ?? gapIn();
  return gap === undefined ? [] : [notGranted(opened !== undefined, path, gap)];
}

/** What is wrong with an object that is only shared. Whoever asks for it chooses the rest of its shape. */
function checkOffer({ ref, object }: Input): Finding[] {
  const keys = valueOf(REPLICATE_KEYS, object);
  const findings: Finding[] = problemsOfSource(ref.resource, object).map(asError);
  const path = pathOf(REPLICATE_KEYS);
  if (!keys) return findings;
  if (!DATA_RESOURCES.includes(ref.resource)) return [...findings, error("wrong-kind", path, hasNoKeys(ref.resource))];
  const { problems } = picked(entriesOf(ref.resource, initialOf(ref.resource, object, true)), keys);
  return [...findings, ...problems.map(({ code, message, hint = "" }) => error(code, path, message + hint))];
}

/** An object that stops being a source or being shared has no state left to tell of its orphans, so its writer is told. */
function optingOut(input: Input): Finding[] {
  const { object, old } = input;
  const fate = fateUnder(textOf(ON_DELETE, object) ?? textOf(ON_DELETE, old));
  if (!old || fate === "kept") return [];
  const findings = narrowedSharing(input, fate);
  if (isSource(old) && !isSource(object))
    findings.push(
      warning("deletes", anchorIn(annotationForm(old)), `without it, any replicas are orphaned, and ${fate}`),
    );
  if (has(SHARE_WITH, old) && !has(SHARE_WITH, object))
    findings.push(
      warning("deletes", pathOf(SHARE_WITH), `without it, any copies that were asked for are orphaned, and ${fate}`),
    );
  return findings;
}

/** On opting out, the rest is for the replicas that are left. And `replicate` keeps any object from being adopted. */
function idle({ object, old }: Input): Finding[] {
  const inUse: Annotation[] = has(SHARE_WITH, object) ? FOR_REQUESTS : [REPLICATE];
  return (isSource(old) ? [] : [...POLICIES, ...SHAPING])
    .filter((annotation) => has(annotation, object) && !inUse.includes(annotation))
    .map((annotation) => warning("no-effect", pathOf(annotation), `does nothing without ${REPLICATE_TO.key}`));
}

/** What is wrong with the replication annotations of an object that is no replica. */
export function checkAnnotated(settings: Settings, input: Input): Finding[] | Promise<Finding[]> {
  const { object } = input;
  const isShared = has(SHARE_WITH, object);
  if (has(PULL_NAMESPACES, object) && !namesACluster(object))
    return [error("wrong-kind", pathOf(PULL_NAMESPACES), "belongs on the Secret that registers a cluster; remove it")];
  if (!isSource(object) && !isShared) return [...optingOut(input), ...idle(input)];
  const own = isSource(object) ? checkSource(settings, input) : [...checkOffer(input), ...idle(input)];
  const all = Promise.all([own, isShared ? checkShared(settings, input) : []]);
  return all.then((lists) => [...lists.flat(), ...optingOut(input)]);
}
