// The stage kubernetes: starts the cluster, upgrades the nodes that it has, and joins the rest.
import { failedOutput, Failure, type Report } from "./contract.ts";
import { installTools, issueKubeconfig } from "./control-node.ts";
import { firstExpiry } from "./expiry.ts";
import type { FactsByName } from "./facts.ts";
import { apiEndpoint, movesEndpoint, type Located } from "./inventory.ts";
import { markNodes } from "./label-nodes.ts";
import { deadAmong, notReady, reportOn, workFor } from "./membership.ts";
import { mapConcurrently, within } from "./programs.ts";
import { checkJoin, checkRestart } from "./quorum.ts";
import type { Session } from "./session.ts";
import { controlNodes, findServing, inspect, kubectl, primaryOf, readCluster, readEtcd } from "./survey.ts";

const isControl = ({ role }: Located): boolean => role === "control";
const stayingIn = ({ nodes }: Session): Located[] => nodes.filter(({ isWanted, leaving }) => isWanted && !leaving);

function checkKubeadm({ input }: Session, nodes: Located[], facts: FactsByName): void {
  const { version } = input.target;
  for (const { name } of nodes) {
    const found = facts.get(name)?.kubeadm ?? "";
    if (found === version) continue;
    const has = found === "" ? "no kubeadm" : `kubeadm ${found}`;
    throw new Error(`${name} has ${has}, and the cluster needs ${version}; install that, or correct spec.version`);
  }
}

async function start(session: Session, facts: FactsByName): Promise<Located> {
  const controls = stayingIn(session).filter(isControl);
  const first = controls.find(({ name }) => name === session.input.target.endpoint.node) ?? primaryOf(controls);
  checkKubeadm(session, [first], facts);
  await session.play("init", { primary_node: [first] });
  return first;
}

async function uncordon(session: Session, primary: Located, nodes: Located[]): Promise<void> {
  if (nodes.length > 0) await kubectl(session, primary, ["uncordon", ...nodes.map(({ name }) => name)]);
}

/** `done` are the members that have the new version. An earlier attempt may have left one unready or cordoned. */
async function upgrade(session: Session, primary: Located, outdated: Located[], done: Located[]): Promise<void> {
  const settle = (nodes: Located[]): Promise<void> =>
    within(300, async () => {
      const cluster = await readCluster(session, primary);
      const late = notReady(nodes, cluster);
      if (late.length > 0) throw new Error(`the upgrade waits for ${late.join(", ")} to be Ready`);
      const cordoned = nodes.filter(({ name }) => cluster.nodes.get(name)?.spec.unschedulable);
      await uncordon(session, primary, cordoned);
    });
  await settle(done);
  const { hasCoreDns } = await readCluster(session, primary);
  for (const node of outdated) {
    if (isControl(node)) {
      await within(90, async () => {
        checkRestart(await readEtcd(session, primary), node);
      });
    }
    const variables = {
      is_first: node === outdated[0] && isControl(node),
      has_coredns: hasCoreDns,
      is_alone: outdated.length + done.length === 1,
    };
    await session.play("upgrade", { primary_node: [primary], upgrading: [node] }, variables);
    await settle([node]);
  }
}

/**
 * Gives the members that must go before a control node can join. Pratique drains a dead one first, but not one that
 * died too shortly before the plan, or after it. If such a node stays after all, it has no Node, and so is joined again.
 */
function blockingJoin(session: Session, primary: Located, joining: Located[]): Promise<Located[]> {
  const silent = controlNodes(session).filter(({ address }) => session.silent.includes(address));
  return within(60, async () => {
    const members = await readEtcd(session, primary);
    const dead = deadAmong(silent, members, await readCluster(session, primary));
    checkJoin(members, [...joining, ...dead]);
    return dead;
  });
}

/** Gives the kubeconfig. */
async function converge(session: Session): Promise<string> {
  const { input, play } = session;
  const staying = stayingIn(session);
  const { facts, problems } = await inspect(session, staying);
  if (problems.length > 0) throw new Error(problems[0]);
  const primary = (await findServing(session))[0] ?? (await start(session, facts));
  const cluster = await within(30, () => readCluster(session, primary));
  const { joining, outdated, unmarked } = workFor(staying, input.target.version, {
    facts,
    cluster,
    primary: primary.name,
  });
  checkKubeadm(session, [...outdated, ...joining], facts);

  const members = staying.filter((node) => !joining.includes(node));
  const groups = { primary_node: [primary], member: members, unmarked, joining };
  await play("prepare", groups);
  // A restore can bring back an earlier endpoint.
  if (!movesEndpoint(input) && cluster.endpoint !== apiEndpoint(input)) await play("repoint", groups);
  const done = members.filter((node) => !outdated.includes(node));
  if (outdated.length > 0) await upgrade(session, primary, outdated, done);
  const dead = joining.some(isControl) ? await blockingJoin(session, primary, joining) : [];
  if (joining.length > 0) await play("join", { ...groups, dead });

  await markNodes(session, primary, staying);
  await uncordon(session, primary, staying);
  await mapConcurrently(staying.filter(isControl), (node) => installTools(session, node));
  return issueKubeconfig(session, primary);
}

async function observe(session: Session): Promise<{ report: Report; facts: FactsByName }> {
  const wanted = session.nodes.filter(({ isWanted }) => isWanted);
  const { facts } = await inspect(session, wanted);
  const primary = controlNodes(session).find(({ name }) => facts.get(name)?.serving);
  const cluster = primary && (await readCluster(session, primary).catch(() => undefined));
  return { report: reportOn(session.input, facts, cluster), facts };
}

export async function kubernetes(session: Session): Promise<Report> {
  const kubeconfig = await converge(session).catch(async (error: unknown) => {
    const { message = "", permanent } = failedOutput(error);
    throw new Failure(message, { permanent, ...(await observe(session)).report });
  });
  const { report, facts } = await observe(session);
  const controls = stayingIn(session).filter(isControl);
  const found = controls.map(({ name }) => facts.get(name));
  return { ...report, certificatesExpireAt: firstExpiry(found, kubeconfig), secrets: { kubeconfig } };
}
