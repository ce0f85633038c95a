import { ADOPT, has, isReplica, pathOf, PREFIX, REPLICA_OF } from "../../api/annotation.ts";
import { NAMESPACES, SECRETS } from "../../api/resources.ts";
import { isSource, REPLICATE_TO, TARGETING } from "../../api/source.ts";
import { awaitingController, type Feature, type Input, type Watched } from "../../framework/feature.ts";
import { warning, type Finding } from "../../framework/finding.ts";
import type { Settings } from "../../api/settings.ts";

import { REPLICATE } from "./annotations.ts";
import { branchesOf } from "./branches.ts";
import { checkSource } from "./check-source.ts";
import { checkNamespace, GRANT } from "./grant.ts";
import { checkReplica, isSwitchedOff, keepMarks, REPLICA_RECORDS } from "./guard.ts";
import { PAUSED, POLICIES } from "./intent.ts";
import { planReplication, TARGETS_GAUGE } from "./plan.ts";
import { sourceOf } from "./seal.ts";
import { GRANTS } from "./targeting.ts";
import { REPLICAS } from "./verdict.ts";

/** Copies objects to other namespaces and clusters. */
export function replication(settings: Settings): Feature {
  const { replicateKinds: resources, pullNamespaces, namespace } = settings;

  function check(input: Input): Finding[] | Promise<Finding[]> {
    const { ref, object } = input;
    if (ref.resource === NAMESPACES) return checkNamespace(input);
    if (isReplica(object)) return checkReplica(input);
    if (isSource(object)) return checkSource(settings, input);
    // On opting out, `on-delete` is for the replicas that are left. And `replicate` keeps any object from being adopted.
    const idle = POLICIES.filter((policy) => has(policy, object) && policy !== REPLICATE && !isSource(input.old));
    return idle.map((policy) => warning("no-effect", pathOf(policy), `does nothing without ${REPLICATE_TO.key}`));
  }

  const annotations = [...TARGETING, ...POLICIES, ADOPT, REPLICA_OF, ...REPLICA_RECORDS];
  const targets: Watched[] = [{ resource: NAMESPACES, all: true }, ...resources.map((resource) => ({ resource }))];
  return {
    name: "replication",
    requires: ["stamps"],
    for: [
      ...resources.map((resource) => ({ resource, annotations })),
      { resource: NAMESPACES, annotations: GRANTS, onChangeOf: PREFIX, subresources: ["status", "finalize"] },
    ],
    owns: resources.map((resource) => ({ resource, ...REPLICAS })),
    watches: [
      ...targets,
      { resource: SECRETS, namespace },
      ...targets.map((watched): Watched => ({ ...watched, in: "registered" })),
      ...pullNamespaces.flatMap((pulled) =>
        resources.map((resource): Watched => ({ resource, namespace: pulled, in: "hub" })),
      ),
    ],
    permissions: [{ role: GRANT.role, resource: GRANT.resource, verbs: [GRANT.verb] }],
    metrics: [TARGETS_GAUGE],
    mutate: (input) => (input.ref.resource === NAMESPACES ? input.object : keepMarks(input)),
    check,
    initialHealth: (input) =>
      isSource(input.object) ? [isSwitchedOff(input.object) ? PAUSED : awaitingController(input, isSource)] : [],
    plan: (input) => planReplication(settings, input),
    branches: (input) => branchesOf(settings, input),
    ownerOf: (ref, partial) => (resources.includes(ref.resource) ? sourceOf(settings, ref, partial) : undefined),
  };
}
