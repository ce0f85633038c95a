import { isIP } from "node:net";
import { sameJson } from "../../api/json.ts";
import { either, firstFew, quote } from "../../api/text.ts";
import { error, MAX_SHOWN, warning, type Finding, type Path } from "../../framework/finding.ts";
import { isAddress, type Topology } from "./contract.ts";
import { isCidr } from "./network.ts";
import { endpointText } from "./planner.ts";
import { bytesOf, MAX_NODES, MAX_TOPOLOGY_BYTES, TOO_LARGE, type Pool, type Spec } from "./schema.ts";
import {
  API,
  desiredOf,
  isBuilt,
  listedIn,
  named,
  nameOfHost,
  namesOf,
  newestVersionOf,
  without,
  type Current,
  type KnownNode,
} from "./topology.ts";

const NO_CONTROL = 'there is no control node; add a pool with the role "control" and a node in it';
const COUNT_OR_HOSTS = 'give either "count", for machines that the recipe makes, or "hosts", for those you have';

const sizeOf = ({ count, hosts }: Pool): number => hosts?.length ?? count ?? 0;

function* repeats(values: (string | number)[], pathOf: (index: number) => Path, advice: string): Generator<Finding> {
  for (const [i, value] of values.entries()) {
    if (values.indexOf(value) < i)
      yield error("duplicate", pathOf(i), `${quote(String(value))} is there twice; ${advice}`);
  }
}

function* poolProblems({ pools }: Spec): Generator<Finding> {
  yield* repeats(namesOf(pools), (i) => ["spec", "pools", i, "name"], "give each pool its own name");
  if (!pools.some((pool) => pool.role === "control" && sizeOf(pool) > 0))
    yield error("invalid-value", ["spec", "pools"], NO_CONTROL);
  const poolOf = new Map<string, string>();
  const made = pools.filter(({ hosts }) => !hosts);
  const machinePoolOf = (name: string): Pool | undefined => named(made, /^(.+)-\d+$/.exec(name)?.[1] ?? "");
  for (const [i, pool] of pools.entries()) {
    const path = ["spec", "pools", i];
    if ((pool.count === undefined) === (pool.hosts === undefined))
      yield error("conflicting-fields", path, COUNT_OR_HOSTS);
    for (const [j, name] of (pool.remove ?? []).entries()) {
      const at = [...path, "remove", j];
      if (pool.hosts) yield error("conflicting-fields", at, `to remove ${quote(name)}, take it out of "hosts"`);
      else if (machinePoolOf(name)?.name !== pool.name)
        yield error("invalid-value", at, `${quote(name)} is not of this pool; write a name like "${pool.name}-1"`);
    }
    for (const { text, host, path: at } of listedIn(pool, i)) {
      const [other, namesake, it] = [poolOf.get(nameOfHost(host)), machinePoolOf(host)?.name, quote(text)];
      if (!isAddress(host) || (/^[\d.]+$/.test(host) && !isIP(host)))
        yield error("invalid-value", at, `${it} is not an IP address or a DNS name; write one, with no port or user`);
      else if (other) yield error("duplicate", at, `${it} is already in pool ${quote(other)}; list a host once`);
      else if (namesake)
        yield error("duplicate", at, `${it} is a name for a machine of pool ${quote(namesake)}; write its address`);
      poolOf.set(nameOfHost(host), pool.name);
    }
  }
}

function* balancerProblems({ pools, loadBalancers = [] }: Spec): Generator<Finding> {
  yield* repeats(namesOf(loadBalancers), (i) => ["spec", "loadBalancers", i, "name"], "give each its own name");
  const first = loadBalancers.find(({ roles }) => named(roles, API));
  for (const [i, balancer] of loadBalancers.entries()) {
    const at = (...rest: Path): Path => ["spec", "loadBalancers", i, "roles", ...rest];
    const ports = balancer.roles.map(({ port }) => port);
    yield* repeats(namesOf(balancer.roles), (j) => at(j, "name"), "give each role its own name");
    yield* repeats(ports, (j) => at(j, "port"), "give each role its own port");
    for (const [j, role] of balancer.roles.entries()) {
      if (role.name === API && first && first !== balancer) {
        const message = `load balancer ${quote(first.name)} has the role "api" too; keep one of them`;
        yield error("duplicate", at(j, "name"), message);
      }
      const [targets, path] = [role.pools.map((name) => named(pools, name)), at(j, "pools")];
      for (const [k, name] of role.pools.entries()) {
        const [field, it] = [[...path, k], quote(name)];
        if (!targets[k])
          yield error("bad-reference", field, `${it} is not a pool; write ${either(namesOf(pools).map(quote))}`);
        else if (role.name === API && targets[k].role !== "control")
          yield error("invalid-value", field, `${it} has workers, which serve no API; name a control pool`);
      }
      if (targets.every((pool) => pool && sizeOf(pool) === 0))
        yield error("invalid-value", path, "these pools have no node to send to; add one, or remove the role");
    }
  }
}

function* firstOf(problems: Generator<Finding>): Generator<Finding> {
  let left = MAX_SHOWN;
  for (const problem of problems) {
    yield problem;
    if (--left === 0) return;
  }
}

function isTooLarge(spec: Spec): boolean {
  // Written out for each node, the params alone could come to tens of megabytes.
  const params = spec.pools.reduce((sum, pool) => sum + sizeOf(pool) * bytesOf(pool.params), 0);
  if (Math.max(params, bytesOf(spec)) > MAX_TOPOLOGY_BYTES) return true;
  return bytesOf(desiredOf(spec, undefined)) > MAX_TOPOLOGY_BYTES;
}

/** What is wrong with a spec, whatever there is now. */
export function problemsIn(spec: Spec): Finding[] {
  const nodes = spec.pools.reduce((sum, pool) => sum + sizeOf(pool), 0);
  if (nodes > MAX_NODES)
    return [error("too-large", ["spec", "pools"], `they have ${nodes} nodes; the limit is ${MAX_NODES}`)];
  const problems = [...firstOf(poolProblems(spec)), ...firstOf(balancerProblems(spec))];
  const notCidr = `${quote(spec.network)} is not a CIDR; write one like "10.244.0.0/16"`;
  if (!isCidr(spec.network)) problems.push(error("invalid-value", ["spec", "network"], notCidr));
  if (isTooLarge(spec)) problems.push(TOO_LARGE);
  return problems;
}

function numbersOf(version: string): [number, number, number] {
  const [major = 0, minor = 0, patch = 0] = (version.match(/\d+/g) ?? []).map(Number);
  return [major, minor, patch];
}

function isOlder(version: string, other: string): boolean {
  const [a, b] = [numbersOf(version), numbersOf(other)];
  return (a[0] - b[0] || a[1] - b[1] || a[2] - b[2]) < 0;
}

/** In a half-finished upgrade, the newest nodes must not go back, and the oldest must not skip. */
function* versionProblems(current: Current, to: string): Generator<Finding> {
  const [from, newest] = [current.version, newestVersionOf(current)];
  const [[major, minor], [newMajor, newMinor]] = [numbersOf(from), numbersOf(to)];
  const unsafe = (what: string): Finding => error("unsafe-change", ["spec", "version"], `${quote(to)} ${what}`);
  const doubt = current.upgrade === undefined ? "" : ", which some nodes may run already";
  if (isOlder(to, newest))
    yield unsafe(`is a downgrade from ${quote(newest)}${doubt}; write that version or a later one`);
  else if (newMajor > major || newMinor > minor + 1)
    yield unsafe(`skips a minor version from ${quote(from)}; go to v${major}.${minor + 1} first`);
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

/** What makes a change unsafe. `recipe` is the one that made what there is. */
export function* problemsOfChange(spec: Spec, current: Current, recipe: string): Generator<Finding> {
  const fixed = (field: "recipe" | "network", was: string): Finding =>
    immutable([field], `it cannot change from ${quote(was)} to ${quote(spec[field])}; make a new cluster instead`);
  if (spec.recipe !== recipe) yield fixed("recipe", recipe);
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
    const [now, before] = [named(roles, API), named(named(current.loadBalancers, name)?.roles, API)];
    if (!now || !before || now.port === before.port) continue;
    const message = `the nodes reach the API on ${before.port}; to change that, give the load balancer a new name`;
    yield immutable(["loadBalancers", i, "roles", roles.indexOf(now), "port"], message);
  }
}

/** What a change takes away or disturbs, by name. A plan with any of these is destructive. */
export function lossesOf(desired: Topology, current: Current | undefined): Finding[] {
  if (!current) return [];
  const going = without(current.nodes, desired.nodes);
  const hosts = going.filter(({ host }) => host !== undefined);
  const remade = current.loadBalancers.filter(({ name, count, params }) => {
    const wanted = named(desired.loadBalancers, name);
    return wanted && (wanted.count < count || !sameJson(wanted.params, params));
  });
  const loss = (field: string, verb: string, items: { name: string }[]): Finding[] =>
    items.length > 0 ? [warning("deletes", ["spec", field], `this ${verb} ${firstFew(namesOf(items), 20)}`)] : [];
  const [from, to] = [endpointText(current.endpoint), endpointText(desired.endpoint)];
  const move = `this moves the API endpoint from ${from} to ${to}; kubeconfigs will change`;
  return [
    ...loss("pools", "drains and deletes", without(going, hosts)),
    ...loss("pools", "drains and resets", hosts),
    ...loss("loadBalancers", "destroys", without(current.loadBalancers, desired.loadBalancers)),
    ...loss("loadBalancers", "may delete machines of", remade),
    ...(isBuilt(current) && from !== to ? [warning("endpoint-moves", ["spec"], move)] : []),
  ];
}
