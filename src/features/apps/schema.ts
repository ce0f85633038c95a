import { z } from "zod";
import { jsonPatch, text } from "../../framework/crd.ts";
import { APPS, RENDERED, servedAs } from "./resources.ts";

/** Kubernetes checks these itself, in the dry run, so fields of any version of it can be used. */
const asInKubernetes = (description: string): z.ZodOptional<z.ZodRecord<z.ZodString, z.ZodUnknown>> =>
  z.record(z.string(), z.unknown()).optional().describe(description);
const listOf = <T extends z.ZodType>(item: T, max: number, description: string): z.ZodOptional<z.ZodArray<T>> =>
  z.array(item).max(max).optional().describe(description);
const required = (description: string): z.ZodString => z.string().min(1).describe(description);
const flag = (description: string): z.ZodOptional<z.ZodBoolean> => z.boolean().optional().describe(description);
const intOrString = z.union([z.int(), z.string()]);

const named = { name: z.string().min(1), optional: z.boolean().optional() };
const KeyRef = z.strictObject({ ...named, key: z.string().min(1) }).optional();

const Env = z.strictObject({
  name: required("The variable's name."),
  value: text("Its value, which may hold @{services.NAME.FIELD} expressions."),
  valueFrom: z
    .looseObject({ configMapKeyRef: KeyRef, secretKeyRef: KeyRef })
    .optional()
    .describe("Where its value comes from, as in a container."),
});

const EnvFrom = z.strictObject({
  prefix: text("Put before each variable's name."),
  configMapRef: z.strictObject(named).optional().describe("The ConfigMap whose keys become variables."),
  secretRef: z.strictObject(named).optional().describe("The Secret whose keys become variables."),
});

const File = z.strictObject({
  path: required("Where the file appears in the container."),
  configMap: text("The ConfigMap that holds it."),
  secret: text("The Secret that holds it."),
  key: text("Its key there. Default: the last part of the path."),
  mode: z.int().min(0).max(0o777).optional().describe("Its permission bits. Default: 0644."),
});

const process = {
  command: listOf(z.string(), 200, "Replaces the image's entry point. May hold expressions."),
  args: listOf(z.string(), 200, "Replaces the image's arguments. May hold expressions."),
  env: listOf(Env, 500, "Environment variables."),
  resources: z
    .strictObject({
      requests: asInKubernetes("What it is sure to get, such as cpu: 100m."),
      limits: asInKubernetes("The most that it may use, such as memory: 256Mi."),
    })
    .optional()
    .describe("CPU, memory and other resources, as in a container."),
};

const ports = listOf(intOrString, 200, 'Ports, each [NAME=]PORT[:TARGET][/PROTOCOL] or FROM-TO: "http=80:8080".');

const container = {
  ...process,
  ports,
  envFrom: listOf(EnvFrom, 20, "ConfigMaps and Secrets whose keys become variables."),
  files: listOf(File, 50, "Files from ConfigMaps and Secrets. A change to their content rolls the pods."),
  livenessProbe: asInKubernetes("When to restart it, as in a container."),
  readinessProbe: asInKubernetes("When to send it traffic, as in a container."),
  startupProbe: asInKubernetes("When it has started, as in a container."),
  securityContext: asInKubernetes("As in a container."),
};

const Sidecar = z.strictObject({
  name: required("The container's name."),
  image: required("Its image."),
  ...container,
});

const Volume = z.strictObject({
  name: required("The claim is named APP-NAME."),
  path: required("Where it is mounted in the App's container."),
  size: intOrString.describe("How much to claim, such as 10Gi."),
  storageClassName: text("Default: the cluster's default class."),
  accessModes: listOf(z.string(), 4, "Default: ReadWriteOnce."),
});

const Scale = z.strictObject({
  min: z.int().min(0).optional().describe("The number of pods or, with max, the fewest. Default: 1."),
  max: z.int().min(1).optional().describe("The most pods. Above min, it makes an autoscaler."),
  cpu: z.int().min(1).optional().describe("The percentage of requested CPU that the autoscaler aims for. Default: 80."),
});

const Route = z.strictObject({
  host: text("The host name. Default: any."),
  path: text("The prefix of the path. Default: /."),
  port: intOrString.optional().describe("The name or number of one of the App's ports. Default: the first."),
  tls: z
    .strictObject({ secretName: required("The Secret with the certificate.") })
    .optional()
    .describe("Serves the host over TLS."),
});

const CronJob = z.strictObject({
  name: required("The CronJob is named APP-NAME."),
  schedule: required('When it runs, such as "0 3 * * *".'),
  timeZone: text("The schedule's time zone, such as Europe/Lisbon."),
  suspend: flag("Starts no more runs."),
  image: text("Default: the App's."),
  ...process,
});

const Service = z.strictObject({
  app: asInKubernetes("The spec of a child App, which is named APP-SERVICE."),
  ref: text("An existing Service or App, as NAME or NAME.NAMESPACE."),
  address: text("A host name or IP address outside the cluster."),
  ports: ports.describe("The ports at that address."),
});

export const Rule = z.strictObject({
  apiGroups: z.array(z.string()).min(1).max(10).describe('API groups; "" is the core group.'),
  resources: z.array(z.string()).min(1).max(20).describe("Resources, such as configmaps or pods/log."),
  verbs: z.array(z.string()).min(1).max(10).describe("Verbs, such as get."),
  resourceNames: listOf(z.string(), 20, "Default: any name."),
});

const Provides = z.strictObject({
  data: z.record(z.string(), z.string()).optional().describe("Values for @{services.NAME.data.KEY}."),
  secrets: listOf(z.string(), 20, "Names of Secrets, for @{services.NAME.secrets.SECRET.KEY}."),
  consumerRules: listOf(Rule, 20, "The rights that a consumer needs. This App's ServiceAccount must hold them."),
  default: flag("An App with no image that has this among its services stands for this one."),
});

const PATCHABLE = RENDERED.filter((kind) => kind !== APPS).map((kind) => servedAs(kind).kind);

const Patch = z.strictObject({
  kind: z.enum(PATCHABLE).describe("The kind of object to patch."),
  name: text("The object's name. Default: all of that kind."),
  patch: jsonPatch("/spec/template/spec/tolerations"),
});

export const Spec = z
  .strictObject({
    image: text("The image to run. Without one, the App only gathers services or cron jobs."),
    ...container,
    sidecars: listOf(Sidecar, 10, "Containers that start before the App's own and run beside it."),
    volumes: listOf(Volume, 10, "Persistent claims. They are never deleted."),
    scale: Scale.optional().describe("How many pods run. Without it, Pratique leaves the number alone."),
    expose: text("The Service's type: ClusterIP (default), Headless, NodePort or LoadBalancer."),
    routes: listOf(Route, 50, "Rules of an Ingress that leads to the App."),
    ingressClassName: text("The class of that Ingress. Default: the cluster's default class."),
    cronJobs: listOf(CronJob, 20, "Scheduled runs, with the App's image, variables and files."),
    serviceAccountName: text("An existing ServiceAccount to run as. Default: a new one with the App's name."),
    imagePullSecrets: listOf(z.strictObject({ name: z.string() }), 10, "As in a pod."),
    nodeSelector: z.record(z.string(), z.string()).optional().describe("As in a pod."),
    podSecurityContext: asInKubernetes("As a pod's securityContext."),
    services: z.record(z.string(), Service).optional().describe("What the App uses: an app, a ref or an address each."),
    links: z.record(z.string(), z.string()).optional().describe("Refs that override the services of the same names."),
    provides: Provides.optional().describe("What the App offers to consumers in its namespace."),
    patches: listOf(Patch, 20, "Changes to the rendered objects, for what has no field here."),
  })
  .describe("What to run, and what it uses.");

export type Spec = z.infer<typeof Spec>;
export type Container = Omit<z.infer<typeof Sidecar>, "name" | "image">;
export type ServiceSpec = z.infer<typeof Service>;
export type Provides = z.infer<typeof Provides>;
export type Rule = z.infer<typeof Rule>;
