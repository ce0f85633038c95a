import { timeSliced } from "../../../api/event-loop.ts";
import { sameJson } from "../../../api/json.ts";
import { refKey, type KubeObject, type Ref } from "../../../api/object.ts";
import { CONFIG_MAPS, SECRETS, shortName } from "../../../api/resources.ts";
import type { Settings } from "../../../api/settings.ts";
import { quote } from "../../../api/text.ts";
import type { Input } from "../../../framework/feature.ts";
import {
  asError,
  asWarning,
  lineOf,
  requirement,
  warning,
  type Access,
  type Finding,
} from "../../../framework/finding.ts";
import { forInvalid } from "../../../apply/permissions.ts";
import { delayOf } from "../annotations.ts";
import { checkShape, fateUnder, renaming } from "../check-shape.ts";
import { checkTargets } from "../check-targets.ts";
import { notGranted } from "../grant.ts";
import { checkApproval, checkRollout, rightToLastGood } from "../rollout/check.ts";
import { typeMeantBy } from "../shape/data.ts";
import { cappedOnDelete, notShared, sharingOf } from "../sharing.ts";
import { isRenamed, type Spec } from "../spec.ts";
import { checkOverrides } from "./check-overrides.ts";
import { problemsOfStoredSource, SOURCE_PATH, specOfReplication } from "./spec.ts";

/**
 * The source's owner has agreed to a plain copy. Anything more, a tenant must be allowed to do by hand: make an object
 * of its own choosing, read a Secret, or overwrite and delete what is there.
 */
function rightsForRequest(spec: Spec): Finding[] {
  const { owner, source, replica, overrides, adopt = "never", form } = spec;
  const [resource, namespace, what] = [replica.resource, owner.namespace, shortName(replica)];
  const needs: Finding[] = [];
  const field = isRenamed(spec) || spec.type !== undefined ? "as" : spec.metadata?.named.size ? "metadata" : undefined;
  if (field ?? overrides.length > 0) {
    const path = field ? form.pathOf(field) : ["spec", "overrides"];
    needs.push(requirement(path, { verb: "create", resource, namespace }, `creating ${what}`));
  }
  // Whether a patch applies tells something of the data.
  if (source.resource === SECRETS && (resource === CONFIG_MAPS || overrides.length > 0)) {
    const access = { verb: "get", resource: SECRETS, namespace, name: source.name };
    const path = resource === CONFIG_MAPS ? form.pathOf("as") : ["spec", "overrides"];
    needs.push(requirement(path, access, `reading ${shortName(source)}`));
  }
  for (const verb of adopt === "never" ? [] : ["update", "delete"])
    needs.push(
      requirement(form.pathOf("adopt"), { verb, resource, namespace, name: replica.name }, `adopting ${what}`),
    );
  return needs;
}

/** The source of a request, or its refusal. One that is stored already can still be edited. */
async function sharedSource(
  { view }: Input,
  spec: Spec,
  before: Spec | undefined,
): Promise<[KubeObject | undefined, Finding[]]> {
  const sharing = await sharingOf(view, spec);
  if (sharing.is === "unknown")
    return [undefined, [warning("unchecked", SOURCE_PATH, `could not check that it is shared: ${sharing.why}`)]];
  if (sharing.is === "refused") {
    const isStored = before && refKey(before.source) === refKey(spec.source);
    return [undefined, [notGranted(!isStored, SOURCE_PATH, notShared(spec))]];
  }
  const limit = cappedOnDelete(spec, sharing.source);
  const isCapped = spec.onDelete !== undefined && delayOf(limit) < delayOf(spec.onDelete);
  const message = `a copy outlasts its sharing by no more than the source's on-delete, which is ${limit.trim()}`;
  return [sharing.source, isCapped ? [warning("no-effect", spec.form.pathOf("onDelete"), message)] : []];
}

const readingOf = ({ resource, namespace, name }: Ref): Access => ({ verb: "get", resource, namespace, name });

/** A source in the Replication's own namespace, unless its writer may not read that. */
async function ownSource({ view, writerMay }: Input, { source }: Spec): Promise<[KubeObject | undefined, Finding[]]> {
  const access = readingOf(source);
  const needs = requirement(SOURCE_PATH, access, `copying ${shortName(source)}`);
  if (writerMay && !(await writerMay(access))) return [undefined, [needs]];
  const read = await view.get(source);
  if (read.is === "found") return [read.value, [needs]];
  const remark =
    read.is === "missing"
      ? warning("missing-object", SOURCE_PATH, `no ${shortName(source)} yet; the replicas follow once it exists`)
      : warning("unchecked", SOURCE_PATH, `could not check ${shortName(source)}: ${read.why}`);
  return [undefined, [needs, remark]];
}

/**
 * What depends on the source's data is only a warning, since the same apply may change that too. A Secret's type and
 * whether it is a replica do not change in that way.
 */
async function checkAgainst(
  settings: Settings,
  input: Input,
  now: { spec: Spec; source: KubeObject },
  before?: Spec,
): Promise<Finding[]> {
  const isSameSource = before && refKey(before.source) === refKey(now.spec.source);
  const stored = isSameSource ? { ...now, spec: before } : undefined;
  const invalid = problemsOfStoredSource(now.spec, now.source);
  if (invalid.length > 0) return invalid.map(stored ? asWarning : asError);
  await input.nextSlice?.();
  const { shape, problems, warnings } = checkShape(settings, now, stored);
  const known = stored && problems.length > 0 ? checkShape(settings, stored, stored).problems.map(lineOf) : [];
  const faults = problems.map((one) =>
    (["required", "too-large"].includes(one.code) && !known.includes(lineOf(one)) ? asError : asWarning)(one),
  );
  return [
    ...faults,
    ...warnings,
    ...(problems.length > 0 ? [] : await checkOverrides(settings, input, now.spec, shape.object)),
  ];
}

/** For a source that is not there, in place of another. */
function switchedAway(spec: Spec, before: Spec | undefined): Finding[] {
  const fate = fateUnder(spec.onDelete ?? before?.onDelete);
  if (!before || refKey(before.source) === refKey(spec.source) || fate === "kept") return [];
  return [warning("deletes", SOURCE_PATH, `the replicas of ${shortName(before.source)} are orphaned, and ${fate}`)];
}

function mistypedType({ type = "" }: Spec): Finding[] {
  const meant = typeMeantBy(type);
  const message = `${quote(type)} means nothing to Kubernetes; did you mean ${quote(meant ?? "")}?`;
  return meant === undefined ? [] : [warning("no-effect", ["spec", "as", "type"], message)];
}

export async function checkReplication(settings: Settings, given: Input): Promise<Finding[]> {
  // However small the Replication is, its source may be large.
  const input = { ...given, nextSlice: given.nextSlice ?? timeSliced() };
  const { ref, object, old } = input;
  const { spec, problems } = specOfReplication(settings, ref, object);
  if (!spec) return problems.map(asError);
  // The rest is for whoever writes the spec. The controller reports on it by itself.
  if (sameJson(old?.spec, object.spec)) return checkApproval(input, spec);
  await input.nextSlice();
  const before = old && specOfReplication(settings, ref, old).spec;
  const [[source, remarks], targets, staged] = await Promise.all([
    spec.isRequest ? sharedSource(input, spec, before) : ownSource(input, spec),
    spec.isRequest
      ? rightsForRequest(spec)
      : checkTargets(settings, input, { spec, before: before?.isRequest ? undefined : before }),
    checkRollout(settings, input, spec, before),
  ]);
  const isMoot = !spec.allowsDetach && /^hold$/i.test(String(spec.form.given("onDrift")));
  return [
    ...remarks,
    ...targets,
    ...staged,
    ...checkApproval(input, spec),
    ...renaming(spec, before),
    ...mistypedType(spec),
    ...(remarks.some((one) => "code" in one && one.code === "missing-object") ? switchedAway(spec, before) : []),
    ...(isMoot
      ? [warning("no-effect", spec.form.pathOf("onDrift"), "with allowDetach: false, an edit is always overwritten")]
      : []),
    ...(source ? await checkAgainst(settings, input, { spec, source }, before) : []),
  ];
}

/**
 * A spec that is read has its rights listed in full, and so has any change to one. But other settings, such as more
 * `--replicate-kinds`, can make a draft valid with no write.
 */
export async function rightsForInvalid(settings: Settings, input: Input): Promise<Finding[]> {
  const { ref, object, old } = input;
  const { draft } = specOfReplication(settings, ref, object);
  if (!draft || sameJson(old?.spec, object.spec)) return [];
  if (!draft.isRequest)
    return [
      ...forInvalid([readingOf(draft.source)]),
      ...(draft.rollout ? await rightToLastGood(settings, input, draft) : []),
    ];
  // It holds on to the copy that it has, even once sharing ends.
  const kinds = old ? settings.replicateKinds : [];
  const copying = kinds.map((resource) => ({ verb: "create", resource, namespace: ref.namespace }));
  return [...rightsForRequest(draft), ...forInvalid(copying)];
}
