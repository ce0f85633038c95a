import { timeSliced } from "../../api/event-loop.ts";
import { isJobFinished } from "../../api/job.ts";
import { JOBS, SECRETS } from "../../api/resources.ts";
import { nameOf, refTo, type Ref } from "../../api/object.ts";
import { anError, type Health } from "../../api/health.ts";
import { quote } from "../../api/text.ts";
import { found, getAll, unknown, type Found, type Unknown } from "../../api/view.ts";
import { aboutRights, error, warning, type Finding } from "../../framework/finding.ts";
import { jobsNamespace } from "../../api/settings.ts";
import { contest, holdsOf, type Hold } from "./hosts.ts";
import { CLUSTER_ID, HOSTS, KUBE_CLUSTERS, ownerOf, ownerText, type Scope } from "./names.ts";
import { readRecord, type ClusterRecord } from "./record.ts";
import { errorFor } from "./references.ts";
import { parsedSpec, type Spec } from "./schema.ts";
import { hostsIn, hostsOf, listedIn, named } from "./topology.ts";

/** Another cluster whose record names one of the hosts in question. */
interface OtherCluster {
  owner: Ref;
  record: ClusterRecord;
  holds: Map<string, Hold>;
}

async function otherClustersWith(
  { view, settings, ref }: Scope,
  hosts: Set<string>,
): Promise<Found<OtherCluster[]> | Unknown> {
  const labels = [{ key: CLUSTER_ID, operator: "Exists" }];
  const items = await view.list({ resource: SECRETS, namespace: jobsNamespace(settings), labels });
  if (items.is === "unknown") return items;
  const pause = timeSliced();
  const reads = items.value.map(async (partial): Promise<OtherCluster[] | undefined> => {
    const [owner, index] = [ownerOf(partial), partial.metadata.annotations?.[HOSTS]];
    if (!owner || !index || ownerText(owner) === ownerText(ref)) return [];
    await pause();
    if (!index.split(",").some((host) => hosts.has(host))) return [];
    const read = await readRecord(view, settings, owner, true);
    if (read.is !== "found") return read.is === "missing" ? [] : undefined;
    await pause();
    return [{ owner, record: read.value.record, holds: holdsOf(read.value.record) }];
  });
  const others = await Promise.all(reads);
  // The reason would name another tenant's cluster.
  if (others.includes(undefined)) return unknown("a record that names one of them cannot be read");
  return found(others.flatMap((other) => other ?? []));
}

/** An error for each host of the spec that is another cluster's. */
function conflictsIn(ref: Ref, spec: Spec, owners: Map<string, Ref>): Finding[] {
  return spec.pools.flatMap(listedIn).flatMap(({ text, host, path }) => {
    const other = owners.get(host);
    if (!other) return [];
    const whose = other.namespace === ref.namespace ? `cluster ${quote(other.name)}` : "a cluster in another namespace";
    return aboutRights(error("in-use", path, `${quote(text)} belongs to ${whose}; take it out of that one first`));
  });
}

const doubtOf = ({ why }: Unknown): string => `could not see whether another cluster has these hosts: ${why}`;

/** At apply, a host that is new to the spec must be neither held by another cluster nor named by one in this namespace. */
export async function hostFindings(scope: Scope, spec: Spec, before?: Spec): Promise<Finding[]> {
  const { view, ref } = scope;
  const added = new Set(hostsOf(spec));
  for (const host of before ? hostsOf(before) : []) added.delete(host);
  if (added.size === 0) return [];
  const [others, neighbours] = await Promise.all([
    otherClustersWith(scope, added),
    getAll(
      view,
      { resource: KUBE_CLUSTERS, namespace: ref.namespace },
      { wanted: (partial) => nameOf(partial) !== ref.name },
    ),
  ]);
  const owners = new Map<string, Ref>();
  function claim(owner: Ref, hosts: Iterable<string>): void {
    for (const host of hosts) if (added.has(host)) owners.set(host, owner);
  }
  for (const { owner, holds } of others.is === "found" ? others.value : []) claim(owner, holds.keys());
  const pause = timeSliced();
  for (const cluster of neighbours.is === "found" ? neighbours.value : []) {
    await pause();
    const theirs = parsedSpec(cluster.spec);
    if (theirs) claim(refTo(KUBE_CLUSTERS, cluster), hostsOf(theirs));
  }
  const doubts = [others, neighbours].filter((read) => read.is === "unknown").map(doubtOf);
  return [...conflictsIn(ref, spec, owners), ...doubts.map((why) => warning("unchecked", ["spec", "pools"], why))];
}

/** What other clusters mean for one that has a plan under way. */
interface HostStanding {
  /** Hosts among its nodes that it has shown no access to, and that another cluster holds. */
  lost: string[];
  /** Hosts of its spec that another cluster holds. No step begins. */
  conflicts: Health[];
  /** Not even the Job of a step that has begun may be made. */
  waits: Health[];
}

/** Whether a Job that was made before this cluster held a host may still be resetting it. */
async function isResetting({ view, settings }: Scope, other: OtherCluster, hosts: Set<string>): Promise<boolean> {
  const { run, current } = other.record;
  if (run?.step.stage !== "reset" && run?.step.stage !== "cleanup") return false;
  if (!run.step.nodes.some((name) => hosts.has(named(current?.nodes, name)?.host ?? ""))) return false;
  const job = await view.get({ resource: JOBS, namespace: jobsNamespace(settings), name: run.job }, { live: true });
  return job.is === "unknown" || (job.is === "found" && !isJobFinished(job.value));
}

const WAITING: Health = { state: "updating", message: "waiting for another cluster to let go of one of the hosts" };

export async function hostStandingOf(scope: Scope, record: ClusterRecord): Promise<HostStanding> {
  const { spec, current, workflow } = record;
  const standing: HostStanding = { lost: [], conflicts: [], waits: [] };
  if (!workflow) return standing;
  const [own, known] = [holdsOf(record), hostsIn(current?.nodes)];
  const open = new Set([...hostsOf(spec), ...known].filter((host) => own.get(host) !== "member"));
  if (open.size === 0) return standing;
  const others = await otherClustersWith(scope, open);
  if (others.is === "unknown") return { ...standing, waits: [anError(doubtOf(others))] };

  const owners = new Map<string, Ref>();
  const held = new Set([...open].filter((host) => own.has(host)));
  let mustWait = false;
  for (const other of others.value) {
    const comesFirst = ownerText(scope.ref) < ownerText(other.owner);
    for (const [host, theirs] of other.holds) {
      const move = open.has(host) ? contest(own.get(host), theirs, comesFirst) : "keep";
      if (move === "forget") owners.set(host, other.owner);
      if (move === "wait") mustWait = true;
    }
    if (await isResetting(scope, other, held)) mustWait = true;
  }
  const conflicts = workflow.operation === "destroy" ? [] : conflictsIn(scope.ref, spec, owners);
  const lost = known.filter((host) => owners.has(host));
  return { lost, conflicts: conflicts.map(errorFor), waits: mustWait ? [WAITING] : [] };
}
