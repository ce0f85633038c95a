import { has, isReplica, textOf } from "../../api/annotation.ts";
import { STATE, storedHealth } from "../../api/health.ts";
import { LOCAL, refKey, refTo, type PartialObjectMetadata, type Ref } from "../../api/object.ts";
import { registrationsFrom, registrationsIn } from "../../api/registration.ts";
import { isOwnResource, NOT_SERVED, shortName } from "../../api/resources.ts";
import { isExcluded, keepsOutOf, SETTINGS_REF, type Settings } from "../../api/settings.ts";
import { messageOf, printable } from "../../api/text.ts";
import type { Write } from "../../api/write.ts";
import { ownerOf } from "../../apply/ownership.ts";
import { SEAL } from "../../features/replication/annotations.ts";
import { accountOf } from "../../features/replication/branches.ts";
import type { Branch, Kept } from "../../framework/feature.ts";
import type { Suite } from "../../framework/suite.ts";
import { NAME } from "../../install/names.ts";
import { isRefusal } from "../../kube/dry-run.ts";
import { KNOWN_RESOURCES, suiteFor } from "../features.ts";
import { failureOf, openLive, type Live, type LiveOptions } from "../live.ts";
import { objectNamed, settingsOf } from "../options.ts";
import { byCluster, renderClusters } from "../status/by-cluster.ts";
import { isAllReady, render, sorted, type TreeNode } from "../status/tree.ts";

interface StatusOptions extends LiveOptions {
  allNamespaces?: boolean;
  output?: "json";
  by?: "cluster";
  exitCode?: boolean;
}

interface Item {
  ref: Ref;
  partial: PartialObjectMetadata;
}

type Named = ReturnType<typeof objectNamed>;

const isNamed = (ref: Ref, named: Named): boolean => ref.resource === named.resource && ref.name === named.name;

/** The other kinds whose objects may be shown under one object. */
function childResourcesOf(suite: Suite, { resource }: Named): string[] {
  const owned = suite.admitting(resource).flatMap((feature) => feature.owns ?? []);
  return suite.subjects.filter((one) => one !== resource && owned.some((child) => child.resource === one));
}

async function itemsOf(live: Live, resource: string, namespace: string | undefined): Promise<Item[]> {
  const client = await live.clientFor(LOCAL);
  const { namespaced } = KNOWN_RESOURCES.get(resource) ?? (await client.discovery.served(resource));
  if (namespace !== undefined && !namespaced) return [];
  const items: Item[] = [];
  await client.each({ resource, namespace }, (partial) => {
    if (isOwnResource(resource) || has(STATE, partial) || isReplica(partial))
      items.push({ ref: refTo(resource, partial), partial });
  });
  return items;
}

/** The orphans in a cluster that is pushed to. Once their source is gone, nothing here tells of them. */
async function orphansIn(suite: Suite, live: Live, cluster: string): Promise<Item[]> {
  const client = await live.clientFor(cluster);
  const items: Item[] = [];
  const pushed = suite.watches.filter(
    (watched) => watched.in === "registered" && !watched.namesOnly && suite.subjects.includes(watched.resource),
  );
  for (const { resource } of pushed) {
    await client.each({ resource }, (partial) => {
      const isOurs = live.key.all.some(({ id }) => textOf(SEAL, partial)?.startsWith(`${id}:`));
      if (isOurs && accountOf(partial).outcome) items.push({ ref: refTo(resource, partial, cluster), partial });
    });
  }
  return items;
}

const nodeFor = ({ children = [], ...branch }: Branch): TreeNode => ({ ...branch, children: children.map(nodeFor) });

const ownersOf = ({ features }: Suite, { ref, partial }: Item): Ref[] =>
  features.flatMap((feature) => ownerOf(feature, ref, partial) ?? []);

async function nodeOf(suite: Suite, live: Live, item: Item): Promise<TreeNode> {
  const { ref, partial } = item;
  const node = { name: shortName(ref), namespace: ref.namespace, children: [] };
  // What such an object says of itself is from before, and nothing keeps it current.
  const excluded = [ref, ...ownersOf(suite, item)].find((one) => suite.excludes(one));
  if (excluded)
    return {
      ...node,
      state: "paused",
      outcome: "excluded",
      message: `left as it is: ${keepsOutOf(excluded.namespace)}`,
    };
  if (!isOwnResource(ref.resource) && !has(STATE, partial))
    return { ...node, state: "replica", cluster: ref.cluster ?? LOCAL, ...accountOf(partial) };
  const read = await live.view.get(ref);
  const object = read.is === "found" ? read.value : undefined;
  const { state = "pending", message = "" } = storedHealth(ref.resource, object ?? partial);
  async function refusalOf(write: Write): Promise<string | undefined> {
    // Otherwise the controller is at work, and will soon have made it.
    const failure = state === "error" ? await failureOf(live, write) : undefined;
    return failure && isRefusal(failure) ? failure.message : undefined;
  }
  const input = object && { ...live, ref, object, refusalOf };
  const branches = suite.admitting(ref.resource).flatMap((feature) => (input && feature.branches?.(input)) ?? []);
  const children = (await Promise.all(branches)).flat().map(nodeFor);
  return { ...node, state, message, children };
}

/** Puts each object under the one that it belongs to, if that is in sight. Replicas are their source's branches already. */
async function treeOf(suite: Suite, live: Live, items: Item[], named?: Named): Promise<TreeNode[]> {
  const nodes = new Map(
    await Promise.all(items.map(async (item) => [refKey(item.ref), await nodeOf(suite, live, item)] as const)),
  );
  const roots: TreeNode[] = [];
  for (const item of items) {
    const node = nodes.get(refKey(item.ref)) as TreeNode;
    const parent = ownersOf(suite, item)
      .map((owner) => nodes.get(refKey(owner)))
      .find((one) => one && one !== node);
    if (named ? isNamed(item.ref, named) : !parent) roots.push(node);
    else if (node.state !== "replica" || !parent?.children.some(({ outcome }) => outcome)) parent?.children.push(node);
  }
  return roots;
}

const nodeForKept = ({ ref, message, parts }: Kept): TreeNode => ({
  name: shortName(ref),
  namespace: ref.namespace,
  state: "kept",
  message,
  children: parts.map((part) => ({ ...part, state: "kept", children: [] })),
});

/** What deleted objects have left behind. It has no bearing on the exit code, even if it cannot be listed. */
async function keptIn(suite: Suite, { view }: Live, namespace: string | undefined, named?: Named): Promise<TreeNode[]> {
  const features = named ? suite.admitting(named.resource) : suite.features;
  const reads = await Promise.all(features.flatMap((one) => one.kept?.({ view, namespace, name: named?.name }) ?? []));
  for (const read of reads)
    if (read.is === "unknown") console.error(`warning: cannot list what was kept: ${printable(read.why)}`);
  const all = reads.flatMap((read) => (read.is === "found" ? read.value : []));
  return all.filter(({ ref }) => !named || isNamed(ref, named)).map(nodeForKept);
}

/** What each list gave, and why the others failed. */
async function settled(lists: [what: string, Promise<Item[]>][]): Promise<{ items: Item[]; failures: string[] }> {
  const results = await Promise.allSettled(lists.map(([, list]) => list));
  return {
    items: results.flatMap((result) => (result.status === "fulfilled" ? result.value : [])),
    failures: results.flatMap((result, i) =>
      result.status === "rejected" ? `cannot list ${lists[i]?.[0] ?? ""}: ${messageOf(result.reason)}` : [],
    ),
  };
}

/** Either sign alone will not do: the first release publishes no settings, and an emergency may take the webhooks away. */
async function isUninstalled({ view }: Live): Promise<boolean> {
  const webhooks = { resource: "validatingwebhookconfigurations.admissionregistration.k8s.io", name: NAME };
  return (await view.get(SETTINGS_REF)).is === "missing" && (await view.get(webhooks)).is === "missing";
}

function whyEmpty(settings: Settings, namespace: string | undefined): string {
  if (namespace === undefined) return "Nothing uses Pratique.";
  if (isExcluded(settings, { namespace })) return `${keepsOutOf(namespace)}.`;
  return `Nothing in namespace ${namespace} uses Pratique, unless by preflight, for which run pratique audit. Try -A.`;
}

export async function run(options: StatusOptions, operand?: string): Promise<number> {
  const named = operand === undefined ? undefined : objectNamed(operand, "kubecluster/site-1");
  const settings = settingsOf(options);
  const suite = suiteFor(settings);
  const live = await openLive(options);
  const { allNamespaces, pratiqueNamespace, by } = options;
  if (by && !live.hasKey)
    throw new Error(`--by cluster needs to read Pratique's Secrets in namespace ${pratiqueNamespace}, and cannot`);
  const namespace = allNamespaces ? undefined : live.namespace;
  const secrets =
    live.hasKey && (allNamespaces ?? by) ? await live.view.list(registrationsIn(pratiqueNamespace)) : undefined;
  const registered = secrets?.is === "found" ? registrationsFrom(secrets.value) : [];
  const resources = suite.subjects.filter((one) => !named || one === named.resource);
  // An object's own state covers its children, so a user who may not list those misses only the detail.
  const childResources = named ? childResourcesOf(suite, named) : [];
  const edges = allNamespaces && !named ? registered.filter(({ pulls }) => !pulls) : [];
  const [here, below, there, kept] = await Promise.all([
    settled(resources.map((resource) => [resource, itemsOf(live, resource, namespace)])),
    settled(childResources.map((resource) => [resource, itemsOf(live, resource, namespace)])),
    settled(edges.map(({ name }) => [`the replicas in ${name}`, orphansIn(suite, live, name)])),
    by ? [] : keptIn(suite, live, namespace, named),
  ]);
  if (here.failures.length > 0 && here.failures.length === resources.length) throw new Error(here.failures[0]);
  const failures = [...here.failures, ...there.failures];
  for (const failure of failures) console.error(`warning: ${printable(failure)}`);
  if (await isUninstalled(live))
    console.error("warning: Pratique is not installed in this cluster, so nothing keeps these states current");

  const items = [...here.items, ...below.items, ...there.items];
  const nodes = sorted([...(await treeOf(suite, live, items, named)), ...kept]);
  if (named && nodes.length === 0)
    throw new Error(`no ${shortName(named)}${namespace ? ` in namespace ${namespace}` : ""} uses Pratique`);
  const clusters =
    by &&
    byCluster(
      nodes,
      registered.map(({ name }) => name),
    );
  // What could not be listed is not known to be ready. Of a kind that is not installed, there is nothing to list.
  const isKnown = failures.every((failure) => failure.includes(NOT_SERVED));
  process.exitCode = Number(options.exitCode === true && !(isKnown && isAllReady(nodes)));

  const { stdout } = process;
  const look = { colour: stdout.isTTY && stdout.hasColors(), columns: stdout.columns || Infinity };
  if (options.output) stdout.write(`${JSON.stringify({ items: clusters ?? nodes }, undefined, 2)}\n`);
  else if (clusters) stdout.write(renderClusters(clusters, look));
  else if (nodes.length > 0) stdout.write(render(nodes, look, named !== undefined));
  if (nodes.length === 0 && !options.output) console.error(whyEmpty(settings, namespace));
  return process.exitCode;
}
