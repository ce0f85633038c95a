import { ADOPT } from "../../../api/annotation.ts";
import type { KubeObject } from "../../../api/object.ts";
import type { Settings } from "../../../api/settings.ts";
import type { FieldMessage } from "../../../framework/finding.ts";
import { APP } from "../resources.ts";
import { specOf } from "./convert.ts";
import { because, groupsIn, titleOf, type Group, type Reasons } from "./groups.ts";
import type { Input } from "./selected.ts";
import { differenceBetween } from "./verify.ts";

export interface Imported {
  /** Each App, by the workload whose place it takes. */
  apps: Map<Input, KubeObject>;
  /** The Services, autoscalers and budgets that are now part of an App. */
  absorbed: Set<Input>;
  reasons: Reasons;
}

function appFor({ workload, parts }: Group, adopts: boolean): KubeObject {
  const namespace = [workload, ...parts].map(({ input }) => input.object.metadata.namespace).find(Boolean);
  const metadata = {
    name: workload.shape.metadata.name,
    ...(namespace && { namespace }),
    ...(adopts && { annotations: { [ADOPT.key]: "always" } }),
  };
  const shapes = parts.map(({ shape }) => shape);
  return { apiVersion: APP.apiVersion, kind: APP.kind, metadata, spec: specOf(workload.shape, shapes) };
}

const faultIn = (group: Group): Promise<FieldMessage | undefined> =>
  differenceBetween(
    appFor(group, false),
    [group.workload, ...group.parts].map(({ input }) => input.object),
  );

/** As much of a group as an App renders again exactly. Nothing, if that is not even its workload. */
async function importablePartOf(group: Group, reasons: Reasons): Promise<Group | undefined> {
  if (!(await faultIn(group))) return group;
  const { workload } = group;
  let kept: Group = { workload, parts: [] };
  const fault = await faultIn(kept);
  if (fault) reasons.set(workload.input, fault);
  for (const part of group.parts) {
    const larger = { workload, parts: [...kept.parts, part] };
    const reason = fault
      ? because(`it belongs to ${titleOf(workload.input)}, which is not imported`)
      : await faultIn(larger);
    if (reason) reasons.set(part.input, reason);
    else kept = larger;
  }
  return fault ? undefined : kept;
}

/** Turns each workload, with what belongs to it alone, into an App that renders the same objects. */
export async function importApps(settings: Settings, inputs: Input[], adopts: boolean): Promise<Imported> {
  const imported: Imported = { apps: new Map(), absorbed: new Set(), reasons: new Map() };
  for (const whole of groupsIn(settings, inputs, imported.reasons)) {
    const group = await importablePartOf(whole, imported.reasons);
    if (!group) continue;
    imported.apps.set(group.workload.input, appFor(group, adopts));
    for (const { input } of group.parts) imported.absorbed.add(input);
  }
  return imported;
}
