// The stage drain.
import type { Report } from "./contract.ts";
import { readinessOf } from "./facts.ts";
import type { Located } from "./inventory.ts";
import { within } from "./programs.ts";
import { checkRemoval } from "./quorum.ts";
import type { Session } from "./session.ts";
import { findServing, kubectl, readCluster, readEtcd } from "./survey.ts";

const DRAIN = [
  "drain",
  "--ignore-daemonsets",
  "--delete-emptydir-data",
  "--force",
  "--skip-wait-for-delete-timeout=120",
];
const TIMED_OUT = /timeout reached|deadline|timed out/;

/**
 * A dead node's pods never end, and a disruption budget may never let them go, so they are left to be deleted with its
 * Node. Eviction is in rounds, since a node may be found dead meanwhile. Only the stage's timeout ends them.
 */
async function evict(session: Session, primary: Located): Promise<void> {
  for (;;) {
    const { nodes } = await within(30, () => readCluster(session, primary));
    const alive = session.input.nodes.filter((name) => {
      const object = nodes.get(name);
      return object && readinessOf(object) !== "Unknown";
    });
    if (alive.length === 0) return;
    try {
      await kubectl(session, primary, [...DRAIN, "--timeout=30s", ...alive], { quiet: false });
      return;
    } catch (error) {
      if (!TIMED_OUT.test(String(error instanceof Error ? error.cause : ""))) throw error;
    }
  }
}

export async function drain(session: Session): Promise<Report> {
  const chosen = session.nodes.filter(({ name }) => session.input.nodes.includes(name));
  const primary = (await findServing(session)).find((node) => !node.leaving && !chosen.includes(node));
  if (!primary) throw new Error("no control node that stays has an API server that answers");
  const checkQuorum = async (): Promise<void> => {
    for (const node of chosen.filter(({ role }) => role === "control")) {
      await within(45, async () => {
        checkRemoval(await readEtcd(session, primary), node);
      });
    }
  };
  await checkQuorum();
  await evict(session, primary);
  // That may have taken long.
  await checkQuorum();
  await session.play("forget", { primary_node: [primary] });
  return {};
}
