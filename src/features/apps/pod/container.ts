import type { Path, Origin } from "../../../framework/finding.ts";
import { copied, derived, unlessEmpty, type Request } from "../request.ts";
import { readPorts } from "../port-lists.ts";
import { checkQuantity, each, refuseRepeats } from "../rules.ts";
import { container as FIELDS, type Container } from "../schema/pod.ts";
import { expand, secretKeyIn } from "./expressions.ts";
import { checkMounts, type Mount } from "./mounts.ts";
import { mergedVariables, type Variable } from "./variables.ts";

/** Some of a container's fields, and where in the App they are written. */
export interface Layer {
  fields: Container;
  path: Path;
}

export interface RenderedContainer {
  container: object;
  mounts: Mount[];
  /** By paths within the container. */
  origins: Origin[];
}

const TRANSLATED = ["env", "ports", "files", "mounts", "volumeMounts"];
const COPIED = ["image", ...Object.keys(FIELDS).filter((field) => !TRANSLATED.includes(field))] as (keyof Container)[];

const fitsContainerPort = (name: string): boolean => name.length <= 15 && /[a-z]/.test(name) && !name.includes("--");

/** One for each target that is a number. It takes the port's name, so that probes can use that. */
function containerPortsOf(request: Request, { fields, path: at }: Layer): { port: object; origin: Origin }[] {
  const byTarget = new Map<string, { port: object; origin: Origin }>();
  const { listed, problems } = readPorts(request.context.budget, fields.ports, [...at, "ports"]);
  for (const { code, path, message } of problems) request.refuse(code, path, message);
  for (const { name, targetPort, protocol, asWritten, path } of listed) {
    if (typeof targetPort === "string" || byTarget.has(`${targetPort}/${protocol}`)) continue;
    const port = { name: name && fitsContainerPort(name) ? name : undefined, containerPort: targetPort, protocol };
    const origin = derived(["ports", byTarget.size], path);
    byTarget.set(
      `${targetPort}/${protocol}`,
      asWritten ? { port: asWritten, origin: { ...origin, how: "copy" } } : { port, origin },
    );
  }
  return [...byTarget.values()];
}

/** A variable as a container takes it. */
function variableOf(request: Request, { name, value, valueFrom }: Variable, path: Path): Variable {
  const secretKeyRef = value === undefined ? undefined : secretKeyIn(request, value);
  if (secretKeyRef) return { name, valueFrom: { secretKeyRef } };
  return { name, value: value && expand(request, value, [...path, "value"]), valueFrom };
}

function checkLayer(request: Request, { fields, path }: Layer): void {
  refuseRepeats(request, each(fields.env, [...path, "env"], "name"));
  for (const bound of ["requests", "limits"] as const) {
    for (const [resource, quantity] of Object.entries(fields.resources?.[bound] ?? {}))
      checkQuantity(request, quantity, [...path, "resources", bound, resource]);
  }
}

/** A container from layers, of which a later one overrides an earlier: variables by name, and other fields whole. */
export function containerOf(request: Request, name: string, layers: Layer[], mounts: Mount[]): RenderedContainer {
  const container: Record<string, unknown> = { name };
  const origins: Origin[] = [];
  for (const layer of layers) {
    const { fields, path } = layer;
    checkLayer(request, layer);
    const written = COPIED.filter((field) => fields[field] !== undefined);
    for (const field of written) container[field] = fields[field];
    for (const field of ["command", "args"] as const) {
      if (fields[field]) container[field] = fields[field].map((word, i) => expand(request, word, [...path, field, i]));
    }
    const ports = containerPortsOf(request, layer);
    container.ports = unlessEmpty(ports.map(({ port }) => port));
    origins.unshift(...copied([], path, written), ...ports.map(({ origin }) => origin), derived([], path));
  }

  checkMounts(request, mounts);
  const variables = mergedVariables(layers.map(({ fields: { env }, path }) => ({ env, path })));
  container.env = unlessEmpty(variables.map(({ variable, path }) => variableOf(request, variable, path)));
  container.volumeMounts = unlessEmpty(mounts.map(({ mount }) => mount));
  for (const [i, { path }] of variables.entries()) origins.push({ at: ["env", i], from: path, how: "copy" });
  for (const [i, { path, how, pathAt }] of mounts.entries())
    origins.push({ at: ["volumeMounts", i], from: path, how }, derived(["volumeMounts", i, "mountPath"], pathAt));
  return { container, mounts, origins };
}
