import { refKey, withMetadata, type KubeObject, type Ref } from "../../api/object.ts";
import { levelOf, type Level } from "../../api/preflight.ts";
import { isOwnResource, NAMESPACES, partsOf, PODS } from "../../api/resources.ts";
import { found, MISSING, unknown, type Query } from "../../api/view.ts";
import type { Promised } from "../../features/replication/promised.ts";
import { trimWith, type Preflight, type Reader } from "../../framework/preflight.ts";
import type { Suite } from "../../framework/suite.ts";
import { secretTemplateOf } from "../secret-makers.ts";
import { addPreflight, type Judged } from "./files.ts";

const NO_CLUSTER = unknown("there is no cluster to ask");

/** Some operator's kind, which may stand for pods. */
function mayMakePods({ ref, object }: Judged): boolean {
  const { group } = partsOf(ref.resource);
  return group.includes(".") && !group.endsWith(".k8s.io") && !isOwnResource(ref.resource) && !secretTemplateOf(object);
}

/** What is beneath the files: nothing in a namespace that is checked, and who knows what anywhere else. */
function beneath(
  preflight: Preflight,
  { files, replicas }: { files: Judged[]; replicas: Promised[] },
  isChecked: (namespace: string | undefined) => boolean,
): Reader {
  const byKey = new Map(replicas.map((replica) => [refKey(replica), replica.object]));
  // Which namespaces a source reaches can depend on the cluster.
  const replicaAt = ({ resource, namespace, name }: Ref): KubeObject | undefined =>
    byKey.get(refKey({ resource, namespace, name })) ?? byKey.get(refKey({ resource, name }));
  const withOperators = new Set(files.filter(mayMakePods).map(({ ref }) => ref.namespace));
  return {
    get(ref: Ref) {
      const [replica, { resource, namespace, name }] = [replicaAt(ref), ref];
      if (replica)
        return Promise.resolve(found(trimWith(preflight, resource, withMetadata(replica, { namespace, name }))));
      return Promise.resolve(isChecked(ref.namespace) ? MISSING : NO_CLUSTER);
    },
    list: ({ resource, namespace }: Query) =>
      Promise.resolve(
        isChecked(namespace) && !(resource === PODS && withOperators.has(namespace)) ? found([]) : NO_CLUSTER,
      ),
    names: () => Promise.resolve([]),
    dryRun: () => Promise.resolve(NO_CLUSTER),
    mayRead: (ref) => Promise.resolve(replicaAt(ref) !== undefined),
  };
}

/** Preflight on files alone, at the `level` given or else that of each Namespace among them. */
export async function addOfflinePreflight(
  suite: Suite,
  preflight: Preflight,
  { files, replicas }: { files: Judged[]; replicas: Promised[] },
  level: Level | undefined,
): Promise<void> {
  const labelled = new Set(
    files.filter(({ ref, object }) => ref.resource === NAMESPACES && levelOf(object)).map(({ ref }) => ref.name),
  );
  const isChecked = (namespace: string | undefined): boolean =>
    namespace !== undefined && (level !== undefined || labelled.has(namespace));
  await addPreflight(files, {
    suite,
    preflight,
    cluster: beneath(preflight, { files, replicas }, isChecked),
    levelIn: (namespace) => level ?? levelOf(namespace),
  });
  // That there is no cluster is no news.
  for (const file of files)
    file.findings = file.findings.filter(
      ({ message }) => !(message.startsWith("preflight ") && message.endsWith(NO_CLUSTER.why)),
    );
}
