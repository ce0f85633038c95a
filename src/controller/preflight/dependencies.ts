import { hash } from "node:crypto";
import { getOrInsert } from "../../api/get-or-insert.ts";
import { canonicalJson } from "../../api/json.ts";
import { nameOf, type PartialObjectMetadata, type Ref } from "../../api/object.ts";
import { answers, type Query } from "../../api/view.ts";
import type { Inspected, Reader } from "../../framework/preflight.ts";

/** Remembers enough of each object to tell whether a watch's news of it matters. */
export class Revisions {
  readonly #digests = new Map<string, string>();

  has(resource: string, partial: PartialObjectMetadata): boolean {
    return this.#digests.has(`${resource}/${nameOf(partial)}`);
  }

  /** Whether it differs from the last that was noted. The first news of an object does. */
  note({ resource, revisionOf }: Inspected, partial: PartialObjectMetadata, isGone: boolean): boolean {
    const key = `${resource}/${nameOf(partial)}`;
    const [last, digest] = [
      this.#digests.get(key),
      hash("sha1", canonicalJson(revisionOf?.(partial) ?? null), "base64"),
    ];
    if (isGone) this.#digests.delete(key);
    else this.#digests.set(key, digest);
    return isGone || last !== digest;
  }
}

/** What one pass over a namespace has asked for. */
export class Dependencies {
  readonly #names = new Set<string>();
  readonly #lists = new Map<string, Map<string, Query>>();

  /** Each question is noted before it is sent, so that no change falls between the two. */
  around(reader: Reader): Reader {
    return {
      get: (ref: Ref) => (this.#names.add(`${ref.resource}/${ref.name}`), reader.get(ref)),
      list: async (query: Query) => {
        getOrInsert(this.#lists, query.resource, () => new Map()).set(JSON.stringify(query.labels), query);
        const listed = await reader.list(query);
        // The news that an object has lost a label does not match the selector.
        if (query.labels && listed.is === "found")
          for (const object of listed.value) this.#names.add(`${query.resource}/${nameOf(object)}`);
        return listed;
      },
      names: (query) => reader.names(query),
      dryRun: (pod) => reader.dryRun(pod),
      mayRead: (ref) => reader.mayRead(ref),
    };
  }

  covers(resource: string, partial: PartialObjectMetadata): boolean {
    const queries = [...(this.#lists.get(resource)?.values() ?? [])];
    return this.#names.has(`${resource}/${nameOf(partial)}`) || queries.some((query) => answers(query, partial));
  }
}
