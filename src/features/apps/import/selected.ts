import { isRecord, valueAt } from "../../../api/json.ts";
import { controllerOf, nameOf, type KubeObject, type Labels, type Ref } from "../../../api/object.ts";
import { templatePathOf } from "../../../api/pod-template.ts";
import { PODS } from "../../../api/resources.ts";
import { selects, type Selector } from "../../../api/selector.ts";
import { APP_LABEL, NAME_LABEL } from "../ownership.ts";
import { APPS, KINDS } from "../resources.ts";

/** An object of the files, and where it would be stored. */
export interface Input {
  ref: Ref;
  object: KubeObject;
}

/** A file may have anything in `ownerReferences`. */
export function controllerIn({ metadata }: KubeObject): ReturnType<typeof controllerOf> {
  return controllerOf({ metadata: { ownerReferences: [metadata.ownerReferences ?? []].flat().filter(isRecord) } });
}

const asLabels = (value: unknown): Labels | undefined => (isRecord(value) ? (value as Labels) : undefined);

/** The labels of the pods that an object is or makes. An operator's kind counts if it has a template. */
function podLabelsOf({ ref, object }: Input): Labels | undefined {
  const at = (...path: string[]): Labels | undefined => asLabels(valueAt(object, ...path));
  // `kubectl get all` lists a workload's ReplicaSets and pods beside it.
  if ([...KINDS, "ReplicaSet"].includes(controllerIn(object)?.kind ?? "")) return undefined;
  if (ref.resource === PODS) return at("metadata", "labels");
  if (ref.resource !== APPS) return at(...templatePathOf(ref.resource), "metadata", "labels");
  const standard = { [NAME_LABEL]: nameOf(object), [APP_LABEL]: nameOf(object) };
  return { ...(at("spec", "workload", "selector", "matchLabels") ?? standard), ...at("spec", "pod", "labels") };
}

interface Pods {
  input: Input;
  labels: Labels;
}

/** Gives a way to find whose pods a selector selects in a namespace. It stops at the second. */
export function selectedAmong(inputs: Input[]): (namespace: string | undefined, selector: Selector) => Input[] {
  const index = new Map<string, Pods[]>();
  const keyOf = (...parts: unknown[]): string => parts.map((part) => (typeof part === "string" ? part : "")).join(" ");
  for (const input of inputs) {
    const [labels, { namespace }] = [podLabelsOf(input), input.ref];
    if (!labels) continue;
    const keys = Object.entries(labels).flatMap(([key, value]) => [
      keyOf(namespace, key),
      keyOf(namespace, key, value),
    ]);
    const pods = { input, labels };
    for (const key of [keyOf(namespace), ...keys]) if (!index.get(key)?.push(pods)) index.set(key, [pods]);
  }

  const under = (...parts: unknown[]): Pods[] => index.get(keyOf(...parts)) ?? [];
  const sizeOf = (lists: Pods[][]): number => lists.reduce((sum, { length }) => sum + length, 0);
  return (namespace, selector) => {
    const choices = selector.map(({ key, operator, values = [] }) => {
      if (operator === "In") return [...new Set(values)].map((value) => under(namespace, key, value));
      return [operator === "Exists" ? under(namespace, key) : under(namespace)];
    });
    const selected: Input[] = [];
    for (const list of choices.sort((a, b) => sizeOf(a) - sizeOf(b))[0] ?? [])
      for (const { input, labels } of list)
        if (selects(selector, labels) && selected.push(input) === 2) return selected;
    return selected;
  };
}
