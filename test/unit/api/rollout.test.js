import { expect, test } from "vitest";
import { rolloutOf, unfinished } from "../../../dist/api/rollout.js";

const WHY = "; to see why, run: kubectl describe pods -n shop -l pratique.dev/app=web";
const LATE = { type: "Progressing", status: "False", message: "It has timed out progressing." };
const REFUSED = { type: "ReplicaFailure", status: "True", message: "exceeded quota" };

test.for([
  [[2, 2, 2], "ready", "2 of 2 pods available"],
  [[3, 3, 2], "ready", "2 of 2 pods available"],
  [[2, 2, 1], "not ready", `1 of 2 pods available${WHY}`],
  [[3, 1, 2], "updating", `1 of 2 pods updated${WHY}`],
  [[3, 2, 2], "updating", `1 new pod not available, and 1 old pod still running${WHY}`],
  [[3, 2, 3], "updating", "1 old pod still running"],
  [[3, 1, 2, LATE], "failing", `It has timed out progressing${WHY}`],
  [[0, 0, 0, REFUSED], "failing", "exceeded quota"],
])("pods that exist, are updated and are available, as %j, are %s", ([counts, state, message]) => {
  const [replicas, updatedReplicas, availableReplicas, ...conditions] = counts;
  const deployment = {
    metadata: { namespace: "shop", generation: 1 },
    spec: { replicas: 2, selector: { matchLabels: { "pratique.dev/app": "web" } } },
    status: { observedGeneration: 1, replicas, updatedReplicas, availableReplicas, conditions },
  };
  expect(rolloutOf("deployments.apps", deployment).condition).toEqual({ state, message });
});

const PARTITIONED = { updateStrategy: { type: "RollingUpdate", rollingUpdate: { partition: 2 } } };
const ON_DELETE = { updateStrategy: { type: "OnDelete" } };

test.for([
  ["statefulsets", {}, { updatedReplicas: 3, availableReplicas: 3 }, undefined],
  [
    "statefulsets",
    {},
    { updatedReplicas: 3, availableReplicas: 3, observedGeneration: 1 },
    "the rollout is about to start",
  ],
  ["statefulsets", {}, { updatedReplicas: 1, availableReplicas: 2 }, `1 of 3 pods updated${WHY}`],
  ["statefulsets", PARTITIONED, { updatedReplicas: 1, availableReplicas: 3 }, undefined],
  [
    "statefulsets",
    ON_DELETE,
    { availableReplicas: 3 },
    "0 of 3 pods updated; the strategy is OnDelete, so delete the others",
  ],
  ["daemonsets", {}, { desiredNumberScheduled: 0 }, undefined],
  [
    "daemonsets",
    {},
    { desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1 },
    `1 of 2 pods available${WHY}`,
  ],
])("one of the %s, with %j and %j, has left: %s", ([resource, spec, status, left]) => {
  const workload = {
    metadata: { namespace: "shop", generation: 2 },
    spec: { replicas: 3, selector: { matchLabels: { "pratique.dev/app": "web" } }, ...spec },
    status: { observedGeneration: 2, ...status },
  };
  expect(unfinished(`${resource}.apps`, workload)).toBe(left);
});
