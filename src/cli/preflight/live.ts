import { getOrInsert } from "../../api/get-or-insert.ts";
import { groupBy } from "../../api/group-by.ts";
import { count } from "../../api/text.ts";
import type { Query, Unknown } from "../../api/view.ts";
import type { Preflight, Reader } from "../../framework/preflight.ts";
import type { Client } from "../../kube/client.ts";
import { LACKS_RIGHTS } from "../../kube/dry-run.ts";
import { dryRunPod, listTrimmed, LiveReader, type Listed } from "../../kube/reader.ts";
import type { Item } from "../report/index.ts";

/** Makes readers with the user's own rights. Each holds all that it has read, and they share what is cluster-wide. */
export function readersFor(client: Client, preflight: Preflight): () => Reader {
  const lists = new Map<string, Promise<Listed>>();
  const shared = (query: Query): Promise<Listed> =>
    getOrInsert(lists, query.resource, () => listTrimmed(client, preflight, query));
  return () => {
    const refused = new Map<string | undefined, Unknown>();
    return new LiveReader({
      client,
      preflight,
      shared,
      // Whatever it tells the user, they have just read themselves.
      allows: () => Promise.resolve(true),
      async dryRun(pod) {
        const result = refused.get(pod.metadata.namespace) ?? (await dryRunPod(client, pod));
        if (result.is === "unknown" && LACKS_RIGHTS.test(result.why)) refused.set(pod.metadata.namespace, result);
        return result;
      },
    });
  };
}

/** The items, where all that could not be checked for one cause is told once, at the end. */
export function withUncheckedOnce(items: Item[]): Item[] {
  const isUnchecked = ({ code, message }: Item): boolean =>
    code === "unchecked" && message.startsWith("preflight could not");
  const groups = groupBy(items.filter(isUnchecked), ({ message }) => message.split(": ", 1)[0] ?? "");
  const summaries = [...groups].flatMap(([what, group]): Item[] => {
    const [first] = group;
    if (!first || group.length === 1) return group;
    const namespace = group.every((one) => one.namespace === first.namespace) ? first.namespace : undefined;
    const objects = group.filter(({ name }) => name).length;
    const message = `${what}${objects > 0 ? `, for ${count(objects, "object")}` : ""}${first.message.slice(what.length)}`;
    return [{ code: first.code, severity: first.severity, namespace, message }];
  });
  return [...items.filter((item) => !isUnchecked(item)), ...summaries];
}
