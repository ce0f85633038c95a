import { OWNED_BY } from "../../../api/annotation.ts";
import { isRecord, sameJson, withValueAt } from "../../../api/json.ts";
import { nameOf, withLabel, withMetadata, type KubeObject } from "../../../api/object.ts";
import { lineOf, type FieldMessage, type Path } from "../../../framework/finding.ts";
import { FULL_BUDGET, TOO_MUCH_WORK, within } from "../budget.ts";
import { EMPTY_CLUSTER, PUBLIC_KEY, standaloneOf } from "../offline.ts";
import { render } from "../pipeline.ts";
import { asAuthored } from "./authored.ts";
import { because } from "./groups.ts";

function firstDifference(a: unknown, b: unknown): Path {
  const areAlike = (isRecord(a) && isRecord(b)) || (Array.isArray(a) && Array.isArray(b));
  const [left, right] = (areAlike ? [a, b] : [{}, {}]) as [Record<string, unknown>, Record<string, unknown>];
  const key = Object.keys({ ...left, ...right }).find((one) => !sameJson(left[one], right[one]));
  if (key === undefined) return [];
  return [Array.isArray(a) ? Number(key) : key, ...firstDifference(left[key], right[key])];
}

const titleOf = (object: KubeObject): string => `${object.kind}/${nameOf(object)}`;

/** Renders an App, and gives the first way in which that is not these objects. */
export async function differenceBetween(app: KubeObject, originals: KubeObject[]): Promise<FieldMessage | undefined> {
  const context = { view: EMPTY_CLUSTER, key: PUBLIC_KEY, clusterDomain: "" };
  const placed = withMetadata(app, { namespace: "default" });
  const request = await within(FULL_BUDGET, (budget) => render({ ...context, budget }, placed));
  const refusal = request ? request.errors.map(lineOf)[0] : TOO_MUCH_WORK;
  if (!request || refusal !== undefined) return because(`its App would be refused: ${refusal ?? ""}`);

  const isAutoscaled = originals.some(({ kind }) => kind === "HorizontalPodAutoscaler");
  const comparable = (object: KubeObject): KubeObject =>
    asAuthored(isAutoscaled ? withValueAt(object, ["spec", "replicas"], undefined) : object);
  const rendered = new Map(
    request.desired.map((one) => [titleOf(one.object), withLabel(standaloneOf(one), OWNED_BY, undefined)]),
  );
  for (const original of originals) {
    const counterpart = rendered.get(titleOf(original));
    if (!counterpart) return because(`its App would make no ${titleOf(original)}`);
    const [before, after] = [comparable(original), comparable(counterpart)];
    if (!sameJson(before, after)) return because("an App cannot say this", ...firstDifference(before, after));
    rendered.delete(titleOf(original));
  }
  const [extra] = rendered.keys();
  return extra === undefined ? undefined : because(`its App would also make ${extra}`);
}
