// Looks at the machines and the cluster, and changes nothing.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Cluster, Facts, FactsByName, NodeObject } from "./facts.ts";
import { API_PORT, wasBuilt, type Located } from "./inventory.ts";
import { mapConcurrently, within, type Options } from "./programs.ts";
import { membersIn, type Member } from "./quorum.ts";
import type { Session } from "./session.ts";

const INSPECT = readFileSync(join(import.meta.dirname, "inspect.py"), "utf8");

/** A control node asks its own API server, so that this works whatever has become of the endpoint. */
const kubectlOn = ({ ip = "" }: Located): string[] => [
  ...["kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", `--server=https://${ip}:${API_PORT}`],
];

export const kubectl = (session: Session, node: Located, args: string[], options?: Options): Promise<string> =>
  session.ssh(node, [...kubectlOn(node), ...args], options);

export interface Inspection {
  /** Of this cluster's machines that answered. */
  facts: FactsByName;
  /** Why each of the others has none, in the order given. */
  problems: string[];
}

export async function inspect(session: Session, nodes: Located[]): Promise<Inspection> {
  const facts: FactsByName = new Map();
  const problems = await mapConcurrently(nodes, async (node) => {
    if (session.silent.includes(node.address)) return [`${node.name} does not answer`];
    const command = ["/usr/bin/python3", "-", ...(node.role === "control" ? kubectlOn(node) : [])];
    try {
      const found = JSON.parse(await session.ssh(node, command, { stdin: INSPECT })) as Facts;
      if (found.claim !== session.input.cluster.id) return [`${node.name} does not belong to this cluster`];
      facts.set(node.name, found);
      return [];
    } catch (error) {
      return [error instanceof Error ? error.message : String(error)];
    }
  });
  return { facts, problems: problems.flat() };
}

/** Those that stay come first. The only one may be leaving, and its successor has to join through it. */
export const controlNodes = ({ nodes }: Session): Located[] =>
  nodes
    .filter(({ role, state, leaving, isWanted }) => role === "control" && isWanted && !(leaving && state === "drained"))
    .sort((a, b) => Number(a.leaving ?? false) - Number(b.leaving ?? false));

/** The control nodes whose API servers are ready. There is none only if the cluster has yet to be started. */
export function findServing(session: Session): Promise<Located[]> {
  const controls = controlNodes(session);
  // One that is restarting is given a moment.
  const hurryAt = Date.now() + 20_000;
  return within(90, async () => {
    const { facts, problems } = await inspect(session, controls);
    const joined = controls.filter(({ name }) => facts.get(name)?.joined);
    const serving = joined.filter(({ name }) => facts.get(name)?.serving);
    if (serving.length === 0 && (wasBuilt(session.input) || joined.length + problems.length > 0))
      throw new Error(["no control node's API server answers", ...problems].join("; "));
    const late = joined.find((node) => !node.leaving && !serving.includes(node));
    if (late && Date.now() < hurryAt) throw new Error(`the API server of ${late.name} is not ready`);
    return serving;
  });
}

/** The control node that commands for the whole cluster run on. */
export function primaryOf([first]: Located[]): Located {
  if (!first) throw new Error("no control node has joined");
  return first;
}

export async function readCluster(session: Session, primary: Located): Promise<Cluster> {
  const get = (...args: string[]): Promise<string> =>
    kubectl(session, primary, ["get", ...args, "--request-timeout=30s"]);
  const [list, stored] = await Promise.all([
    get("nodes", "--output=json"),
    get("configmap/kubeadm-config", "--namespace=kube-system", "--output=jsonpath={.data.ClusterConfiguration}"),
  ]);
  const { items } = JSON.parse(list) as { items: NodeObject[] };
  return {
    nodes: new Map(items.map((object) => [object.metadata.name, object])),
    version: /^kubernetesVersion: (\S+)/m.exec(stored)?.[1],
    endpoint: /^controlPlaneEndpoint: (\S+)/m.exec(stored)?.[1],
    hasCoreDns: !/^dns:\n(?: .*\n)*? +disabled: true$/m.test(stored),
  };
}

export async function readEtcd(session: Session, primary: Located): Promise<Member[]> {
  const pki = "/etc/kubernetes/pki/etcd";
  const etcdctl = [
    ...[...kubectlOn(primary), "exec", "--namespace=kube-system", `etcd-${primary.name}`, "--", "etcdctl"],
    ...[`--cacert=${pki}/ca.crt`, `--cert=${pki}/healthcheck-client.crt`, `--key=${pki}/healthcheck-client.key`],
    ...["--endpoints=https://127.0.0.1:2379", "--write-out=json"],
  ];
  const [list, health] = await Promise.all([
    session.ssh(primary, [...etcdctl, "member", "list"]),
    // It fails if any member is down, having printed the answer.
    session.ssh(primary, ["sh", "-c", '"$@" | grep .', "sh", ...etcdctl, "endpoint", "health", "--cluster"]),
  ]);
  return membersIn(list, health);
}
