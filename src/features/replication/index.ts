import { ADOPT, isReplica, PREFIX, REPLICA_OF } from "../../api/annotation.ts";
import { DATA_RESOURCES } from "../../api/data.ts";
import { PULL_NAMESPACES } from "../../api/registration.ts";
import { NAMESPACES, SECRETS, WORKLOADS } from "../../api/resources.ts";
import type { Settings } from "../../api/settings.ts";
import { isSource, TARGETING } from "../../api/source.ts";
import { awaitingController, type Feature, type Input, type Watched } from "../../framework/feature.ts";
import type { Finding } from "../../framework/finding.ts";
import { ALLOW_DETACH_LABEL, POLICIES, REPLICA_RECORDS, SHAPING, SHARE_WITH } from "./annotations.ts";
import { branchesOf } from "./branches.ts";
import { checkAnnotated, rightsForSource } from "./check-source.ts";
import { checkNamespace, GRANT, refuseBadGrant } from "./grant.ts";
import { checkReplica, isSwitchedOff, keepMarks } from "./guard.ts";
import { PAUSED } from "./intent.ts";
import { GAUGES } from "./metrics.ts";
import { planReplication } from "./plan.ts";
import { previewReplication } from "./preview.ts";
import { REPLICATION, REPLICATIONS } from "./resources.ts";
import { lastGoodSecrets, ownerOfLastGood } from "./rollout/last-good.ts";
import { APPROVE } from "./rollout/stages.ts";
import { ownerOf } from "./seal.ts";
import { GRANTS } from "./targeting.ts";
import { REPLICAS } from "./verdict.ts";

const BASELINE = `this replica's Replication has allowDetach: false, so changing or deleting it requires that permission in every namespace`;

/** Copies objects to other namespaces and clusters. The schema of a Replication loads only when it is needed. */
export function replication(settings: Settings): Feature {
  const { replicateKinds: resources, pullNamespaces, namespace } = settings;

  function check(input: Input): Finding[] | Promise<Finding[]> {
    const { ref, object } = input;
    if (ref.resource === NAMESPACES) return checkNamespace(input);
    if (ref.resource === REPLICATIONS)
      return import("./replications/check.ts").then(({ checkReplication }) => checkReplication(settings, input));
    return isReplica(object) ? checkReplica(input) : checkAnnotated(settings, input);
  }

  const annotations = [
    ...TARGETING,
    ...POLICIES,
    ...SHAPING,
    SHARE_WITH,
    ADOPT,
    PULL_NAMESPACES,
    REPLICA_OF,
    ...REPLICA_RECORDS,
  ];
  const crd = { ...REPLICATION, load: async () => (await import("./replications/schema.ts")).replicationDefinition() };
  const targets: Watched[] = [{ resource: NAMESPACES, all: true }, ...resources.map((resource) => ({ resource }))];
  return {
    name: "replication",
    requires: ["stamps"],
    for: [
      ...resources.map((resource) => ({ resource, annotations })),
      { resource: REPLICATIONS, crd, annotations: [APPROVE] },
      { resource: NAMESPACES, annotations: GRANTS, onChangeOf: PREFIX, subresources: ["status", "finalize"] },
    ],
    owns: [lastGoodSecrets(settings), ...resources.map((resource) => ({ resource, ...REPLICAS }))],
    watches: [
      ...targets,
      { resource: SECRETS, namespace },
      ...targets.map((watched): Watched => ({ ...watched, in: "registered" })),
      ...WORKLOADS.flatMap((resource): Watched[] => [
        { resource, namesOnly: true },
        { resource, namesOnly: true, in: "registered", isOptional: true },
      ]),
      ...pullNamespaces.flatMap((pulled): Watched[] => [
        ...resources.map((resource): Watched => ({ resource, namespace: pulled, in: "hub" })),
        { resource: REPLICATIONS, namespace: pulled, in: "hub", isOptional: true },
      ]),
    ],
    permissions: [
      { role: GRANT.role, resource: GRANT.resource, verbs: [GRANT.verb] },
      // To try what a Replication's overrides make of them.
      ...resources.flatMap((resource) =>
        DATA_RESOURCES.includes(resource) ? [] : { resource, verbs: ["create"], isDryRun: true },
      ),
    ],
    protects: { name: "baselines", resources, labels: { [ALLOW_DETACH_LABEL]: "false" }, message: BASELINE },
    metrics: Object.values(GAUGES),
    mutate: (input) => (resources.includes(input.ref.resource) ? keepMarks(input) : input.object),
    check,
    async rightsIfInvalid(input) {
      if (input.ref.resource === NAMESPACES) return refuseBadGrant(input);
      if (input.ref.resource !== REPLICATIONS) return rightsForSource(input);
      return (await import("./replications/check.ts")).rightsForInvalid(settings, input);
    },
    initialHealth: (input) =>
      isSource(input.object) ? [isSwitchedOff(input.object) ? PAUSED : awaitingController(input, isSource)] : [],
    plan: (input) => planReplication(settings, input),
    preview: { resources: [...resources, REPLICATIONS], notes: (input) => previewReplication(settings, input) },
    branches: (input) => branchesOf(settings, input),
    ownerOf: (ref, partial) =>
      ownerOfLastGood(settings, ref, partial) ??
      (resources.includes(ref.resource) ? ownerOf(settings, ref, partial) : undefined),
  };
}
