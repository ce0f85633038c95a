import type { KubeObject } from "../api/object.ts";
import { LABELS, NAME } from "./names.ts";

/**
 * A share of the API server that is Pratique's alone. Without one, what it asks while it answers a review would queue
 * behind the very writes that wait for the answer.
 */
export function fairnessFor(namespace: string): KubeObject[] {
  const head = (kind: string): KubeObject => ({
    apiVersion: "flowcontrol.apiserver.k8s.io/v1",
    kind,
    metadata: { name: NAME, labels: LABELS },
  });
  const limitResponse = { type: "Queue", queuing: { queues: 64, handSize: 6, queueLengthLimit: 100 } };
  return [
    {
      ...head("PriorityLevelConfiguration"),
      spec: { type: "Limited", limited: { nominalConcurrencyShares: 20, lendablePercent: 0, limitResponse } },
    },
    {
      ...head("FlowSchema"),
      spec: {
        priorityLevelConfiguration: { name: NAME },
        // Before the built-in schema for all service accounts, at 9000.
        matchingPrecedence: 1000,
        distinguisherMethod: { type: "ByNamespace" },
        rules: [
          {
            subjects: [{ kind: "ServiceAccount", serviceAccount: { name: NAME, namespace } }],
            resourceRules: [
              { verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true },
            ],
            nonResourceRules: [{ verbs: ["*"], nonResourceURLs: ["*"] }],
          },
        ],
      },
    },
  ];
}
