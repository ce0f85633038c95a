import { firstFew, quote } from "../../api/text.ts";
import { error, type Finding, type Path } from "../../framework/finding.ts";
import { ABANDON_UPGRADE } from "./names.ts";
import { firstOf } from "./safety.ts";
import type { Spec } from "./schema.ts";
import {
  API,
  desiredOf,
  isBuilt,
  isJoined,
  listedIn,
  named,
  nameOfHost,
  namesOf,
  without,
  type Current,
  type KnownNode,
} from "./topology.ts";
import { compareVersions, nextMinor } from "./version.ts";

/** In a half-finished upgrade, the newest nodes must not go back, and the oldest must not skip. */
function* versionProblems({ version: from, upgrade }: Current, to: string): Generator<Finding> {
  const unsafe = (what: string): Finding => error("unsafe-change", ["spec", "version"], `${quote(to)} ${what}`);
  const later = "write that version or a later one";
  if (upgrade !== undefined && compareVersions(to, upgrade) < 0) {
    const abandon = `or if none does, set the annotation ${ABANDON_UPGRADE.key}=${upgrade}, removing it first if it is there`;
    yield unsafe(`is a downgrade from ${quote(upgrade)}, which some nodes may run already; ${later}, ${abandon}`);
  } else if (compareVersions(to, from) < 0) yield unsafe(`is a downgrade from ${quote(from)}; ${later}`);
  else if (compareVersions(to, nextMinor(from)) > 0)
    yield unsafe(`skips a minor version from ${quote(from)}; go to ${nextMinor(from)} first`);
}

/**
 * A new entry of `remove` must name a node, or a smaller pool would lose another in its place. One that was there before,
 * as in a manifest that is put back, passes unless the pool loses a joined node that is not named.
 */
function* removalProblems(spec: Spec, current: Current, before: Spec): Generator<Finding> {
  for (const [i, { name: pool, remove = [], hosts }] of spec.pools.entries()) {
    const accepted = new Set(named(before.pools, pool)?.remove);
    const isStray = (name: string): boolean => !accepted.has(name) && !named(current.nodes, name);
    if (hosts || !remove.some(isStray)) continue;
    const own = current.nodes.filter((node) => node.pool === pool);
    const going = without(own.filter(isJoined), desiredOf(spec, current).nodes);
    const losesOthers = going.some(({ name }) => !remove.includes(name));
    const advice = own.length > 0 ? `the pool has ${firstFew(namesOf(own), 10)}` : "take it out";
    for (const [j, name] of remove.entries()) {
      if (isStray(name) && (losesOthers || !current.onceRemoved?.includes(name)))
        yield error("bad-reference", ["spec", "pools", i, "remove", j], `${quote(name)} is not a node; ${advice}`);
    }
  }
}

function stillInPool(path: Path, text: string, { pool }: KnownNode): Finding {
  const advice = "remove it, and add it here once it has left";
  return error("unsafe-change", path, `${quote(text)} is a node of pool ${quote(pool)}; ${advice}`);
}

/** Nodes are compared by name, so a host with the name of another machine would count as joined, and be held. */
function* namesakeProblems({ pools }: Spec, current: Current): Generator<Finding> {
  const isAnyTaken = isBuilt(current);
  for (const { text, host, path } of pools.flatMap(listedIn)) {
    const node = named(current.nodes, nameOfHost(host));
    if (!node || node.host === host) continue;
    if (isAnyTaken || (node.state !== "may exist" && node.state !== "exists")) yield stillInPool(path, text, node);
  }
}

const immutable = (path: Path, message: string): Finding => error("immutable", ["spec", ...path], message);

/** What makes a change unsafe. `before` is the spec that made what there is. */
export function* problemsOfChange(spec: Spec, current: Current, before: Spec): Generator<Finding> {
  const fixed = (field: "recipe" | "network", was: string): Finding =>
    immutable([field], `it cannot change from ${quote(was)} to ${quote(spec[field])}; make a new cluster instead`);
  if (spec.recipe !== before.recipe) yield fixed("recipe", before.recipe);
  yield* firstOf(removalProblems(spec, current, before));
  yield* namesakeProblems(spec, current);
  if (!isBuilt(current)) return;
  if (spec.network !== current.network) yield fixed("network", current.network);
  yield* versionProblems(current, spec.version);
  for (const [i, pool] of spec.pools.entries()) {
    const was = current.nodes.find((node) => node.pool === pool.name && node.role !== pool.role);
    if (was) yield immutable(["pools", i, "role"], `it cannot change from "${was.role}"; use a new pool name`);
    for (const { text, host, path } of listedIn(pool, i)) {
      const node = named(current.nodes, nameOfHost(host));
      if (node?.host === host && node.pool !== pool.name && node.role !== pool.role)
        yield stillInPool(path, text, node);
    }
  }
  for (const [i, { name, roles }] of (spec.loadBalancers ?? []).entries()) {
    const [now, was] = [named(roles, API), named(named(current.loadBalancers, name)?.roles, API)];
    if (!now || !was || now.port === was.port) continue;
    const message = `the nodes reach the API on ${was.port}; to change that, give the load balancer a new name`;
    yield immutable(["loadBalancers", i, "roles", roles.indexOf(now), "port"], message);
  }
}
