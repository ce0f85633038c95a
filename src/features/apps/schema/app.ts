import { z } from "zod";
import { jsonPatch, LabelSelector, text } from "../../../framework/crd.ts";
import { KINDS, PATCHABLE } from "../resources.ts";
import { asInKubernetes, flag, intOrString, listOf, metadata, required, texts } from "./fields.ts";
import { pod } from "./pod.ts";

const Volume = z.strictObject({
  name: required("The claim is named APP-NAME. A StatefulSet has a template of this name, and a claim for each pod."),
  path: required("Where it is mounted in the App's container."),
  size: intOrString.describe("How much to claim, such as 10Gi."),
  storageClassName: text("Default: the cluster's default class."),
  accessModes: listOf(z.string(), 4, "Default: ReadWriteOnce."),
});

const Workload = z.looseObject({
  kind: z.enum(KINDS).optional().describe("Default: Deployment. It cannot be changed."),
  ...metadata,
  selector: LabelSelector.optional().describe("With it, the pods get its matchLabels, and no label of Pratique's."),
});

const Scale = z.strictObject({
  min: z.int().min(0).optional().describe("The number of pods or, with max, the fewest. Default: 1."),
  max: z.int().min(1).optional().describe("The most pods. Above min, it makes an autoscaler."),
  cpu: z.int().min(1).optional().describe("The percentage of requested CPU that the autoscaler aims for. Default: 80."),
  metrics: listOf(z.record(z.string(), z.unknown()), 20, "As in an autoscaler, in place of cpu."),
  behavior: asInKubernetes("As in an autoscaler."),
  name: text("The autoscaler's name. Default: the App's."),
  ...metadata,
});

const ServicePort = z.looseObject({
  port: z.int(),
  name: z.string().optional(),
  protocol: z.string().optional(),
  targetPort: intOrString.optional(),
});

const OwnService = z.looseObject({
  name: text("Default: the App's."),
  ...metadata,
  ports: listOf(
    z.union([z.int(), z.string(), ServicePort]),
    200,
    "Each the name or number of one of the App's ports, [NAME=]PORT[:TARGET][/PROTOCOL], or as in a Service. Default: all of the App's.",
  ),
  selector: texts("Default: the App's pods."),
});

const Disruption = z.looseObject({
  name: text("Default: the App's."),
  ...metadata,
  maxUnavailable: intOrString.optional().describe("How many pods, or what percentage, may be evicted at once."),
  minAvailable: intOrString.optional().describe("How many pods, or what percentage, must stay."),
});

const Route = z.strictObject({
  host: text("The host name. Default: any."),
  path: text("The prefix of the path. Default: /."),
  port: intOrString.optional().describe("The name or number of one of the App's ports. Default: the first."),
  tls: z
    .strictObject({ secretName: required("The Secret with the certificate.") })
    .optional()
    .describe("Serves the host over TLS. A Gateway has its own certificates."),
  gateway: text("A Gateway, as NAME or NAME.NAMESPACE. It makes this an HTTPRoute, in place of a rule of an Ingress."),
  sectionName: text("One listener of that Gateway. Default: all."),
});

const job = { image: text("Default: the App's."), ...pod };

const CronJob = z.strictObject({
  name: required("The CronJob is named APP-NAME."),
  schedule: required('When it runs, such as "0 3 * * *".'),
  timeZone: text("The schedule's time zone, such as Europe/Lisbon."),
  suspend: flag("Starts no more runs."),
  ...job,
  workload: z
    .looseObject({ ...metadata, jobTemplate: z.looseObject({ spec: asInKubernetes("As in a Job.") }).optional() })
    .optional()
    .describe("The CronJob's labels and annotations, and any field of its spec."),
});

const Job = z.strictObject({
  name: required("The Job is named APP-NAME-HASH."),
  ...job,
  workload: z.looseObject(metadata).optional().describe("The Job's labels and annotations, and any field of its spec."),
});

const Secret = z.strictObject({
  keys: z.array(z.string()).min(1).max(20).describe("Each gets a random value of letters and digits."),
  length: z.int().min(8).max(1024).optional().describe("How long each value is. Default: 32."),
});

const Service = z.strictObject({
  app: asInKubernetes("The spec of a child App, which is named APP-SERVICE."),
  ref: text("An existing Service or App, as NAME or NAME.NAMESPACE."),
  address: text("A host name or IP address outside the cluster."),
  ports: listOf(intOrString, 200, "The ports at that address."),
  wait: flag("The App's first pods, and its beforeRollout Jobs, start only once this is ready."),
});

export const Rule = z.strictObject({
  apiGroups: z.array(z.string()).min(1).max(10).describe('API groups; "" is the core group.'),
  resources: z.array(z.string()).min(1).max(20).describe("Resources, such as configmaps or pods/log."),
  verbs: z.array(z.string()).min(1).max(10).describe("Verbs, such as get."),
  resourceNames: listOf(z.string(), 20, "Default: any name."),
});

const Provides = z.strictObject({
  data: texts("Values for @{services.NAME.data.KEY}."),
  secrets: listOf(z.string(), 20, "Names of Secrets, for @{services.NAME.secrets.SECRET.KEY}."),
  consumerRules: listOf(Rule, 20, "The rights that a consumer needs. This App's ServiceAccount must hold them."),
  default: flag("An App with no image that has this among its services stands for this one."),
});

export const Patch = z.strictObject({
  kind: z.enum(PATCHABLE).describe("The kind of object to patch."),
  name: text("The object's name, or a Job's without its hash. Default: all of that kind."),
  patch: jsonPatch("/spec/template/spec/tolerations"),
});

export const Spec = z
  .strictObject({
    image: text("The image to run. Without one, the App only gathers services or cron jobs."),
    ...pod,
    volumes: listOf(Volume, 10, "Persistent claims. They are never deleted."),
    workload: Workload.optional().describe("The workload's kind, labels and annotations, and any field of its spec."),
    scale: Scale.optional().describe("How many pods run. Without it, Pratique leaves the number alone."),
    disruption: Disruption.optional().describe("A PodDisruptionBudget, with any field of its spec."),
    expose: text("The Service's type: ClusterIP (default), Headless, NodePort or LoadBalancer."),
    service: OwnService.optional().describe("The Service's name, labels and annotations, and any field of its spec."),
    extraServices: listOf(OwnService.extend({ name: required("Its name.") }), 20, "More Services for the same pods."),
    routes: listOf(Route, 50, "Rules of an Ingress, or HTTPRoutes, that lead to the App."),
    ingressClassName: text("The class of that Ingress. Default: the cluster's default class."),
    cronJobs: listOf(CronJob, 20, "Scheduled runs, with the App's image, variables and files."),
    beforeRollout: listOf(Job, 10, "Jobs that must succeed, in order, before the pods get a new template."),
    secrets: z.record(z.string(), Secret).optional().describe("Secrets to generate once, each named APP-NAME."),
    serviceAccountName: text(
      'An existing ServiceAccount, or "" for the default. Default: a new one, named as the App.',
    ),
    imagePullSecrets: listOf(z.strictObject({ name: z.string() }), 10, "As in a pod."),
    nodeSelector: texts("As in a pod."),
    podSecurityContext: asInKubernetes("As a pod's securityContext."),
    services: z.record(z.string(), Service).optional().describe("What the App uses: an app, a ref or an address each."),
    links: texts("Refs that override the services of the same names."),
    provides: Provides.optional().describe("What the App offers to consumers in its namespace."),
    patches: listOf(Patch, 20, "Changes to the rendered objects, for what has no field here."),
  })
  .describe("What to run, and what it uses.");

export type Spec = z.infer<typeof Spec>;
export type JobSpec = z.infer<typeof Job>;
export type OwnServiceSpec = z.infer<typeof OwnService>;
export type Patch = z.infer<typeof Patch>;
export type ServiceSpec = z.infer<typeof Service>;
export type Provides = z.infer<typeof Provides>;
export type Rule = z.infer<typeof Rule>;
