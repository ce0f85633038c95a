import { sameJson } from "../../api/json.ts";
import { beforeJoining, leavingBalancers, stillServingApi } from "./balancers.ts";
import type { Endpoint, Node, Topology } from "./contract.ts";
import { isAtRest, labelling, renewal, snapshot } from "./maintenance.ts";
import { succeeded } from "./progress.ts";
import { inDrainOrder, leavingFirst, type PlanFacts } from "./quorum.ts";
import type { Spec } from "./schema.ts";
import { endpointText, listed, step, type Facts, type Step } from "./step.ts";
import {
  asLeaving,
  bareNode,
  desiredOf,
  isBuilt,
  isControl,
  isJoined,
  isMember,
  named,
  newestVersionOf,
  removedIn,
  topologyOf,
  without,
  type Current,
  type KnownNode,
} from "./topology.ts";

/** A change to a running cluster. */
interface Change {
  current: Current;
  /** What is wanted, along with the load balancers that go last. */
  desired: Topology;
  leaving: KnownNode[];
  coming: Node[];
  facts: PlanFacts;
}

function prepare(target: Topology, adding: Node[], deleting: Node[]): Step[] {
  const made = adding.filter(({ host }) => host === undefined);
  const changes = [made.length > 0 && `make ${listed(made)}`, deleting.length > 0 && `delete ${listed(deleting)}`];
  return [
    step("infrastructure", changes.filter(Boolean).join("; ") || "check the machines", target, adding),
    step("configure", `configure ${listed(adding) || "the machines"}`, target, adding),
  ];
}

const join = (target: Topology, adding: Node[]): Step[] => [
  step("kubernetes", `${adding.length > 0 ? `join ${listed(adding)} at` : "run"} ${target.version}`, target, adding),
  step("addons", "install the add-ons", target, adding),
];

const build = (target: Topology, adding: Node[], deleting: Node[]): Step[] => [
  ...prepare(target, adding, deleting),
  ...join(target, adding),
];

/** Gives machines back to their owners, who may have switched them off already. */
function release(target: Topology, nodes: Node[]): Step[] {
  const hosts = nodes.filter(({ host }) => host !== undefined);
  if (hosts.length === 0) return [];
  return [
    { ...step("reset", `reset ${listed(hosts)}`, target, hosts), optional: true },
    { ...step("cleanup", `clean up ${listed(hosts)}`, target, hosts), optional: true },
  ];
}

function retarget(target: Topology): Step[] {
  const description = `retarget load balancer ${listed(target.loadBalancers)}`;
  return [step("infrastructure", description, target), step("configure", description, target)];
}

const move = (target: Topology): Step[] => [
  step("move-endpoint", `move the API endpoint to ${endpointText(target.endpoint)}`, target),
  step("kubernetes", "issue certificates for the new endpoint", target),
  step("cluster-info", "publish the new endpoint", target),
];

const drain = (target: Topology, nodes: Node[]): Step => step("drain", `drain ${listed(nodes)}`, target, nodes);

const movesEndpoint = (current: Current, desired: Topology): boolean =>
  current.moving === true || !sameJson(current.endpoint, desired.endpoint);

/** Old and new nodes side by side, with the endpoint where it is, and no new upgrade. */
const sideBySide = ({ current, desired, leaving }: Change): Topology => ({
  ...desired,
  version: newestVersionOf(current),
  endpoint: current.endpoint,
  nodes: [...desired.nodes, ...leaving.map(asLeaving)],
  loadBalancers: stillServingApi(current, desired),
});

/** Drains control nodes before any node joins. The new machines are made first, so a failure there costs no member. */
function makeRoom(change: Change, first: KnownNode[], deleting: Node[]): Step[] {
  const { current, desired, coming, facts } = change;
  const left = inDrainOrder(without(current.nodes, first).filter(isJoined), facts);
  // The stages work through control nodes that are not leaving, so if none stays, the rest are not leaving yet.
  const standIns = left.some(({ name }) => named(desired.nodes, name)) ? [] : left.map(bareNode);
  const both = sideBySide(change);
  const nodes = both.nodes.map((node) => named(standIns, node.name) ?? node);
  const made = { ...both, nodes, loadBalancers: beforeJoining(both.loadBalancers, current, first) };

  const moves = current.moving === true || named(first, current.endpoint.node ?? "") !== undefined;
  const canServe = desired.endpoint.node === undefined || named(left, desired.endpoint.node) !== undefined;
  const next: Endpoint = canServe ? desired.endpoint : { node: left.at(-1)?.name };
  const running = { ...made, nodes: without(nodes, coming), endpoint: moves ? next : current.endpoint };
  // The stage "kubernetes" would go on with an upgrade, and restart members while one may be down.
  const moving = moves ? move(running).filter(({ stage }) => stage !== "kubernetes" || !current.upgrade) : [];
  return [...prepare(made, coming, deleting), ...moving, ...first.map((node) => drain(running, [node]))];
}

/** Everything up to the last drain. With `isPrepared`, the new machines have been made and configured. */
function handOver(change: Change, isPrepared = false): Step[] {
  const { current, desired, leaving, coming, facts } = change;
  const retargeted = sideBySide(change);
  const { loadBalancers } = retargeted;
  const moved = { ...retargeted, endpoint: desired.endpoint };
  const moves = movesEndpoint(current, desired);
  const asNow = { ...retargeted, loadBalancers: beforeJoining(loadBalancers, current) };
  const roles = [...asNow.loadBalancers, ...current.loadBalancers].flatMap((balancer) => balancer.roles);
  const targeted = new Set(roles.flatMap(({ targets }) => targets));
  const members = leaving.filter(({ name }) => named(current.nodes, name)?.state !== "drained");
  const retargets = moves || members.some(({ name }) => !current.settled || targeted.has(name));
  const workers = members.filter((node) => !isControl(node));
  // Two etcd members leaving at once could cost the quorum.
  const groups = [workers, ...inDrainOrder(members, facts).map((node) => [node])];
  return [
    ...(coming.length > 0 ? [...(isPrepared ? [] : prepare(asNow, coming, [])), ...join(asNow, coming)] : []),
    ...(retargets && loadBalancers.length > 0 ? retarget(retargeted) : []),
    ...(moves ? move(moved) : []),
    ...groups.filter((group) => group.length > 0).map((group) => drain(moved, group)),
  ];
}

/** A change in which no member leaves and the endpoint stays. */
function grow({ current, desired, coming }: Change, deleting: Node[]): Step[] {
  if (coming.length === 0) return build(desired, [], deleting);
  const asNow = { ...desired, loadBalancers: beforeJoining(desired.loadBalancers, current) };
  const version = newestVersionOf(current);
  // An upgrade restarts each member, which takes all of them to be there.
  if (version !== desired.version && coming.some(isControl))
    return [...build({ ...asNow, version }, coming, deleting), ...build(desired, [], [])];
  return [...build(asNow, coming, deleting), ...(sameJson(asNow, desired) ? [] : retarget(desired))];
}

function rebuild(desired: Topology, current: Current, facts: PlanFacts): Step[] {
  const going = without(current.nodes, desired.nodes);
  const leaving = isBuilt(current) ? going.filter(isMember) : [];
  const stranded = without(going, leaving);
  const returning = without(current.nodes, going).filter(({ state }) => state === "drained");
  const coming = desired.nodes.filter(({ name }) => named(current.nodes, name)?.state !== "joined");
  const deleting = going.filter(({ host }) => host === undefined);
  const tidying = release(topologyOf(current), [...stranded, ...returning]);
  if (!isBuilt(current)) return [...tidying, ...build(desired, coming, deleting)];

  const removed = leavingBalancers(current, desired);
  const nearly = { ...desired, loadBalancers: [...desired.loadBalancers, ...removed] };
  const change = { current, desired: nearly, leaving, coming, facts };
  const first = coming.length > 0 || current.upgrade ? leavingFirst(current, leaving, facts) : [];
  const room = first.length > 0 ? makeRoom(change, first, without(deleting, leaving)) : [];
  // Each step costs a pass over all nodes, so the drains are taken as one.
  const done = first.length > 0 ? [...room.slice(0, -first.length), drain(nearly, first)] : [];
  const after = done.reduce((state, one) => succeeded(state, one), current);
  const handsOver = leaving.length > 0 || movesEndpoint(current, desired);
  return [
    ...tidying,
    ...room,
    ...(handsOver
      ? [
          ...handOver({ ...change, current: after }, room.length > 0),
          ...release(nearly, leaving),
          ...build(nearly, [], deleting),
        ]
      : grow(change, deleting)),
    ...(removed.length > 0 ? [step("infrastructure", `destroy load balancer ${listed(removed)}`, desired)] : []),
  ];
}

/** The steps from what there is to what is wanted, in an order that is safe to stop after any of them. */
export function stepsTo(desired: Topology, current: Current | undefined, facts: PlanFacts = {}): Step[] {
  if (!current) return build(desired, desired.nodes, []);
  const renewing = renewal(current, desired, facts);
  if (isAtRest(current, desired)) return renewing;
  const stages = isBuilt(current) ? (facts.stages ?? []) : [];
  const labelled = stages.includes("label-nodes") ? labelling(current, desired) : undefined;
  const saving = stages.includes("snapshot") ? snapshot(current, desired) : [];
  return [...renewing, ...saving, ...(labelled ?? rebuild(desired, current, facts))];
}

/** What a spec and the facts say of the control nodes and the stages. */
export const planFactsOf = (spec: Spec, facts: Facts = {}): PlanFacts => ({
  ...facts,
  stages: facts.stages?.filter((stage) => stage !== "snapshot" || !spec.maintenance?.skipSnapshot),
  removed: removedIn(spec),
});

/** The steps that a spec calls for. */
export const stepsFor = (spec: Spec, current: Current | undefined, facts?: Facts): Step[] =>
  stepsTo(desiredOf(spec, current), current, planFactsOf(spec, facts));

/** The steps that leave nothing, of what exists or may. */
export function stepsToDestroy(current: Current | undefined): Step[] {
  if (!current) return [];
  const nothing = { ...topologyOf(current), nodes: [], loadBalancers: [], endpoint: {} };
  // A stage has said that it made no machine. It may have made something else, but that must not hold the object.
  const optional = current.nodes.length + current.loadBalancers.length === 0;
  return [
    ...release(nothing, current.nodes),
    { ...step("destroy", "destroy the cluster", nothing, current.nodes), optional },
  ];
}
