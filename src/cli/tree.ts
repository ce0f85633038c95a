import { STATES, type State } from "../api/health.ts";
import { clip, compareText, printable } from "../api/text.ts";
import type { Branch } from "../framework/feature.ts";

/** A line of `pratique status`, and those under it. */
export interface TreeNode extends Omit<Branch, "state"> {
  /** A replica whose source is out of sight has no state of its own. */
  state: State | "replica";
  namespace?: string;
  children: TreeNode[];
}

const rankOf = ({ state }: TreeNode): number => (state === "replica" ? STATES.length : STATES.indexOf(state));

export function sorted(nodes: TreeNode[]): TreeNode[] {
  return nodes
    .map((node) => ({ ...node, children: sorted(node.children) }))
    .sort(
      (a, b) =>
        (a.step ?? 0) - (b.step ?? 0) ||
        rankOf(a) - rankOf(b) ||
        compareText(a.namespace ?? "", b.namespace ?? "") ||
        compareText(a.name, b.name),
    );
}

const [RED, GREEN, YELLOW, GREY] = [31, 32, 33, 90];
const COLOURS: Partial<Record<TreeNode["state"], number>> = {
  error: RED,
  failing: RED,
  ready: GREEN,
  paused: GREY,
  replica: GREY,
};

/** More children than this that are ready are shown as a count. */
const MAX_READY = 5;

type Row = Pick<TreeNode, "state" | "message"> & { label: string };

function abridged(children: TreeNode[]): TreeNode[] {
  const ready = children.filter(({ state }) => state === "ready");
  if (ready.length <= MAX_READY) return children;
  const others = children.filter(({ state }) => state !== "ready");
  const name = `${ready.length} ${others.length > 0 ? "more" : "in all"}`;
  return [...others, { name, state: "ready", message: "", children: [] }];
}

function rowsOf(nodes: TreeNode[], indent: string): Row[] {
  return nodes.flatMap(({ name, state, message, children }, i) => {
    const [twig, trunk] = i === nodes.length - 1 ? ["└─ ", "   "] : ["├─ ", "│  "];
    return [{ label: indent + twig + printable(name), state, message }, ...rowsOf(abridged(children), indent + trunk)];
  });
}

export interface Look {
  colour: boolean;
  /** Messages are cut to fit. */
  columns: number;
}

/** Sorted nodes as a tree for each namespace, the one with the worst node first. */
export function render(nodes: TreeNode[], { colour, columns }: Look): string {
  const byNamespace = new Map<string | undefined, TreeNode[]>();
  for (const node of nodes) if (!byNamespace.get(node.namespace)?.push(node)) byNamespace.set(node.namespace, [node]);
  const trees = [...byNamespace].map(([title = "(cluster)", members]) => ({ title, rows: rowsOf(members, "") }));
  const labels = trees.flatMap(({ rows }) => rows.map(({ label }) => label));
  const width = labels.reduce((widest, { length }) => Math.max(widest, Math.min(length, 60)), 0);
  const paint = (code: number, text: string): string => (colour ? `\u001b[${code}m${text}\u001b[0m` : text);
  const line = ({ label, state, message }: Row): string => {
    const rest = clip(printable(message), Math.max(columns - width - 13, 30));
    return `${label.padEnd(width)}  ${paint(COLOURS[state] ?? YELLOW, state)}${rest && `${" ".repeat(11 - state.length)}${rest}`}`;
  };
  return trees.map(({ title, rows }) => `${[paint(1, title), ...rows.map(line)].join("\n")}\n`).join("\n");
}
