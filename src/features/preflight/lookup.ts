import { distance } from "fastest-levenshtein";
import { inSlices, timeSliced } from "../../api/event-loop.ts";
import { nearestOf } from "../../api/nearest.ts";
import type { KubeObject, Ref } from "../../api/object.ts";
import { BUILT_IN, SECRETS } from "../../api/resources.ts";
import { quote } from "../../api/text.ts";
import type { ObjectOf } from "../../api/types.ts";
import type { Read } from "../../api/view.ts";
import type { Listing, Reader } from "../../framework/preflight.ts";
import { MAX_OF_A_KIND } from "./codes.ts";

/**
 * The name that was probably meant: one with a typo's difference, or with a release's prefix or kustomize's suffix. The
 * names of one application have much in common, so being alike is not enough.
 */
function likeliest(word: string, known: string[]): string | undefined {
  const plain = (text: string): string => text.toLowerCase().replace(/[_.]/g, "-");
  const [given, all] = [plain(word), known.map(plain)];
  const near = nearestOf(given, all);
  if (near !== undefined && distance(given, near) <= Math.max(2, given.length / 5)) return known[all.indexOf(near)];
  return known[all.findIndex((one) => one.endsWith(`-${given}`) || one.replace(/-[^-]*$/, "") === given)];
}

/** What cannot be done when a read or the dry run fails, as `failures` words it. */
export const reading = (resource: string): string => `read ${resource}`;
export const TRYING = "try the pod";

/** The reads of one check, in one namespace. It keeps count of what could not be read, so that rules need not. */
export class Lookup {
  readonly reader: Reader;
  readonly namespace: string;
  readonly isSettled: boolean;
  /** What could not be done, and why. */
  readonly failures: Map<string, string>;
  readonly #nextSlice = timeSliced();
  #suggestions = 0;

  constructor(reader: Reader, namespace: string, isSettled: boolean, failures = new Map<string, string>()) {
    this.reader = reader;
    this.namespace = namespace;
    this.isSettled = isSettled;
    this.failures = failures;
  }

  /** The same check's reads in another namespace. */
  in(namespace: string): Lookup {
    return new Lookup(this.reader, namespace, this.isSettled, this.failures);
  }

  async get<Resource extends string>(resource: Resource, name: string): Promise<Read<ObjectOf<Resource>>> {
    const read = await this.reader.get({ ...this.#scopeOf(resource), name });
    if (read.is === "unknown") this.failures.set(reading(resource), read.why);
    return read;
  }

  /** The object, if a cheap read has it. That can show that all is well, and never that it is not. */
  async peek(resource: string, name: string): Promise<KubeObject | undefined> {
    // What is settled is checked along with its neighbours, whose reads it shares.
    return this.isSettled ? undefined : this.reader.peek?.({ ...this.#scopeOf(resource), name });
  }

  /** Nothing if they cannot be read. */
  async list<Resource extends string>(
    resource: Resource,
    options?: Pick<Listing, "labels" | "live">,
  ): Promise<ObjectOf<Resource>[] | undefined> {
    const read = await this.reader.list({ ...this.#scopeOf(resource), ...options });
    if (read.is === "found") return read.value;
    this.failures.set(reading(resource), read.why);
    return undefined;
  }

  /** Filters by a test that can be costly, until it has `enough`, and lets other work run meanwhile. */
  filter<T>(items: T[], test: (item: T) => boolean, enough = Infinity): Promise<T[]> {
    function* filtering(): Generator<void, T[]> {
      const kept: T[] = [];
      for (const item of items) {
        if (test(item)) kept.push(item);
        if (kept.length >= enough) break;
        yield;
      }
      return kept;
    }
    return inSlices(filtering(), this.#nextSlice);
  }

  /** The way out for an object that does not exist. */
  async fixForName(resource: string, name: string): Promise<string> {
    const scope = this.#scopeOf(resource);
    const near = this.#maySuggest() ? likeliest(name, await this.reader.names(scope)) : undefined;
    const isShown = near !== undefined && (await this.#mayShow({ ...scope, name: near }));
    return isShown ? `did you mean ${quote(near)}?` : "create it, or correct the name";
  }

  /** The way out for a key that an object lacks. */
  async fixForKey(resource: string, { metadata }: KubeObject, key: string, keys: () => string[]): Promise<string> {
    const near = this.#maySuggest() ? likeliest(key, keys()) : undefined;
    const ref = { ...this.#scopeOf(resource), name: metadata.name ?? "" };
    return near !== undefined && (await this.#mayShow(ref))
      ? `did you mean ${quote(near)}?`
      : "add it, or correct the key";
  }

  #maySuggest(): boolean {
    return this.#suggestions++ < MAX_OF_A_KIND;
  }

  async #mayShow(ref: Ref): Promise<boolean> {
    return ref.resource !== SECRETS || this.reader.mayRead(ref);
  }

  #scopeOf<Resource extends string>(resource: Resource): { resource: Resource; namespace: string | undefined } {
    return { resource, namespace: BUILT_IN.get(resource)?.namespaced === false ? undefined : this.namespace };
  }
}
