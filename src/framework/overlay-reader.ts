import { getOrInsert } from "../api/get-or-insert.ts";
import { nameOf, scopeKey, withMetadata, type KubeObject, type Ref } from "../api/object.ts";
import { answers, found, MISSING, type Query } from "../api/view.ts";
import { trimWith, type Preflight, type Reader } from "./preflight.ts";

/** A reader in which these objects count as applied or, where there is only a reference, as deleted. */
export function overlayReader(
  preflight: Preflight,
  objects: { ref: Ref; object: KubeObject | undefined }[],
  beneath: Reader,
): Reader {
  const byScope = new Map<string, Map<string, KubeObject | undefined>>();
  for (const { ref, object } of objects) {
    const { resource, namespace, name } = ref;
    const laid = object && trimWith(preflight, resource, withMetadata(object, { namespace, name }));
    getOrInsert(byScope, scopeKey(ref), () => new Map()).set(name, laid);
  }
  const lists = new Map<string, ReturnType<Reader["list"]>>();
  async function list(query: Query): ReturnType<Reader["list"]> {
    const [stored, laid] = [await beneath.list(query), byScope.get(scopeKey(query))];
    if (stored.is === "unknown" || !laid) return stored;
    const added = [...laid.values()].flatMap((object) => (object && answers(query, object) ? object : []));
    return found([...stored.value.filter((object) => !laid.has(nameOf(object))), ...added]);
  }
  return {
    async get(ref: Ref) {
      const laid = byScope.get(scopeKey(ref));
      if (!laid?.has(ref.name)) return beneath.get(ref);
      const object = laid.get(ref.name);
      return object ? found(object) : MISSING;
    },
    list: (query: Query) => getOrInsert(lists, JSON.stringify(query), () => list(query)),
    async names(query) {
      const laid = byScope.get(scopeKey(query)) ?? new Map<string, undefined>();
      const stored = (await beneath.names(query)).filter((name) => !laid.has(name));
      return [...stored, ...[...laid].flatMap(([name, object]) => (object ? name : []))];
    },
    dryRun: (pod) => beneath.dryRun(pod),
    mayRead: async (ref) => byScope.get(scopeKey(ref))?.has(ref.name) === true || beneath.mayRead(ref),
  };
}
