import { matchesGlob } from "../../api/name-list.ts";
import { didYouMean } from "../../api/nearest.ts";
import { LOCAL, type PartialObjectMetadata } from "../../api/object.ts";
import { valueIfFound } from "../../api/read.ts";
import { NAMESPACES } from "../../api/resources.ts";
import { isExcluded, keepsOutOf, ownNamespaces, type Settings } from "../../api/settings.ts";
import { firstFew, quote } from "../../api/text.ts";
import { getMetadata, type Read } from "../../api/view.ts";
import { namespaceFields } from "../../framework/fan-out.ts";
import type { Input } from "../../framework/feature.ts";
import { error, warning, type Finding } from "../../framework/finding.ts";
import { checkGrant, grantIn, notGranted, outsideGrant, type Granted } from "./grant.ts";
import { narrowedTargets } from "./narrowing.ts";
import { sitesFor, whyNotPulled, type Site } from "./sites.ts";
import { anchorIn, type Spec } from "./spec.ts";
import { AXES, exceptionFor, hasLocalPlace, includesCluster, includesNamespace, namesIn } from "./targeting.ts";
import { reachesOut, turnsOnLabels, type Scope } from "./targeting.ts";

/** How many named namespaces are looked up while the writer waits. The controller reports on all of them. */
const MAX_LOOK_UPS = 16;

/** Each is compared with every glob. */
const MAX_EXCEPTIONS = 10;

const WORDS_FOR_ALL = ["all", "any", "true", "yes"];

/** The targets that can be known while the writer waits. */
export interface KnownTargets {
  /** Named namespaces of this cluster, with how reading each went. */
  namespaces: [string, Read<PartialObjectMetadata>][];
  /** Every cluster, unless they could not be read or none but this one is asked for. */
  sites: Site[] | undefined;
}

export async function knownTargets(settings: Settings, { ref, view }: Input, { asked }: Spec): Promise<KnownTargets> {
  const names = (includesCluster(asked, LOCAL) ? namesIn(asked.namespaces) : [])
    .filter((name) => asked.isRenamed === true || name !== ref.namespace)
    .slice(0, MAX_LOOK_UPS);
  const [sites, ...namespaces] = await Promise.all([
    reachesOut(asked) ? sitesFor(settings, ref, view) : undefined,
    ...names.map(async (name): Promise<KnownTargets["namespaces"][number]> => [
      name,
      await getMetadata(view, { resource: NAMESPACES, name }, namespaceFields),
    ]),
  ]);
  return { namespaces, sites: valueIfFound(sites) };
}

function notYetThere(spec: Spec, { namespaces, sites }: KnownTargets, granted: Scope | undefined): Finding[] {
  const { asked, form } = spec;
  const findings: Finding[] = [];
  const missing = namespaces.filter(([, read]) => read.is === "missing").map(([name]) => name);
  if (missing.length > 0) {
    const meansAll = missing.some((name) => WORDS_FOR_ALL.includes(name));
    const next = meansAll ? 'for all that are granted, write "*"' : "the replica follows once it exists";
    const message = `no namespace ${firstFew(missing.map(quote), 5)} yet; ${next}`;
    findings.push(warning("missing-object", anchorIn(form, "namespaces"), message));
  }
  if (!sites) return findings;
  const unregistered = namesIn(asked.clusters).filter((name) => !sites.some((site) => site.name === name));
  const [first] = unregistered;
  if (first !== undefined) {
    // A tenant is told only of clusters that it may use.
    const hint = didYouMean(
      first,
      sites.map(({ name }) => name).filter((name) => granted && includesCluster(granted, name)),
    );
    const message = `no cluster ${firstFew(unregistered.map(quote), 5)} is registered yet${hint}`;
    findings.push(warning("missing-object", form.pathOf("clusters"), message));
  }
  for (const site of sites.filter(({ name, labels, pulls }) => pulls && includesCluster(asked, name, labels))) {
    const why = whyNotPulled(spec, site);
    const anchor = anchorIn(
      form,
      ...(includesCluster(asked, site.name) ? [] : ["clusterSelector" as const]),
      "clusters",
    );
    if (why !== undefined)
      findings.push(warning("no-effect", anchor, `${quote(site.name)} will get no replica: ${why}`));
  }
  return findings;
}

/** Named namespaces that only the grant's selector could take in, and whose labels it does not match. */
function unselected({ home, granted }: Granted, spec: Spec, before: Spec | undefined, known: KnownTargets): Finding[] {
  const names = known.namespaces.flatMap(([name, read]) =>
    read.is === "found" &&
    turnsOnLabels(granted, name) &&
    !includesNamespace(granted, name, read.value.metadata.labels ?? {})
      ? name
      : [],
  );
  const added = names.filter((name) => !before?.asked.namespaces.names.has(name));
  if (names.length === 0) return [];
  const message = outsideGrant(AXES[0], added.length > 0 ? added : names, granted.namespaces, home);
  return [notGranted(added.length > 0, anchorIn(spec.form, "namespaces"), message)];
}

/** A list takes the place of its default, so the first one can orphan the replicas that there are. */
function droppedDefaults({ owner, asked, form }: Spec, before: Spec | undefined): Finding[] {
  if (!before || owner.namespace === undefined) return [];
  const wasInUse = {
    namespaces: reachesOut(before.asked) || before.asked.isRenamed,
    clusters: hasLocalPlace(owner, before.asked),
  };
  // A cluster selector adds to its default, where a namespace selector takes its place.
  const replacers = { namespaces: ["namespaces", "namespaceSelector"], clusters: ["clusters"] } as const;
  return AXES.flatMap(({ axis, includes }) => {
    const [was, is] = [before.form, form].map((one) => replacers[axis].find((field) => one.given(field) !== undefined));
    if (was || !is || !wasInUse[axis]) return [];
    const [name] = namesIn(before.asked[axis]);
    if (name === undefined || includes(asked, name) || exceptionFor(asked[axis], name)) return [];
    const what = `it replaces the default, ${quote(name)}, so the replicas there may be orphaned and deleted`;
    return warning("deletes", form.pathOf(is), `${what}; to keep them, add ${quote(name)} to ${form.nameOf(axis)}`);
  });
}

/** A new exception that takes out nothing is likely a typo, and the target that it was meant for gets a replica. */
function idleExceptions({ asked, form }: Spec, before: Spec | undefined): Finding[] {
  return AXES.flatMap(({ axis }) => {
    const { names, globs, selector, exceptions } = asked[axis];
    const known = new Set(before?.asked[axis].exceptions);
    const idle = (selector ? [] : exceptions)
      .filter((name) => !name.includes("*") && !known.has(name))
      .slice(0, MAX_EXCEPTIONS)
      .filter((name) => globs.length > 0 && !names.has(name) && !globs.some((glob) => matchesGlob(glob, name)));
    const what = firstFew(
      idle.map((name) => quote(`!${name}`)),
      5,
    );
    const message = `${what} excepts nothing, since no glob in the list matches that name`;
    return idle.length > 0 ? warning("no-effect", form.pathOf(axis), message) : [];
  });
}

/** A name that is excluded here may still be a target in another cluster. The controller reports on one that is stored. */
function excludedTargets(settings: Settings, { owner, asked, form }: Spec, before: Spec | undefined): Finding[] {
  return (includesCluster(asked, LOCAL) ? namesIn(asked.namespaces) : [])
    .filter((namespace) => namespace !== owner.namespace && isExcluded(settings, { namespace }))
    .map((name) => {
      const isRefused = !reachesOut(asked) && !before?.asked.namespaces.names.has(name);
      const message = `${keepsOutOf(name)}, so it gets no replica${reachesOut(asked) ? " in this cluster" : "; remove it"}`;
      return (isRefused ? error : warning)("wrong-namespace", form.pathOf("namespaces"), message);
    });
}

/** What is wrong with where a spec asks to go. `before` is that of the stored object. */
export async function checkTargets(
  settings: Settings,
  input: Input,
  { spec, before }: { spec: Spec; before: Spec | undefined },
): Promise<Finding[]> {
  const { owner, asked, form } = spec;
  await input.nextSlice?.();
  const own = ownNamespaces(settings);
  const findings: Finding[] = namesIn(asked.namespaces)
    .filter((name) => name !== owner.namespace && own.includes(name))
    .map((name) => `${quote(name)} is Pratique's own namespace, and never a target; remove it`)
    .map((message) => error("wrong-namespace", form.pathOf("namespaces"), message));
  await input.nextSlice?.();
  const staysHome =
    !reachesOut(asked) && !hasLocalPlace(owner, asked) && !(owner.namespace === undefined && asked.isRenamed);
  if (staysHome) {
    const message = "the only target is the source's own place, so nothing is copied";
    return findings.length > 0
      ? findings
      : [warning("no-effect", form.pathOf("namespaces"), message), ...narrowedTargets(spec, before)];
  }
  const [grant, known] = await Promise.all([
    owner.namespace === undefined ? undefined : grantIn(input.view, owner.namespace, anchorIn(form, "namespaces")),
    knownTargets(settings, input, spec),
  ]);
  const gaps = !grant
    ? []
    : "is" in grant
      ? [grant]
      : [...checkGrant(grant, spec, before), ...unselected(grant, spec, before, known)];
  return [
    ...findings,
    ...excludedTargets(settings, spec, before),
    ...droppedDefaults(spec, before),
    ...narrowedTargets(spec, before),
    ...gaps,
    ...idleExceptions(spec, before),
    ...notYetThere(spec, known, grant && "granted" in grant ? grant.granted : undefined),
  ];
}
