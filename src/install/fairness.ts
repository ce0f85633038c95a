import type { KubeObject } from "../api/object.ts";
import { labelled, NAME } from "./names.ts";

/**
 * A share of the API server that is Pratique's alone. Without one, what it asks while it answers a review would queue
 * behind the very writes that wait for the answer.
 */
export function fairnessFor(namespace: string): KubeObject[] {
  const object = (kind: string, spec: object): KubeObject =>
    labelled("flowcontrol.apiserver.k8s.io/v1", kind, { name: NAME }, { spec });
  const limitResponse = { type: "Queue", queuing: { queues: 64, handSize: 6, queueLengthLimit: 100 } };
  const limited = { nominalConcurrencyShares: 20, lendablePercent: 0, limitResponse };
  const allOurRequests = {
    subjects: [{ kind: "ServiceAccount", serviceAccount: { name: NAME, namespace } }],
    resourceRules: [{ verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true }],
    nonResourceRules: [{ verbs: ["*"], nonResourceURLs: ["*"] }],
  };
  return [
    object("PriorityLevelConfiguration", { type: "Limited", limited }),
    object("FlowSchema", {
      priorityLevelConfiguration: { name: NAME },
      // Before the built-in schema for all service accounts, at 9000.
      matchingPrecedence: 1000,
      distinguisherMethod: { type: "ByNamespace" },
      rules: [allOurRequests],
    }),
  ];
}
