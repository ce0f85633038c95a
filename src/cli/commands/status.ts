import { has, isReplica, REPLICA_OF, textOf } from "../../api/annotation.ts";
import { isOwnResource, shortName } from "../../api/resources.ts";
import { LOCAL, refKey, refTo, type PartialObjectMetadata, type Ref } from "../../api/object.ts";
import { STATE, storedHealth } from "../../api/health.ts";
import { messageOf, printable } from "../../api/text.ts";
import { ownerOf } from "../../apply/ownership.ts";
import type { Suite } from "../../framework/suite.ts";
import { KNOWN_RESOURCES, suiteFor } from "../features.ts";
import { openLive, type Live, type LiveOptions } from "../live.ts";
import { settingsOf } from "../options.ts";
import { render, sorted, type TreeNode } from "../tree.ts";

interface StatusOptions extends LiveOptions {
  allNamespaces?: boolean;
  output?: "json";
}

interface Item {
  ref: Ref;
  partial: PartialObjectMetadata;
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

async function nodeOf(suite: Suite, live: Live, { ref, partial }: Item): Promise<TreeNode> {
  const node = { name: shortName(ref), namespace: ref.namespace, children: [] };
  if (!isOwnResource(ref.resource) && !has(STATE, partial))
    return { ...node, state: "replica", message: `of ${textOf(REPLICA_OF, partial) ?? ""}` };
  const read = await live.view.get(ref);
  const object = read.is === "found" ? read.value : undefined;
  const { state = "pending", message = "" } = storedHealth(ref.resource, object ?? partial);
  const features = suite.admitting(ref.resource);
  const branches = object ? features.flatMap((feature) => feature.branches?.({ ...live, ref, object }) ?? []) : [];
  const children = (await Promise.all(branches)).flat().map((branch) => ({ ...branch, children: [] }));
  return { ...node, state, message, children };
}

/** Puts each object under the one that it belongs to, if that is in sight. Replicas are their source's branches already. */
async function treeOf(suite: Suite, live: Live, items: Item[]): Promise<TreeNode[]> {
  const nodes = new Map(
    await Promise.all(items.map(async (item) => [refKey(item.ref), await nodeOf(suite, live, item)] as const)),
  );
  const roots: TreeNode[] = [];
  for (const { ref, partial } of items) {
    const node = nodes.get(refKey(ref)) as TreeNode;
    const owners = suite.features.flatMap((feature) => ownerOf(feature, ref, partial) ?? []);
    const parent = owners.map((owner) => nodes.get(refKey(owner))).find((one) => one && one !== node);
    if (!parent) roots.push(node);
    else if (node.state !== "replica" || !live.hasKey) parent.children.push(node);
  }
  return sorted(roots);
}

export async function run(options: StatusOptions): Promise<number> {
  const suite = suiteFor(settingsOf(options));
  const live = await openLive(options);
  const namespace = options.allNamespaces ? undefined : live.namespace;
  const lists = await Promise.allSettled(suite.subjects.map((resource) => itemsOf(live, resource, namespace)));
  const failures = lists.flatMap((list, i) =>
    list.status === "rejected" ? `cannot list ${suite.subjects[i] ?? ""}: ${messageOf(list.reason)}` : [],
  );
  if (failures.length === lists.length) throw new Error(failures[0]);
  for (const failure of failures) console.error(`warning: ${printable(failure)}`);

  const listed = lists.flatMap((list) => (list.status === "fulfilled" ? list.value : []));
  const items = await treeOf(suite, live, listed);
  const { stdout } = process;
  const look = { colour: stdout.isTTY && stdout.hasColors(), columns: stdout.columns || Infinity };
  const none = namespace ? `Nothing in namespace ${namespace} uses Pratique. Try -A.` : "Nothing uses Pratique.";
  if (options.output) stdout.write(`${JSON.stringify({ items }, undefined, 2)}\n`);
  else if (items.length === 0) console.error(none);
  else stdout.write(render(items, look));
  return 0;
}
