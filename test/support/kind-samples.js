const template = (restartPolicy) => ({
  metadata: { labels: { app: "sample" } },
  spec: { restartPolicy, containers: [{ name: "app", image: "registry.example/app:1" }] },
});
const selector = { matchLabels: { app: "sample" } };
const workload = (more) => ({ spec: { selector, template: template("Always"), ...more } });
const job = { spec: { template: template("Never") } };
const devices = { devices: { requests: [{ name: "gpu", exactly: { deviceClassName: "gpu" } }] } };
const storage = { storage: "1Gi" };
const rule = {
  apiGroups: ["nothing.example.com"],
  apiVersions: ["v1"],
  operations: ["CREATE"],
  resources: ["nothings"],
};
const webhook = {
  name: "sample.example.com",
  clientConfig: { url: "https://127.0.0.1:1" },
  rules: [rule],
  sideEffects: "None",
  admissionReviewVersions: ["v1"],
};
const timeout = (timeoutSeconds) => ({ webhooks: [{ ...webhook, timeoutSeconds }] });
const minReady = { spec: { minReadySeconds: 5 } };

/**
 * For each built-in kind that can be replicated: the body of a small object and, unless all of it is immutable, a merge
 * patch that changes its content.
 */
export const SAMPLES = {
  ConfigMap: [{ data: { a: "1" } }, { data: { a: "2" } }],
  Secret: [{ data: { a: "MQ==" } }, { data: { a: "Mg==" } }],
  Service: [
    { spec: { type: "LoadBalancer", externalTrafficPolicy: "Local", ports: [{ port: 80 }] } },
    { spec: { selector: { a: "b" } } },
  ],
  ServiceAccount: [{}, { automountServiceAccountToken: false }],
  PodTemplate: [{ template: template("Always") }, { template: { spec: { hostname: "a" } } }],
  PersistentVolumeClaim: [
    { spec: { storageClassName: "none", accessModes: ["ReadWriteOnce"], resources: { requests: storage } } },
  ],
  PersistentVolume: [
    { spec: { capacity: storage, accessModes: ["ReadWriteOnce"], nfs: { server: "nfs.example.com", path: "/" } } },
    { spec: { mountOptions: ["ro"] } },
  ],
  LimitRange: [
    { spec: { limits: [{ type: "PersistentVolumeClaim", max: { storage: "1Ti" } }] } },
    { spec: { limits: [{ type: "PersistentVolumeClaim", max: { storage: "2Ti" } }] } },
  ],
  ResourceQuota: [
    { spec: { hard: { replicationcontrollers: "1" } } },
    { spec: { hard: { replicationcontrollers: "2" } } },
  ],
  Deployment: [workload({ replicas: 0 }), minReady],
  StatefulSet: [workload({ replicas: 0 }), minReady],
  DaemonSet: [workload(), minReady],
  Job: [job, { spec: { activeDeadlineSeconds: 9000 } }],
  CronJob: [{ spec: { schedule: "0 3 1 1 *", jobTemplate: job } }, { spec: { suspend: true } }],
  HorizontalPodAutoscaler: [
    { spec: { maxReplicas: 2, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "none" } } },
    { spec: { maxReplicas: 3 } },
  ],
  PodDisruptionBudget: [{ spec: { selector, minAvailable: 1 } }, { spec: { minAvailable: 2 } }],
  Ingress: [{ spec: { rules: [{ host: "a.example.com" }] } }, { spec: { rules: [{ host: "b.example.com" }] } }],
  IngressClass: [
    { spec: { controller: "example.com/a" } },
    { spec: { parameters: { kind: "A", name: "a", scope: "Cluster" } } },
  ],
  NetworkPolicy: [{ spec: { podSelector: {} } }, { spec: { ingress: [{}] } }],
  ServiceCIDR: [{ spec: { cidrs: ["192.0.2.0/28"] } }],
  MutatingWebhookConfiguration: [timeout(1), timeout(2)],
  ValidatingWebhookConfiguration: [timeout(1), timeout(2)],
  ValidatingAdmissionPolicy: [
    { spec: { matchConstraints: { resourceRules: [rule] }, validations: [{ expression: "true" }] } },
    { spec: { failurePolicy: "Ignore" } },
  ],
  ValidatingAdmissionPolicyBinding: [
    { spec: { policyName: "none", validationActions: ["Warn"] } },
    { spec: { validationActions: ["Audit"] } },
  ],
  CustomResourceDefinition: [
    {
      metadata: { name: "samples.example.com" },
      spec: {
        group: "example.com",
        scope: "Namespaced",
        names: { kind: "Sample", plural: "samples" },
        versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }],
      },
    },
    { spec: { names: { shortNames: ["sa1"] } } },
  ],
  APIService: [
    {
      metadata: { name: "v1.local.example.com" },
      spec: { group: "local.example.com", version: "v1", groupPriorityMinimum: 100, versionPriority: 1 },
    },
    { spec: { versionPriority: 2 } },
  ],
  FlowSchema: [{ spec: { priorityLevelConfiguration: { name: "catch-all" } } }, { spec: { matchingPrecedence: 9000 } }],
  PriorityLevelConfiguration: [
    { spec: { type: "Limited", limited: { nominalConcurrencyShares: 1, limitResponse: { type: "Reject" } } } },
    { spec: { limited: { nominalConcurrencyShares: 2 } } },
  ],
  RuntimeClass: [{ handler: "runc" }, { scheduling: { nodeSelector: { a: "b" } } }],
  PriorityClass: [{ value: 1 }, { description: "changed" }],
  StorageClass: [{ provisioner: "example.com/disk" }, { allowVolumeExpansion: true }],
  CSIDriver: [{ spec: {} }, { spec: { requiresRepublish: true } }],
  VolumeAttributesClass: [{ driverName: "disk.example.com", parameters: { a: "b" } }],
  DeviceClass: [{ spec: {} }, { spec: { selectors: [{ cel: { expression: "true" } }] } }],
  ResourceClaim: [{ spec: devices }],
  ResourceClaimTemplate: [{ spec: { spec: devices } }],
};
