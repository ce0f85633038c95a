// Whether a recipe can build what a spec asks for. What a running cluster has already is not held against it.
import { count, quote } from "../../api/text.ts";
import { asWarning, error, only, type Finding } from "../../framework/finding.ts";
import { cidrOf, isWithin, overlap } from "./network.ts";
import type { Supports } from "./recipe.ts";
import type { Spec } from "./schema.ts";
import { desiredOf, hostsIn, isBuilt, isMember, listedIn, without, type Current } from "./topology.ts";
import { compareVersions } from "./version.ts";

/** kube-controller-manager hands out at most 2^16 ranges, and does not start with more. */
const MAX_RANGE_BITS = 16;

function* versionProblems({ version, recipe }: Spec, supports: Supports, built?: Current): Generator<Finding> {
  const { minVersion, maxVersion } = supports;
  if (version === built?.version || version === built?.upgrade) return;
  const refusal = (advice: string): Finding =>
    error(
      "unsupported",
      ["spec", "version"],
      `recipe ${quote(recipe)} cannot build ${quote(version)}; write ${advice}`,
    );
  if (minVersion && compareVersions(version, minVersion) < 0) yield refusal(`${minVersion} or later`);
  else if (maxVersion && compareVersions(version, maxVersion) > 0) yield refusal(`${maxVersion} or earlier`);
}

function* networkProblems(spec: Spec, { serviceNetwork = "" }: Supports, built?: Current): Generator<Finding> {
  const [pods, services, it] = [cidrOf(spec.network), cidrOf(serviceNetwork), quote(spec.network)];
  if (!pods || !services) return;
  const refusal = (message: string): Finding => error("unsupported", ["spec", "network"], `${it} ${message}`);
  if (!built && pods.family !== services.family)
    yield refusal(`is not of the IP family of the Services' ${serviceNetwork}; write a range that is`);
  if (!built && overlap(pods, services)) yield refusal(`overlaps the Services' ${serviceNetwork}; write another range`);
  const [known, isOfPods] = [new Set(hostsIn(built?.nodes.filter(isMember))), isWithin(pods)];
  const inside = spec.pools.flatMap(listedIn).find(({ host }) => !known.has(host) && isOfPods(host));
  const advice = built ? "give the host another address" : "write another network";
  if (inside)
    yield error("unsupported", inside.path, `${quote(inside.text)} is inside the pods' network ${it}; ${advice}`);
}

/** Each node has its range from when it joins until it has left, and new nodes join before old ones leave. */
function* sizeProblems(spec: Spec, { nodeCIDRMaskSize: size }: Supports, built?: Current): Generator<Finding> {
  const [pods, it] = [cidrOf(spec.network), quote(spec.network)];
  if (!pods || size === undefined) return;
  const members = built?.nodes.filter(isMember) ?? [];
  const adding = without(desiredOf(spec, built).nodes, members).length;
  const [room, needed] = [Math.floor(2 ** (size - pods.bits)), members.length + adding];
  const tooSmall = `${it} has room for ${count(room, "node")} with a /${size} each, and this takes ${needed}`;
  if (adding > 0 && needed > room) {
    const wider = `write a /${size - Math.ceil(Math.log2(needed))} or a larger range`;
    const advice = built ? "remove nodes first, and add others in a later edit" : wider;
    yield error("unsupported", ["spec", built ? "pools" : "network"], `${tooSmall}; ${advice}`);
  }
  if (!built && size - pods.bits > MAX_RANGE_BITS)
    yield error(
      "unsupported",
      ["spec", "network"],
      `${it} is too large; write a /${size - MAX_RANGE_BITS} or a smaller range`,
    );
}

export function unsupportedIn(spec: Spec, supports: Supports | undefined, current: Current | undefined): Finding[] {
  const built = isBuilt(current) ? current : undefined;
  return supports
    ? [versionProblems, networkProblems, sizeProblems].flatMap((rule) => [...rule(spec, supports, built)])
    : [];
}

/** kubeadm's defaults, which most clusters have. */
const USUAL: Supports = { serviceNetwork: "10.96.0.0/12", nodeCIDRMaskSize: 24 };

/** For a recipe that does not say how it divides the addresses. It may have another way, so these only warn. */
export function networkWarnings(spec: Spec, supports: Supports | undefined, current: Current | undefined): Finding[] {
  const isKnown = supports?.serviceNetwork !== undefined || supports?.nodeCIDRMaskSize !== undefined;
  if (isKnown || cidrOf(spec.network)?.family !== "ipv4") return [];
  const problems = only("error", unsupportedIn(spec, USUAL, current));
  return problems.map((one) => asWarning({ ...one, message: `if the recipe has kubeadm's defaults, ${one.message}` }));
}
