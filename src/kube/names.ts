/** The names of a kind's objects, by namespace. */
export class Names {
  readonly #byNamespace = new Map<string, Set<string>>();
  size = 0;

  has(namespace = "", name = ""): boolean {
    return this.#byNamespace.get(namespace)?.has(name) ?? false;
  }

  in(namespace: string): string[] {
    return [...(this.#byNamespace.get(namespace) ?? [])];
  }

  add(namespace = "", name = ""): void {
    if (this.has(namespace, name)) return;
    this.#byNamespace.set(namespace, (this.#byNamespace.get(namespace) ?? new Set<string>()).add(name));
    this.size++;
  }

  delete(namespace = "", name = ""): void {
    const names = this.#byNamespace.get(namespace);
    if (names?.delete(name)) this.size--;
    if (names?.size === 0) this.#byNamespace.delete(namespace);
  }
}
