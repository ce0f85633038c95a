import type { Sample } from "../../framework/plan.ts";
import { renewBeforeOf } from "./certificates.ts";
import { healthOf } from "./health.ts";
import { GAUGES } from "./metrics.ts";
import type { ClusterRecord } from "./record.ts";
import type { Present } from "./report.ts";
import { desiredOf, isJoined, named, without } from "./topology.ts";

function healthSamplesOf(record: ClusterRecord, { probe, expiry = Infinity, now }: Present): Sample[] {
  const { current, workflow } = record;
  const isReady = !current || workflow || healthOf(current, probe).every(({ state }) => state === "ready");
  return [
    { metric: GAUGES.notReady.name, value: Number(!isReady), labels: {} },
    { metric: GAUGES.expiring.name, value: Number(expiry - now < renewBeforeOf(record) / 2), labels: {} },
  ];
}

export const samplesOf = (record: ClusterRecord, present: Present): Sample[] => [
  ...planSamplesOf(record),
  ...healthSamplesOf(record, present),
];

function planSamplesOf({ spec, current, workflow }: ClusterRecord): Sample[] {
  if (!workflow) return [];
  const { nodes = [], loadBalancers = [] } = workflow.operation === "destroy" ? {} : desiredOf(spec, workflow.from);
  const joined = current?.nodes.filter(isJoined) ?? [];
  const unmade = loadBalancers.filter(({ name }) => named(current?.loadBalancers, name)?.state !== "exists");
  return [
    { metric: GAUGES.nodesAdding.name, value: without(nodes, joined).length },
    { metric: GAUGES.nodesDeleting.name, value: without(current?.nodes ?? [], nodes).length },
    { metric: GAUGES.balancersAdding.name, value: unmade.length },
    { metric: GAUGES.balancersDeleting.name, value: without(current?.loadBalancers ?? [], loadBalancers).length },
  ].map((sample) => ({ ...sample, labels: {} }));
}
