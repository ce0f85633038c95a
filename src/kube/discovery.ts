import { z } from "zod";
import { GROUP } from "../api/annotation.ts";
import { BUILT_IN, NOT_SERVED, resourceOf, OWN_VERSION, partsOf, type ApiResource } from "../api/resources.ts";
import { ApiError, hasCode, type Transport } from "./transport.ts";

const Version = z.object({ groupVersion: z.string() });
const Group = z.object({ preferredVersion: Version, versions: z.array(Version) });
const Resources = z.object({
  resources: z.array(z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean() })),
});

/** Not a 404, which would say that an object is absent, when nothing is known of it. */
export class NotServed extends ApiError {
  constructor(resource: string) {
    super(503, `${NOT_SERVED} ${resource}; install its CRD there`);
  }
}

/** Learns how a kind is served. A failure is not remembered, since a CRD may be installed later. */
export class Discovery {
  readonly #transport: Transport;
  readonly #known = new Map<string, Promise<ApiResource>>();

  constructor(transport: Transport) {
    this.#transport = transport;
    this.assume([...BUILT_IN.values()]);
  }

  served(resource: string): Promise<ApiResource> {
    let known = this.#known.get(resource);
    if (!known) {
      known = this.#discover(resource).catch((error: unknown) => {
        this.forget(resource);
        throw hasCode(error, 404) ? new NotServed(resource) : error;
      });
      this.#known.set(resource, known);
    }
    return known;
  }

  /** Whether the kind is served in this version, which need not be the preferred one. Not if that cannot be told. */
  async isServedAs(resource: string, apiVersion: string): Promise<boolean> {
    const key = `${resource} ${apiVersion}`;
    const preferred = await this.served(resource).catch(() => undefined);
    if (!preferred || preferred.apiVersion === apiVersion) return preferred !== undefined;
    const other = this.#known.get(key) ?? this.#discover(resource, apiVersion);
    this.#known.set(key, other);
    return other.then(Boolean, (error: unknown) => {
      if (!(error instanceof NotServed)) this.forget(key);
      return false;
    });
  }

  /** Spares the request for these kinds. */
  assume(resources: ApiResource[]): void {
    for (const served of resources) this.#known.set(resourceOf(served), Promise.resolve(served));
  }

  /** For when a kind is no longer served as it was. */
  forget(resource: string): void {
    if (!BUILT_IN.has(resource)) this.#known.delete(resource);
  }

  async #discover(resource: string, only?: string): Promise<ApiResource> {
    const { resource: plural, group } = partsOf(resource);
    for (const apiVersion of await this.#versionsOf(group)) {
      if (apiVersion !== (only ?? apiVersion)) continue;
      const { resources } = Resources.parse(await this.#transport.json({ path: rootOf(apiVersion) }));
      const match = resources.find(({ name }) => name === plural);
      if (match) return { apiVersion, kind: match.kind, namespaced: match.namespaced };
    }
    throw new NotServed(resource);
  }

  async #versionsOf(group: string): Promise<Set<string>> {
    if (group === "") return new Set(["v1"]);
    // Whatever else a newer CRD prefers, this is the one that the features speak.
    if (group === GROUP) return new Set([OWN_VERSION]);
    const { preferredVersion, versions } = Group.parse(await this.#transport.json({ path: `/apis/${group}` }));
    return new Set([preferredVersion, ...versions].map(({ groupVersion }) => groupVersion));
  }
}

export const rootOf = (apiVersion: string): string => `/${apiVersion.includes("/") ? "apis" : "api"}/${apiVersion}`;
