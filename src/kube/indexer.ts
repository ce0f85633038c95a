import { OWNER_HASH, PREFIX } from "../api/annotation.ts";
import { nameOf, type PartialObjectMetadata } from "../api/object.ts";
import { SERVICE_NAME_LABEL } from "../api/readiness.ts";
import type { Query } from "../api/view.ts";

// A query is filed under one scope and an object under each of its own, so that neither is compared with all the others.

export const EVERYWHERE = "";

/** The labels that lead from an object to its children. Any other is for users to choose, and to have thousands of. */
const isIndexed = (key: string): boolean =>
  (key.startsWith(PREFIX) && key !== OWNER_HASH) || key === SERVICE_NAME_LABEL;

export const nameScope = (name: string): string => `/${name}`;

export function scopeOf({ namespace, name, labels = [] }: Query): string {
  if (name !== undefined) return nameScope(name);
  if (namespace === undefined) return EVERYWHERE;
  const label = labels.find(({ key, operator, values }) => isIndexed(key) && operator === "In" && values?.length === 1);
  return label ? `${namespace}/${label.key}=${label.values?.[0] ?? ""}` : namespace;
}

/** The scopes of the queries that could find an object, besides `EVERYWHERE`. */
export function scopesOf(partial: PartialObjectMetadata): string[] {
  const { namespace, labels = {} } = partial.metadata;
  if (namespace === undefined) return [nameScope(nameOf(partial))];
  const scopes = [nameScope(nameOf(partial)), namespace];
  for (const key in labels) if (isIndexed(key)) scopes.push(`${namespace}/${key}=${labels[key] ?? ""}`);
  return scopes;
}

/** Things by scope. Most scopes hold just one, which then takes no set. */
export class Indexer<T extends object> {
  readonly #byScope = new Map<string, T | Set<T>>();

  add(scope: string, item: T): void {
    const filed = this.#byScope.get(scope) ?? item;
    if (filed instanceof Set) filed.add(item);
    else this.#byScope.set(scope, filed === item ? item : new Set([filed, item]));
  }

  delete(scope: string, item: T): void {
    const filed = this.#byScope.get(scope);
    if (filed instanceof Set ? filed.delete(item) && filed.size === 0 : filed === item) this.#byScope.delete(scope);
  }

  get(scope: string): Iterable<T> {
    const filed = this.#byScope.get(scope);
    return filed instanceof Set ? filed : filed ? [filed] : [];
  }
}
