import { isReplica } from "../../api/annotation.ts";
import { describeReplica } from "../../features/replication/guard.ts";
import { explain, type Explanation, type Target } from "../../features/replication/explain.ts";
import type { ReplicationStatus } from "../../features/replication/replications/schema.ts";
import { sourceNamedBy } from "../../features/replication/replications/source.ts";
import { REPLICATIONS } from "../../features/replication/resources.ts";
import { shortName } from "../../api/resources.ts";
import { valueAt } from "../../api/json.ts";
import { LOCAL, type Ref } from "../../api/object.ts";
import { storedHealth } from "../../api/health.ts";
import { isExcluded, keepsOutOf } from "../../api/settings.ts";
import { printable, quote } from "../../api/text.ts";
import { isDnsLabel } from "../../api/values.ts";
import type { Write } from "../../api/write.ts";
import { failureOf, openLive, type LiveOptions } from "../live.ts";
import { objectNamed, settingsOf } from "../options.ts";

/** A lone name is a namespace of this cluster or, for a cluster-scoped source, a cluster. */
function targetOf(text: string, source: Ref): Target {
  const names = text.toLowerCase().split("/");
  const [cluster = "", namespace] = names.length === 1 && source.namespace !== undefined ? [LOCAL, ...names] : names;
  if (names.every(isDnsLabel) && names.length <= (source.namespace === undefined ? 1 : 2))
    return { cluster, namespace };
  const form = source.namespace === undefined ? "CLUSTER" : "NAMESPACE or CLUSTER/NAMESPACE";
  throw new Error(`--to: ${quote(text)} is not a target; write ${form}`);
}

const linesOf = ({ about, why, fix }: Explanation): string[] => [`${about}: ${why}`, ...(fix ? [`  ${fix}`] : [])];

export async function run(options: LiveOptions & { to?: string }, source = ""): Promise<number> {
  const { resource, name } = objectNamed(source, "secret/registry");

  const live = await openLive(options);
  const local = await live.clientFor(LOCAL);
  const { namespaced } = await local.discovery.served(resource);
  const ref = { resource, name, namespace: namespaced ? live.namespace : undefined };
  const target = options.to === undefined ? undefined : targetOf(options.to, ref);
  const settings = settingsOf(options);
  if (isExcluded(settings, ref)) {
    console.log(printable(`${shortName(ref)}: ${keepsOutOf(ref.namespace)}, so it and any replicas stay as they are`));
    return 0;
  }
  const object = await local.get(ref);
  const { state, message = "" } = object ? storedHealth(resource, object) : {};
  const lines =
    state === undefined ? [] : [`${shortName(ref)} is ${state === "error" ? "in error" : state}: ${message}`];

  const tryOut = async (write: Write): Promise<string | undefined> => (await failureOf(live, write))?.message;
  if (live.hasKey) {
    // Whatever is asked about is taken to be of a kind that is replicated.
    const source = resource === REPLICATIONS && object ? sourceNamedBy(settings, ref, object) : ref;
    const replicateKinds = [...new Set([...settings.replicateKinds, source.resource])].filter(
      (one) => one !== REPLICATIONS,
    );
    const explanations = await explain({ ...settings, replicateKinds }, { ...live, ref, object }, target, tryOut);
    explanations.sort((a, b) => Number(a.isInSync) - Number(b.isInSync));
    lines.push(...explanations.flatMap(linesOf));
  } else if (object && isReplica(object)) {
    lines.push(`${shortName(ref)}: is ${describeReplica(object)}`, "  Ask about that instead.");
  } else if (target && isExcluded(settings, target)) {
    lines.push(`${LOCAL}/${target.namespace ?? ""}: ${keepsOutOf(target.namespace)}`);
  } else {
    if (state === undefined)
      lines.push(`${shortName(ref)} ${object ? "has no state, so it is not a source" : "does not exist"}`);
    const listed = resource === REPLICATIONS ? valueAt(object?.status, "notInSync") : undefined;
    for (const { cluster, namespace, message: why } of (listed ?? []) as NonNullable<ReplicationStatus["notInSync"]>)
      lines.push(`${cluster}${namespace ? `/${namespace}` : ""}: ${why}`);
    lines.push(
      `To look at each target, this needs to read Pratique's Secrets in namespace ${options.pratiqueNamespace}, and cannot.`,
      "A target's own namespace has Events about it.",
    );
  }
  process.stdout.write(lines.map((line) => `${printable(line)}\n`).join(""));
  return 0;
}
