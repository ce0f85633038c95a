// The stage label-nodes, which the stage kubernetes ends with too.
import type { Node, Report } from "./contract.ts";
import type { Located } from "./inventory.ts";
import { nodeManifests, retainted, taintsOf } from "./node-marks.ts";
import { within } from "./programs.ts";
import type { Session } from "./session.ts";
import { findServing, kubectl, primaryOf, readCluster } from "./survey.ts";

const APPLY = ["apply", "--server-side", "--force-conflicts", "--field-manager=pratique-kubeadm"];

export async function markNodes(session: Session, primary: Located, nodes: Node[]): Promise<void> {
  const write = async (command: string[], items: object[]): Promise<void> => {
    const stdin = JSON.stringify({ apiVersion: "v1", kind: "List", items });
    if (items.length > 0) await kubectl(session, primary, [...command, "--filename=-"], { stdin, quiet: false });
  };
  // A Node that another controller changes meanwhile is a conflict, and is read again.
  const present = await within(30, async () => {
    const cluster = await readCluster(session, primary);
    const changed = nodes.flatMap((node) => {
      const object = cluster.nodes.get(node.name);
      return (object && retainted(object, taintsOf(node))) ?? [];
    });
    await write(["replace"], changed);
    // To apply a Node that has been deleted would make it again.
    return nodes.filter(({ name }) => cluster.nodes.has(name));
  });
  await write(APPLY, nodeManifests(present));
}

export async function labelNodes(session: Session): Promise<Report> {
  const { target, nodes } = session.input;
  const chosen = target.nodes.filter(({ name }) => nodes.includes(name));
  await markNodes(session, primaryOf(await findServing(session)), chosen);
  return {};
}
