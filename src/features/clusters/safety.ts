import { isIP } from "node:net";
import { isLabelKey, isLabelValue } from "../../api/selector.ts";
import { either, quote } from "../../api/text.ts";
import { error, MAX_SHOWN, type Finding, type Path } from "../../framework/finding.ts";
import { isAddress } from "./contract.ts";
import { isCidr } from "./network.ts";
import { bytesOf, MAX_NODES, MAX_TOPOLOGY_BYTES, TOO_LARGE, type Pool, type Spec } from "./schema.ts";
import { API, desiredOf, listedIn, named, nameOfHost, namesOf } from "./topology.ts";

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

const NOT_A_KEY = 'is not a key; write one like "example.com/rack"';
const NOT_A_VALUE =
  'is not a value; write up to 63 letters, digits, "-", "_" and ".", with a letter or digit at each end';

function* pairProblems(key: string, value: string | undefined, path: Path): Generator<Finding> {
  if (!isLabelKey(key)) yield error("invalid-value", path, `${quote(key)} ${NOT_A_KEY}`);
  if (value && !isLabelValue(value)) yield error("invalid-value", path, `${quote(value)} ${NOT_A_VALUE}`);
}

function* labelProblems({ pools }: Spec): Generator<Finding> {
  for (const [i, { labels = {}, taints = [] }] of pools.entries()) {
    const at = (...rest: Path): Path => ["spec", "pools", i, ...rest];
    for (const [key, value] of Object.entries(labels)) yield* pairProblems(key, value, at("labels", key));
    for (const [j, { key, value }] of taints.entries()) yield* pairProblems(key, value, at("taints", j));
    const pairs = taints.map(({ key, effect }) => `${key}:${effect}`);
    yield* repeats(pairs, (j) => at("taints", j), "give a key each effect once");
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

export function* firstOf(problems: Generator<Finding>): Generator<Finding> {
  let left = MAX_SHOWN;
  for (const problem of problems) {
    yield problem;
    if (--left === 0) return;
  }
}

function isTooLarge(spec: Spec): boolean {
  // Written out for each node, the params alone could come to tens of megabytes.
  const params = spec.pools.reduce(
    (sum, pool) => sum + sizeOf(pool) * (bytesOf(pool.params) + bytesOf(pool.labels) + bytesOf(pool.taints)),
    0,
  );
  if (Math.max(params, bytesOf(spec)) > MAX_TOPOLOGY_BYTES) return true;
  return bytesOf(desiredOf(spec, undefined)) > MAX_TOPOLOGY_BYTES;
}

/** What is wrong with a spec, whatever there is now. */
export function problemsIn(spec: Spec): Finding[] {
  const nodes = spec.pools.reduce((sum, pool) => sum + sizeOf(pool), 0);
  if (nodes > MAX_NODES)
    return [error("too-large", ["spec", "pools"], `they have ${nodes} nodes; the limit is ${MAX_NODES}`)];
  const problems = [poolProblems, labelProblems, balancerProblems].flatMap((rule) => [...firstOf(rule(spec))]);
  const notCidr = `${quote(spec.network)} is not a CIDR; write one like "10.244.0.0/16"`;
  if (!isCidr(spec.network)) problems.push(error("invalid-value", ["spec", "network"], notCidr));
  if (isTooLarge(spec)) problems.push(TOO_LARGE);
  return problems;
}
