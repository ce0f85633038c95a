import { STATES } from "../../api/health.ts";
import { LOCAL } from "../../api/object.ts";
import { compareText, printable } from "../../api/text.ts";
import { flattened, painted, type Look, type TreeNode } from "./tree.ts";

/** One cluster's line of `pratique status --by cluster`. */
export interface ClusterSummary extends Pick<TreeNode, "name" | "state" | "message" | "deletesAt"> {
  /** How many parts have each outcome. */
  outcomes: Record<string, number>;
}

const TARGETED = ["in-sync", "waiting", "held", "blocked", "failed", "staged"];

function summaryOf(name: string, parts: TreeNode[]): ClusterSummary {
  const outcomes: Record<string, number> = {};
  for (const { outcome = "" } of parts) outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
  const { "in-sync": inSync = 0, unreachable, pulled, ...others } = outcomes;
  const total = TARGETED.reduce((sum, outcome) => sum + (outcomes[outcome] ?? 0), 0);
  const deadlines = parts.flatMap(({ deletesAt }) => deletesAt ?? []).sort();
  const [deletesAt] = deadlines;
  const words = [
    total > 0 && `${inSync} of ${total} in sync`,
    unreachable && `cannot be read: ${parts.find(({ outcome }) => outcome === "unreachable")?.message ?? ""}`,
    pulled && `pulls from ${pulled} source${pulled === 1 ? "" : "s"}, and reports there`,
    ...Object.entries(others)
      .map(([outcome, n]) => `${n} ${outcome}`)
      .sort(compareText),
    deletesAt && `${deadlines.length} due to be deleted${deadlines.length > 1 ? ", the first" : ""} at ${deletesAt}`,
  ];
  // A replica that is detached or on its way out is nothing wrong with its cluster.
  const state = STATES.find((one) => one !== "paused" && parts.some((part) => part.state === one)) ?? "ready";
  return { name, state, message: words.filter(Boolean).join("; ") || "no targets", outcomes, deletesAt };
}

/** A summary of each of these clusters, and of any other that the nodes speak of, worst first. */
export function byCluster(nodes: TreeNode[], registered: string[]): ClusterSummary[] {
  const parts = new Map([LOCAL, ...registered].map((name) => [name, [] as TreeNode[]]));
  for (const node of flattened(nodes)) {
    const { cluster, outcome } = node;
    if (cluster !== undefined && outcome !== undefined && !parts.get(cluster)?.push(node)) parts.set(cluster, [node]);
  }
  const rankOf = ({ state }: ClusterSummary): number => STATES.findIndex((one) => one === state);
  return [...parts]
    .map(([name, own]) => summaryOf(name, own))
    .sort((a, b) => rankOf(a) - rankOf(b) || compareText(a.name, b.name));
}

export function renderClusters(summaries: ClusterSummary[], look: Look): string {
  const width = Math.max(...summaries.map(({ name }) => name.length));
  return summaries
    .map(({ name, ...rest }) => `${painted({ label: printable(name), ...rest }, width, look)}\n`)
    .join("");
}
