import { CONFIG_MAPS, SECRETS } from "./resources.ts";
import { LOCAL } from "./object.ts";

/** What an operator sets that features and manifests depend on. */
export interface Settings {
  /** Where Pratique is installed. */
  namespace: string;
  /** What other clusters call this one: in `replica-of` on what it pushes, and in the sources that it pulls. */
  clusterName: string;
  clusterDomain: string;
  replicateKinds: string[];
  /** Globs of label and annotation keys that are not copied, besides the usual ones. */
  excludeKeys: string[];
  /** Globs of copied finalizers that may hold up the deletion of a replica's namespace. */
  waitForFinalizers: string[];
  /** In pull mode, the hub's namespaces to read. */
  pullNamespaces: string[];
  /** Pratique's image, to run beside each Job. If empty, that of its Deployment. */
  wrapperImage: string;
}

export const DEFAULTS: Settings = {
  namespace: "pratique-system",
  clusterName: LOCAL,
  clusterDomain: "cluster.local",
  replicateKinds: [CONFIG_MAPS, SECRETS],
  excludeKeys: [],
  waitForFinalizers: [],
  pullNamespaces: [],
  wrapperImage: "",
};

/** Where features run Jobs. It is kept clear even while none does, so that one can be switched on later. */
export const jobsNamespace = ({ namespace }: Pick<Settings, "namespace">): string => `${namespace}-jobs`;

export const ownNamespaces = (settings: Pick<Settings, "namespace">): string[] => [
  settings.namespace,
  jobsNamespace(settings),
];

/** Where writes never reach admission, so that they cannot wait on it. */
export const unadmittedNamespaces = (settings: Pick<Settings, "namespace">): string[] => [
  "kube-system",
  ...ownNamespaces(settings),
];

/** Whether the writers in a namespace have their rights checked. */
export const isAdmittedIn = (
  settings: Pick<Settings, "namespace">,
  { namespace = "" }: { namespace?: string },
): boolean => !unadmittedNamespaces(settings).includes(namespace);
