import { resourceOf, SECRETS } from "../../api/resources.ts";
import { STAGE_DIR, WRAPPER_PORT } from "../../api/stage-result.ts";
import { refTo, type ObjectMeta, type Ref, type KubeObject } from "../../api/object.ts";
import { MISSING } from "../../api/view.ts";
import type { Desired } from "../../framework/plan.ts";
import { jobsNamespace, type Settings } from "../../api/settings.ts";
import { CONTRACT, type StageInput } from "./contract.ts";
import { STAGE_CONTAINER } from "./job-state.ts";
import { idOf, marksFor } from "./names.ts";
import { millisecondsOf } from "./recipe.ts";
import { dataWith, type ClusterRecord, type Files, type Run } from "./record.ts";
import { inventoryOf } from "./topology.ts";

export interface Launch {
  settings: Settings;
  owner: Ref;
  record: ClusterRecord;
  run: Run;
}

const RBAC = "rbac.authorization.k8s.io";

export const resultName = ({ job }: Run): string => `${job}-output`;

const metadataOf = ({ settings, owner }: Launch, name: string): ObjectMeta => ({
  namespace: jobsNamespace(settings),
  name,
  ...marksFor(owner),
});

const missing = (object: KubeObject): Desired => ({ ref: refTo(resourceOf(object), object), object, live: MISSING });

function inputOf({ owner, record, run }: Launch): StageInput {
  return {
    apiVersion: CONTRACT,
    cluster: { namespace: owner.namespace ?? "", name: owner.name, id: idOf(owner) },
    operation: record.workflow?.operation ?? "build",
    stage: run.step.stage,
    idempotencyKey: run.idempotencyKey,
    attempt: run.attempt,
    nodes: run.step.nodes,
    current: record.current && inventoryOf(record.current),
    target: run.step.target,
    outputs: record.outputs,
  };
}

/**
 * The wrapper's identity, which can patch the Secret for this run's output and do nothing else. A pod has only one
 * service account, and that is the stage's, so the token is in that same Secret. It all goes with the input.
 */
function wrapperRights(launch: Launch, input: KubeObject): Desired[] {
  const { job: name } = launch.run;
  const ownerReferences = [{ apiVersion: "v1", kind: "Secret", name, uid: input.metadata.uid ?? "" }];
  const metadata = { ...metadataOf(launch, name), ownerReferences };
  const rules = [{ apiGroups: [""], resources: [SECRETS], resourceNames: [resultName(launch.run)], verbs: ["patch"] }];
  const binding = {
    roleRef: { apiGroup: RBAC, kind: "Role", name },
    subjects: [{ kind: "ServiceAccount", name, namespace: metadata.namespace }],
  };
  const annotations = { ...metadata.annotations, "kubernetes.io/service-account.name": name };
  const output = { ...metadata, name: resultName(launch.run), annotations };
  const chain = [
    missing({ apiVersion: "v1", kind: "ServiceAccount", metadata }),
    missing({ apiVersion: `${RBAC}/v1`, kind: "Role", metadata, rules }),
    missing({ apiVersion: `${RBAC}/v1`, kind: "RoleBinding", metadata, ...binding }),
    missing({ apiVersion: "v1", kind: "Secret", metadata: output, type: "kubernetes.io/service-account-token" }),
  ];
  for (const [index, desired] of chain.entries()) desired.dependsOn = chain.slice(0, index);
  return chain;
}

/** Makes what the Job will mount, or the rest of it. The Secret for the output comes last, and so stands for all. */
export function prepare(launch: Launch, input: KubeObject | undefined): Desired[] {
  if (input) return wrapperRights(launch, input);
  const data = dataWith("input.json", inputOf(launch), launch.record);
  const metadata = metadataOf(launch, launch.run.job);
  return [missing({ apiVersion: "v1", kind: "Secret", metadata, immutable: true, data })];
}

const CONFINED = { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } };
const SHARED = { name: "pratique", mountPath: STAGE_DIR };
const secondsOf = (span: string): number => millisecondsOf(span) / 1000;

/**
 * A native sidecar: the kubelet starts the stage only once it listens, and stops it only once the stage has ended. So
 * the stage's own command is what runs and gets the signals, and its image needs nothing of Pratique's.
 */
const wrapperOf = ({ settings, run }: Launch, image: string): object => ({
  name: "wrapper",
  image,
  args: ["wrapper", "--namespace", jobsNamespace(settings), "--secret", resultName(run)],
  restartPolicy: "Always",
  startupProbe: { tcpSocket: { port: WRAPPER_PORT }, periodSeconds: 1, failureThreshold: 60 },
  // On a busy node its share of the CPU is its request, and the stage waits for it to start.
  resources: { requests: { cpu: "50m", memory: "64Mi" }, limits: { memory: "128Mi" } },
  securityContext: { ...CONFINED, readOnlyRootFilesystem: true },
  volumeMounts: [
    { ...SHARED, readOnly: true },
    { name: "pratique-token", mountPath: "/var/run/secrets/kubernetes.io/serviceaccount", readOnly: true },
  ],
});

function podSpecOf(launch: Launch, wrapperImage: string): object {
  const { record, run } = launch;
  const { image, imagePullPolicy, command, args, env, resources, volumeMounts = [], volumes = [] } = run.settings;
  const { serviceAccountName, runAsUser, imagePullSecrets, nodeSelector, tolerations } = run.settings;
  const volume = (name: string, secretName: string, files: string[], prefix = ""): object => ({
    name: `pratique-${name}`,
    secret: { secretName, defaultMode: 0o440, items: files.map((path) => ({ key: prefix + path, path })) },
  });
  // A volume with no items would show every key.
  const folders = Object.entries<Files>({ credentials: record.credentials, secrets: record.secrets }).filter(
    ([, files]) => Object.keys(files).length > 0,
  );
  const mounts = [
    SHARED,
    { name: "pratique-input", mountPath: `${STAGE_DIR}/input.json`, subPath: "input.json", readOnly: true },
    ...folders.map(([name]) => ({ name: `pratique-${name}`, mountPath: `${STAGE_DIR}/${name}`, readOnly: true })),
  ];
  const stage = {
    ...{ name: STAGE_CONTAINER, image, imagePullPolicy, command, args, resources },
    env: [{ name: "PRATIQUE_STAGE", value: run.step.stage }, ...(env ?? [])],
    terminationMessagePolicy: "FallbackToLogsOnError",
    securityContext: CONFINED,
    volumeMounts: [...mounts, ...volumeMounts],
  };
  return {
    ...{ serviceAccountName, imagePullSecrets, nodeSelector, tolerations },
    automountServiceAccountToken: serviceAccountName !== undefined,
    enableServiceLinks: false,
    restartPolicy: "Never",
    // Otherwise the stage is process 1, which ignores SIGTERM unless it has a handler, and must reap orphans.
    shareProcessNamespace: true,
    activeDeadlineSeconds: secondsOf(run.settings.timeout),
    terminationGracePeriodSeconds: secondsOf(run.settings.gracePeriod),
    securityContext: {
      ...{ runAsNonRoot: runAsUser !== 0, runAsUser, runAsGroup: runAsUser, fsGroup: runAsUser },
      seccompProfile: { type: "RuntimeDefault" },
    },
    initContainers: [wrapperOf(launch, wrapperImage)],
    containers: [stage],
    volumes: [
      { name: SHARED.name, emptyDir: { medium: "Memory", sizeLimit: "16Mi" } },
      volume("token", resultName(run), ["token", "ca.crt"]),
      volume("input", run.job, ["input.json"]),
      ...folders.map(([name, files]) => volume(name, run.job, Object.keys(files), `${name}.`)),
      ...volumes,
    ],
  };
}

/** The pod's deadline leaves the pod and its log. The Job's deletes it, so it is later, for a pod that never starts. */
const JOB_DEADLINE_MARGIN_S = 30;

export function jobOf(launch: Launch, wrapperImage: string): Desired {
  const { timeout, gracePeriod } = launch.run.settings;
  const metadata = metadataOf(launch, launch.run.job);
  const annotations = { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" };
  const spec = {
    backoffLimit: 0,
    podReplacementPolicy: "Failed",
    activeDeadlineSeconds: secondsOf(timeout) + secondsOf(gracePeriod) + JOB_DEADLINE_MARGIN_S,
    template: { metadata: { labels: metadata.labels, annotations }, spec: podSpecOf(launch, wrapperImage) },
  };
  return missing({ apiVersion: "batch/v1", kind: "Job", metadata, spec });
}
