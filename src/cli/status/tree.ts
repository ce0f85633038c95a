import { groupBy } from "../../api/group-by.ts";
import { STATES, type State } from "../../api/health.ts";
import { LOCAL } from "../../api/object.ts";
import { clip, compareText, printable } from "../../api/text.ts";
import type { Branch } from "../../framework/feature.ts";

/** A line of `pratique status`, and those under it. */
export interface TreeNode extends Omit<Branch, "state" | "children"> {
  /** A replica whose source is out of sight has no state of its own, and nor has what a deleted object left behind. */
  state: State | "replica" | "kept";
  namespace?: string;
  children: TreeNode[];
}

const ORDER = [...STATES, "kept", "replica"];
const rankOf = ({ state }: TreeNode): number => ORDER.indexOf(state);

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

export const flattened = (nodes: TreeNode[]): TreeNode[] =>
  nodes.flatMap((node) => [node, ...flattened(node.children)]);

/** A replica that is detached or no longer a target is no fault of its source, which says so itself if it is paused. */
export const isAllReady = (nodes: TreeNode[]): boolean =>
  flattened(nodes).every(
    ({ state, outcome }) => ["ready", "replica", "kept"].includes(state) || (state === "paused" && outcome),
  );

const [RED, GREEN, YELLOW, GREY] = [31, 32, 33, 90];
const COLOURS: Partial<Record<TreeNode["state"], number>> = {
  error: RED,
  failing: RED,
  ready: GREEN,
  paused: GREY,
  replica: GREY,
};

/** More children than this that are ready are shown as a count. A tree that is shown alone has room for more. */
const MAX_READY = { amongOthers: 5, alone: 50 };

type Row = Pick<TreeNode, "state" | "message"> & { label: string };

function abridged(children: TreeNode[], maxReady: number): TreeNode[] {
  const ready = children.filter(({ state }) => state === "ready");
  if (ready.length <= maxReady) return children;
  const others = children.filter(({ state }) => state !== "ready");
  const name = `${ready.length} ${others.length > 0 ? "more" : "in all"}`;
  return [...others, { name, state: "ready", message: "", children: [] }];
}

function rowsOf(nodes: TreeNode[], indent: string, maxReady: number): Row[] {
  return nodes.flatMap(({ name, state, message, children }, i) => {
    const [twig, trunk] = i === nodes.length - 1 ? ["└─ ", "   "] : ["├─ ", "│  "];
    return [
      { label: indent + twig + printable(name), state, message },
      ...rowsOf(abridged(children, maxReady), indent + trunk, maxReady),
    ];
  });
}

export interface Look {
  colour: boolean;
  /** Messages are cut to fit. */
  columns: number;
}

const paint = ({ colour }: Look, code: number, text: string): string =>
  colour ? `\u001b[${code}m${text}\u001b[0m` : text;

/** One line, with its label in a column of this width. */
export function painted({ label, state, message }: Row, width: number, look: Look): string {
  // What is kept has no object in which to read the rest.
  const rest = clip(printable(message), state === "kept" ? Infinity : Math.max(look.columns - width - 13, 30));
  return `${label.padEnd(width)}  ${paint(look, COLOURS[state] ?? YELLOW, state)}${rest && `${" ".repeat(11 - state.length)}${rest}`}`;
}

/** Sorted nodes as a tree for each namespace, the one with the worst node first. */
export function render(nodes: TreeNode[], look: Look, isAlone = false): string {
  const byTitle = groupBy(nodes, ({ cluster = LOCAL, namespace = "(cluster)" }) =>
    printable(cluster === LOCAL ? namespace : `${cluster}/${namespace}`),
  );
  const maxReady = isAlone ? MAX_READY.alone : MAX_READY.amongOthers;
  const trees = [...byTitle].map(([title, members]) => ({ title, rows: rowsOf(members, "", maxReady) }));
  const labels = trees.flatMap(({ rows }) => rows.map(({ label }) => label));
  const width = labels.reduce((widest, { length }) => Math.max(widest, Math.min(length, 60)), 0);
  const linesOf = ({ title, rows }: (typeof trees)[number]): string[] => [
    paint(look, 1, title),
    ...rows.map((row) => painted(row, width, look)),
  ];
  return trees.map((tree) => `${linesOf(tree).join("\n")}\n`).join("\n");
}
