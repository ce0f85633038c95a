import { groupBy } from "../../../api/group-by.ts";
import { isTerminating, refKey, type Ref } from "../../../api/object.ts";
import { AUTOSCALERS, BUILT_IN, DISRUPTION_BUDGETS, resourceOf, SERVICES } from "../../../api/resources.ts";
import { WORKLOADS } from "../../../api/resources.ts";
import { requirementsOf, withLabels } from "../../../api/selector.ts";
import { isAdmittedIn, type Settings } from "../../../api/settings.ts";
import { quote } from "../../../api/text.ts";
import { isDnsLabel } from "../../../api/values.ts";
import type { FieldMessage, Path } from "../../../framework/finding.ts";
import { isOwnKey } from "../ownership.ts";
import { APPS, KINDS } from "../resources.ts";
import { asAuthored } from "./authored.ts";
import { controllerIn, selectedAmong, type Input } from "./selected.ts";
import { readShape, type Autoscaler, type Part, type Workload } from "./shapes.ts";

export interface Member<Shape = Workload | Part> {
  input: Input;
  shape: Shape;
}

/** A workload, and what belongs to it alone. */
export interface Group {
  workload: Member<Workload>;
  parts: Member<Part>[];
}

/** Why each object is left alone. */
export type Reasons = Map<Input, FieldMessage>;

const RESOURCES = [...WORKLOADS, SERVICES, AUTOSCALERS, DISRUPTION_BUDGETS];

export const because = (message: string, ...path: Path): FieldMessage => ({ path, message });

export const titleOf = ({ object, ref }: Input): string => `${object.kind}/${ref.name}`;

/** Workloads of all kinds compete for the names of Apps. */
const claimOf = (ref: Ref): string => refKey(WORKLOADS.includes(ref.resource) ? { ...ref, resource: APPS } : ref);

/** What keeps an object out of any App, whatever it selects. */
function obstacleIn(settings: Settings, input: Input, namesakes: Input[]): FieldMessage | undefined {
  const { ref, object } = input;
  const served = BUILT_IN.get(resourceOf(object)) ?? [...BUILT_IN.values()].find(({ kind }) => kind === object.kind);
  if (served?.apiVersion !== object.apiVersion && object.apiVersion !== "autoscaling/v1")
    return because(`${quote(object.apiVersion)} is not served; write ${quote(served?.apiVersion ?? "")}`, "apiVersion");
  if (served && served.kind !== object.kind) return because(`write ${quote(served.kind)}`, "kind");
  const controller = controllerIn(object);
  if (controller) return because(`it is controlled by ${controller.kind}/${controller.name}`);
  if (isTerminating(object) && object.metadata.deletionTimestamp) return because("it is being deleted");
  for (const map of ["annotations", "labels"] as const) {
    const key = Object.keys(object.metadata[map] ?? {}).find(isOwnKey);
    if (key)
      return because(
        "an App's objects cannot have Pratique's own keys; remove it to import this",
        "metadata",
        map,
        key,
      );
  }
  const other = namesakes.find((one) => one !== input);
  if (other?.ref.resource === ref.resource) return because("it is in the files twice");
  if (other) return because(`${titleOf(other)} has the same name, and only one App can`);
  if (!WORKLOADS.includes(ref.resource)) return undefined;
  if (!isAdmittedIn(settings, ref)) return because(`no App runs in ${quote(ref.namespace ?? "")}`);
  const rule = 'an App\'s name has up to 63 small letters, digits and "-"';
  return isDnsLabel(ref.name) ? undefined : because(rule, "metadata", "name");
}

/** Also those of an API group that is no longer served, so that they are named. */
const isCandidate = ({ ref, object }: Input): boolean =>
  RESOURCES.includes(ref.resource) ||
  (object.apiVersion.startsWith("extensions/") && KINDS.some((kind) => kind === object.kind));

const isWorkload = (member: Member): member is Member<Workload> => WORKLOADS.includes(member.input.ref.resource);

const targetOf = ({ namespace }: Ref, { spec: { scaleTargetRef } }: Autoscaler): string => {
  const { apiVersion = "apps/v1", kind, name } = scaleTargetRef;
  return refKey({ resource: resourceOf({ apiVersion, kind }), namespace, name });
};

/** Finds the one object whose pods a part is for, or says why there is none. */
function ownersAmong(inputs: Input[], parts: Member<Part>[]): (part: Member<Part>) => Input | FieldMessage {
  const selected = selectedAmong(inputs);
  const byKey = new Map(inputs.map((input) => [refKey(input.ref), input]));
  const scalers = groupBy(parts, ({ input, shape }) =>
    shape.kind === "HorizontalPodAutoscaler" ? targetOf(input.ref, shape) : "",
  );
  return ({ input: { ref }, shape }) => {
    if (shape.kind === "HorizontalPodAutoscaler") {
      const target = targetOf(ref, shape);
      if (scalers.get(target)?.length !== 1) return because("another autoscaler has the same target");
      return byKey.get(target) ?? because("its target is not in the files");
    }
    const selector =
      shape.kind === "Service" ? withLabels(shape.spec.selector ?? {}) : requirementsOf(shape.spec.selector ?? {});
    if (selector.length === 0) return because("it has no selector");
    const [first, second] = selected(ref.namespace, selector);
    if (first && second) return because(`it selects the pods of both ${titleOf(first)} and ${titleOf(second)}`);
    return first ?? because("no pod template in the files has the labels that it selects");
  };
}

/** What an App could say of the part, but not beside the others. */
function clashIn({ workload, parts }: Group, part: Part): FieldMessage | undefined {
  if (part.kind === "PodDisruptionBudget" && parts.some(({ shape }) => shape.kind === part.kind))
    return because(`${titleOf(workload.input)} has another budget, and an App has one`);
  if (part.kind !== "HorizontalPodAutoscaler") return undefined;
  if (workload.shape.spec.replicas === 0) return because(`${titleOf(workload.input)} has no replicas, which pauses it`);
  const { minReplicas = 1, maxReplicas } = part.spec;
  return maxReplicas > minReplicas
    ? undefined
    : because("an App has an autoscaler only if this is above minReplicas", "spec", "maxReplicas");
}

/** Sorts the files' objects into what may become Apps, and adds the reason for each that may not. */
export function groupsIn(settings: Settings, inputs: Input[], reasons: Reasons): Group[] {
  const claims = groupBy(inputs, ({ ref }) => claimOf(ref));
  const groups = new Map<Input, Group>();
  const parts: Member<Part>[] = [];
  for (const input of inputs.filter(isCandidate)) {
    const shape =
      obstacleIn(settings, input, claims.get(claimOf(input.ref)) ?? []) ?? readShape(asAuthored(input.object));
    if ("message" in shape) {
      reasons.set(input, shape);
      continue;
    }
    const member = { input, shape };
    if (isWorkload(member)) groups.set(input, { workload: member, parts: [] });
    else parts.push(member as Member<Part>);
  }

  const ownerOf = ownersAmong(inputs, parts);
  function join(part: Member<Part>): FieldMessage | undefined {
    const owner = ownerOf(part);
    if ("message" in owner) return owner;
    const group = groups.get(owner);
    if (!group) return because(`it belongs to ${titleOf(owner)}, which is not imported`);
    const clash = clashIn(group, part.shape);
    if (!clash) group.parts.push(part);
    return clash;
  }
  for (const part of parts) {
    const reason = join(part);
    if (reason) reasons.set(part.input, reason);
  }
  return [...groups.values()];
}
