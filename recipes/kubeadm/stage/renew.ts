// The stage renew.
import type { Report } from "./contract.ts";
import { installTools, issueKubeconfig } from "./control-node.ts";
import { firstExpiry, hasExpired, isExpired } from "./expiry.ts";
import type { FactsByName } from "./facts.ts";
import type { Located } from "./inventory.ts";
import { mapConcurrently, within } from "./programs.ts";
import { checkRestart } from "./quorum.ts";
import type { Session } from "./session.ts";
import { controlNodes, inspect, readEtcd } from "./survey.ts";

async function renewOn(session: Session, nodes: Located[], facts: FactsByName, areExpired: boolean): Promise<void> {
  await mapConcurrently(nodes, (node) => installTools(session, node));
  const kubelets = nodes.filter(({ name }) => hasExpired(facts.get(name)?.kubeletCertificate ?? "", Date.now()));
  await session.play("renew", { renewing: nodes, expired: areExpired ? nodes : [], expired_kubelet: kubelets });
}

async function checkQuorum(session: Session, controls: Located[], node: Located): Promise<void> {
  const { facts } = await inspect(session, controls);
  const primary = controls.find(({ name }) => facts.get(name)?.serving);
  // With no API server left, a restart can lose nothing.
  if (primary) checkRestart(await readEtcd(session, primary), node);
}

export async function renew(session: Session): Promise<Report> {
  const controls = controlNodes(session).filter(({ state }) => state === "joined");
  const node = controls.find(({ name }) => session.input.nodes.includes(name));
  if (!node) throw new Error(`${session.input.nodes.join()} is not a control node that has joined`);
  const { facts, problems } = await inspect(session, controls);
  if (!facts.has(node.name)) throw new Error(problems.join("; "));

  // An etcd member with new certificates refuses peers that have expired ones, so alone it would find no quorum.
  const expired = controls.filter(({ name }) => {
    const found = facts.get(name);
    return found && isExpired(found, Date.now());
  });
  if (expired.length > 0) await renewOn(session, expired, facts, true);
  if (!expired.includes(node)) {
    await within(60, () => checkQuorum(session, controls, node));
    await renewOn(session, [node], facts, false);
  }

  const kubeconfig = await issueKubeconfig(session, node);
  const after = await inspect(session, controls);
  const found = controls.map(({ name }) => after.facts.get(name));
  return { certificatesExpireAt: firstExpiry(found, kubeconfig), secrets: { kubeconfig } };
}
