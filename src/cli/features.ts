import { BUILT_IN, resourceOf, type ApiResource } from "../api/resources.ts";
import { either, quote } from "../api/text.ts";
import { DEFAULTS, ownNamespaces, type Settings } from "../api/settings.ts";
import { suiteOf, type Suite } from "../framework/suite.ts";

/** Every feature, in the order that they mutate. Stamps come last, to hash what the others have made. */
const FEATURES = [
  (await import("../features/preflight/index.ts")).preflight,
  (await import("../features/replication/index.ts")).replication,
  (await import("../features/restarts/index.ts")).restarts,
  (await import("../features/ports/index.ts")).ports,
  (await import("../features/status/index.ts")).status,
  (await import("../features/apps/index.ts")).apps,
  (await import("../features/clusters/index.ts")).clusters,
  (await import("../features/stamps/index.ts")).stamps,
];

export const OWN_RESOURCES = FEATURES.flatMap((feature) => feature(DEFAULTS).for.flatMap(({ crd }) => crd ?? []));

/** The kinds that are known with no cluster to ask. */
export const KNOWN_RESOURCES: ReadonlyMap<string, ApiResource> = new Map([
  ...BUILT_IN,
  ...OWN_RESOURCES.map((served) => [resourceOf(served), served] as const),
]);

export const FEATURE_NAMES = FEATURES.map((feature) => feature(DEFAULTS).name);

/** The suite for these settings. Without `features`, all are switched on. */
export function suiteFor(settings: Settings & { features?: string[] }): Suite {
  const unknown = settings.features?.find((name) => !FEATURE_NAMES.includes(name));
  if (unknown !== undefined)
    throw new Error(
      `--features (PRATIQUE_FEATURES): ${quote(unknown)} is not a feature; choose from ${either(FEATURE_NAMES)}`,
    );
  const own = ownNamespaces(settings).find((name) => settings.excludeNamespaces.includes(name));
  if (own !== undefined)
    throw new Error(
      `--exclude-namespaces (PRATIQUE_EXCLUDE_NAMESPACES): ${quote(own)} is Pratique's own namespace, which it must write in; take it off the list`,
    );
  return suiteOf(
    FEATURES.map((feature) => feature(settings)),
    settings,
  );
}
