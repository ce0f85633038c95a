import { BOTH_COMPONENTS, COMPONENTS } from "../api/installed.ts";
import type { KubeObject } from "../api/object.ts";
import { labelled } from "./names.ts";

function shareOf(name: string, namespace: string): KubeObject[] {
  const object = (kind: string, spec: object): KubeObject =>
    labelled("flowcontrol.apiserver.k8s.io/v1", kind, { name }, { spec });
  const limitResponse = { type: "Queue", queuing: { queues: 64, handSize: 6, queueLengthLimit: 100 } };
  // GKE limits the sum of the shares that a cluster may add.
  const limited = { nominalConcurrencyShares: 15, lendablePercent: 0, limitResponse };
  const allItsRequests = {
    subjects: [{ kind: "ServiceAccount", serviceAccount: { name, namespace } }],
    resourceRules: [{ verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true }],
    nonResourceRules: [{ verbs: ["*"], nonResourceURLs: ["*"] }],
  };
  return [
    object("PriorityLevelConfiguration", { type: "Limited", limited }),
    object("FlowSchema", {
      priorityLevelConfiguration: { name },
      // Before the built-in schema for all service accounts, at 9000.
      matchingPrecedence: 1000,
      distinguisherMethod: { type: "ByNamespace" },
      rules: [allItsRequests],
    }),
  ];
}

/**
 * A share of the API server for each account alone. Without one, what the webhook asks while it answers a review would
 * queue behind the controller's writes, and behind the very writes that wait for the answer.
 */
export const flowControlFor = (namespace: string): KubeObject[] =>
  BOTH_COMPONENTS.flatMap((component) => shareOf(COMPONENTS[component].account, namespace));
