// The order and the conditions that keep etcd's quorum. Each control node has one member.
import type { Health } from "../../api/health.ts";
import { firstFew } from "../../api/text.ts";
import type { Facts, Step } from "./step.ts";
import { isControl, isJoined, isJoinedControl, named, without, type Current, type KnownNode } from "./topology.ts";

/** What is known for and against control nodes, by name. */
export interface PlanFacts extends Facts {
  /** Those in a pool's `remove`, which is how a dead one is replaced. */
  removed?: string[];
}

const [DOWN, UNREACHABLE, IN_DOUBT, REMOVED, UNCHECKED, UP] = [0, 1, 2, 3, 4, 5];

function rankOf(node: KnownNode, { up, down, unreachable, removed }: PlanFacts): number {
  if (down?.includes(node.name)) return DOWN;
  if (node.name === unreachable) return UNREACHABLE;
  if (!isJoined(node)) return IN_DOUBT;
  if (up?.includes(node.name)) return UP;
  return removed?.includes(node.name) ? REMOVED : UNCHECKED;
}

/** Losing a dead member lowers the quorum at no cost, so the likeliest to be dead go first. */
export const inDrainOrder = (nodes: KnownNode[], facts: PlanFacts): KnownNode[] =>
  nodes.filter(isControl).sort((a, b) => rankOf(a, facts) - rankOf(b, facts));

/**
 * The control nodes that must leave before any node joins, since etcd takes no new member while one is down. Of those
 * that may be alive, that is no more than could all be dead in a cluster that still has its quorum.
 */
export function leavingFirst(current: Current, leaving: KnownNode[], facts: PlanFacts): KnownNode[] {
  const joined = current.nodes.filter(isJoinedControl);
  const controls = inDrainOrder(leaving, facts);
  const upTo = (rank: number): KnownNode[] => controls.filter((node) => rankOf(node, facts) <= rank);
  const areFew = (nodes: KnownNode[]): boolean => 2 * nodes.filter(isJoined).length < joined.length;
  const first = [UNCHECKED, REMOVED].map(upTo).find(areFew) ?? upTo(IN_DOUBT);
  return without(joined, first).length > 0 ? first : without(first, joined);
}

/** Whether a step adds, restarts or removes a member of a running cluster. To remove one that is down costs nothing. */
export function changesMembers({ stage, nodes, target }: Step, current: Current, down: string[] = []): boolean {
  const controls = nodes.filter(
    (name) => (named(target.nodes, name) ?? named(current.nodes, name))?.role === "control",
  );
  if (stage === "kubernetes")
    return controls.length > 0 || target.version !== current.version || current.abandoned !== undefined;
  // With a certificate expired, there may be no quorum to keep, and no other way to get it back.
  if (stage === "renew") return !current.expired;
  return stage === "drain" && controls.some((name) => !down.includes(name));
}

/** Why a step must wait. A member that is down and leaving has gone by then, or is the only one. */
export function quorumHold(
  step: Step,
  current: Current,
  staying: { name: string }[],
  down: string[],
): Health | undefined {
  const dead = down.filter((name) => named(staying, name) && named(current.nodes, name)?.state === "joined");
  if (dead.length === 0 || !changesMembers(step, current, down)) return undefined;
  const advice = "bring it back, or replace it with the pool's remove or hosts";
  return { state: "error", message: `this could cost etcd its quorum while ${firstFew(dead, 5)} is down; ${advice}` };
}
