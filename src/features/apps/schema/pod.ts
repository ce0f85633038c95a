import { z } from "zod";
import { text } from "../../../framework/crd.ts";
import { asInKubernetes, flag, listOf, metadata, required } from "./fields.ts";

const named = { name: z.string().min(1), optional: z.boolean().optional() };
const KeyRef = z.strictObject({ ...named, key: z.string().min(1) }).optional();

const Env = z.strictObject({
  name: required("The variable's name."),
  value: text("Its value, which may hold @{services.NAME.FIELD} and @{secrets.NAME.KEY} expressions."),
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

const Mount = z.looseObject({
  path: required("Where the volume appears in the container."),
  name: text("The volume's name. With no source beside it, that of a volume which is given elsewhere in the App."),
});

const ContainerPort = z.looseObject({
  containerPort: z.int(),
  name: z.string().optional(),
  protocol: z.string().optional(),
});

const shapes = z.record(z.string(), z.unknown());

export const container = {
  command: listOf(z.string(), 200, "Replaces the image's entry point. May hold expressions."),
  args: listOf(z.string(), 200, "Replaces the image's arguments. May hold expressions."),
  env: listOf(Env, 500, "Environment variables."),
  resources: z
    .strictObject({
      requests: asInKubernetes("What it is sure to get, such as cpu: 100m."),
      limits: asInKubernetes("The most that it may use, such as memory: 256Mi."),
      claims: listOf(shapes, 50, "As in a container."),
    })
    .optional()
    .describe("CPU, memory and other resources, as in a container."),
  ports: listOf(
    z.union([z.int(), z.string(), ContainerPort]),
    200,
    'Ports, each [NAME=]PORT[:TARGET][/PROTOCOL] as in "http=80:8080", FROM-TO, or as in a container.',
  ),
  envFrom: listOf(EnvFrom, 50, "ConfigMaps and Secrets whose keys become variables."),
  files: listOf(File, 50, "Files from ConfigMaps and Secrets. A change to their content rolls the pods."),
  mounts: listOf(Mount, 500, "Each a path, any source of a volume such as emptyDir, and any field of a volumeMount."),
  livenessProbe: asInKubernetes("When to restart it, as in a container."),
  readinessProbe: asInKubernetes("When to send it traffic, as in a container."),
  startupProbe: asInKubernetes("When it has started, as in a container."),
  securityContext: asInKubernetes("As in a container."),
  imagePullPolicy: text("As in a container."),
  workingDir: text("As in a container."),
  lifecycle: asInKubernetes("As in a container."),
  terminationMessagePath: text("As in a container."),
  terminationMessagePolicy: text("As in a container."),
  stdin: flag("As in a container."),
  stdinOnce: flag("As in a container."),
  tty: flag("As in a container."),
  restartPolicy: text("As in a container."),
  restartPolicyRules: listOf(shapes, 20, "As in a container."),
  resizePolicy: listOf(shapes, 20, "As in a container."),
  volumeMounts: listOf(z.looseObject({ name: z.string(), mountPath: z.string() }), 500, "As in a container."),
  volumeDevices: listOf(z.looseObject({ name: z.string() }), 50, "As in a container."),
};

const Init = z.strictObject({ name: required("The container's name."), image: required("Its image."), ...container });

const Sidecar = Init.extend({
  native: flag("With false it is an ordinary container, and not an init container that keeps running. Default: true."),
});

const Pod = z.looseObject({
  ...metadata,
  name: text("As in a pod template's metadata, where it has no effect."),
  namespace: text("As in a pod template's metadata, where it has no effect."),
  serviceAccountName: text("As in a pod."),
  volumes: listOf(z.looseObject({ name: z.string() }), 500, "As in a pod."),
});

/** What the App and each of its jobs can say of their pods. */
export const pod = {
  containerName: text("The name of its own container. Default: its name."),
  ...container,
  sidecars: listOf(Sidecar, 20, "Containers that run beside its own."),
  init: listOf(Init, 20, "Containers that run to completion before its own, once native sidecars have started."),
  pod: Pod.optional().describe("The pods' labels and annotations, and any field of a pod's spec."),
};

export type PodFields = z.infer<z.ZodObject<typeof pod>> & { image?: string };
export type Container = z.infer<z.ZodObject<typeof container>> & { image?: string };
