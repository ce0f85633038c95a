import { getOrInsert } from "../api/get-or-insert.ts";
import type { Ref } from "../api/object.ts";

/** Whose work something is. The namespace stands for the tenant. */
export type Flow = Pick<Ref, "resource" | "namespace" | "name">;

type Task = () => Promise<void>;

export interface Limits {
  total: number;
  perNamespace: number;
  /** The last so many are for namespaces that have nothing running, so that work which hangs leaves room for them. */
  reserved: number;
}

/** For the passes in one cluster, and again for its requests, so that a cluster which hangs holds up no other. */
export const PER_CLUSTER: Limits = { total: 48, perNamespace: 16, reserved: 16 };

/** Sends a key to the back of the line, or out of it if it has nothing more waiting. */
function rotate<V extends { size: number }>(map: Map<string, V>, key: string, value: V): void {
  map.delete(key);
  if (value.size > 0) map.set(key, value);
}

/**
 * Runs a limited number of tasks at once. Those that wait are taken round-robin by kind, then by namespace, then by
 * object, so that no backlog holds up other work by more than one task at a time.
 */
export class FairLimiter {
  readonly #limits: Limits;
  readonly #waiting = new Map<string, Map<string, Map<string, Set<Task>>>>();
  readonly #runningIn = new Map<string, number>();
  #running = 0;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  /** The task must not fail. */
  add({ resource, namespace = "", name }: Flow, task: Task): void {
    const namespaces = getOrInsert(this.#waiting, resource, () => new Map<string, Map<string, Set<Task>>>());
    const objects = getOrInsert(namespaces, namespace, () => new Map<string, Set<Task>>());
    getOrInsert(objects, name, () => new Set<Task>()).add(task);
    this.#startNext();
  }

  run<T>(flow: Flow, task: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => this.add(flow, () => task().then(resolve, reject)));
  }

  /** Whether there was one to start. */
  #startNext(): boolean {
    const { total, perNamespace, reserved } = this.#limits;
    if (this.#running >= total) return false;
    const share = this.#running < total - reserved ? perNamespace : 1;
    for (const [resource, namespaces] of this.#waiting)
      for (const [namespace, objects] of namespaces) {
        if ((this.#runningIn.get(namespace) ?? 0) >= share) continue;
        for (const [name, tasks] of objects)
          for (const task of tasks) {
            tasks.delete(task);
            rotate(objects, name, tasks);
            rotate(namespaces, namespace, objects);
            rotate(this.#waiting, resource, namespaces);
            void this.#start(namespace, task);
            return true;
          }
      }
    return false;
  }

  async #start(namespace: string, task: Task): Promise<void> {
    this.#count(namespace, 1);
    await task();
    this.#count(namespace, -1);
    // That can free both a shared place and the namespace's claim to a reserved one.
    if (this.#startNext()) this.#startNext();
  }

  #count(namespace: string, change: number): void {
    const running = (this.#runningIn.get(namespace) ?? 0) + change;
    if (running > 0) this.#runningIn.set(namespace, running);
    else this.#runningIn.delete(namespace);
    this.#running += change;
  }
}
