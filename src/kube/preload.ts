import type { Query } from "../api/view.ts";
import type { Client } from "./client.ts";
import type { Store } from "./store.ts";

/** Fewer objects than this are quicker to get one by one. */
const WORTH_A_LIST = 25;
/** A list by name makes the API server look through all objects of the kind, at about a fiftieth of a get each. */
const SCANNED_PER_WANTED = 50;
/** A list of the whole kind sends them all. */
const SENT_PER_WANTED = 10;

/** What to list to get the objects of these names, out of a total. Any that this leaves out are got one by one. */
export function listsFor(names: string[], total: number): Pick<Query, "name">[] {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  const common = [...counts].filter(([, count]) => count >= Math.max(WORTH_A_LIST, total / SCANNED_PER_WANTED));
  const others = common.reduce((left, [, count]) => left - count, names.length);
  return others >= Math.max(WORTH_A_LIST, total / SENT_PER_WANTED) ? [{}] : common.map(([name]) => ({ name }));
}

/**
 * After a list of metadata, reads by the page the bodies that plans are about to ask for. Only the content can show
 * whether an object was edited while nothing watched it.
 */
export async function preload(client: Client, query: Query, store: Store, signal: AbortSignal): Promise<void> {
  for (const narrowing of listsFor(store.unread(), store.size))
    await client.eachObject({ ...query, ...narrowing }, (object) => store.preloaded(object), { signal });
}
