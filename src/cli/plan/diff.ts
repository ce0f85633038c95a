import { structuredPatch } from "diff";
import { stringify } from "yaml";
import { contentOf } from "../../api/content.ts";
import { isRecord, sameJson, valueAt } from "../../api/json.ts";
import { SECRETS } from "../../api/resources.ts";
import { LAST_APPLIED, withAnnotations, type KubeObject } from "../../api/object.ts";
import { MESSAGE, STATE } from "../../api/health.ts";
import { withoutMadeUpUids, type Altered } from "./overlay.ts";

const CONTEXT_LINES = 3;
/** Comparing takes time by the square of this. Beyond it, all the old lines are shown as replaced. */
const MAX_EDITS = 2000;

const unlessEmpty = (map: object | undefined): object | undefined =>
  map && Object.keys(map).length > 0 ? map : undefined;

/** A Secret's content with only the keys of its data. Those whose values differ from `other`'s say so. */
function hidden(secret: KubeObject, other: KubeObject | undefined): object {
  const { data, stringData, ...rest } = contentOf(SECRETS, secret);
  const earlier = other && contentOf(SECRETS, other).data;
  const isChanged = (key: string, value: unknown): boolean => !sameJson(valueAt(earlier, key) ?? value, value);
  const entries = Object.entries(isRecord(data) ? data : {});
  const marks = entries.map(([key, value]) => [key, isChanged(key, value) ? "(hidden, changed)" : "(hidden)"] as const);
  return { type: rest.type, immutable: rest.immutable, data: unlessEmpty(Object.fromEntries(marks)) };
}

/** What is worth reading of an object: not its name, which heads the diff, nor what the cluster keeps for itself. */
function textOf(resource: string, object: KubeObject | undefined, other?: KubeObject): string {
  if (!object) return "";
  const bare = withAnnotations(object, { [LAST_APPLIED]: undefined, [STATE.key]: undefined, [MESSAGE.key]: undefined });
  const { apiVersion, kind: type, metadata, status, ...content } = bare;
  const shown = {
    labels: unlessEmpty(metadata.labels),
    annotations: unlessEmpty(metadata.annotations),
    finalizers: metadata.finalizers,
    ownerReferences: metadata.ownerReferences?.map(({ kind, name }) => ({ kind, name })),
  };
  const head = sameJson(shown, {}) ? undefined : shown;
  const options = { sortMapEntries: true, lineWidth: 0, aliasDuplicateObjects: false };
  const parts = [{ metadata: head }, resource === SECRETS ? hidden(object, other) : content];
  return parts.map((part) => (sameJson(part, {}) ? "" : stringify(part, options))).join("");
}

/** The lines of a unified diff of the object as YAML. None if nothing that is shown has changed. */
export function diffOf({ ref, before, after }: Altered): string[] {
  const [from, to] = [textOf(ref.resource, before), textOf(ref.resource, after, before)];
  const patch = structuredPatch("", "", from, to, "", "", { context: CONTEXT_LINES, maxEditLength: MAX_EDITS });
  const marked = (mark: string, text: string): string[] =>
    text
      .split("\n")
      .slice(0, -1)
      .map((line) => mark + line);
  const hunks = patch?.hunks.map(({ lines }) => lines) ?? [[...marked("-", from), ...marked("+", to)]];
  return hunks
    .flatMap((lines, i) => [...(i > 0 ? [" ..."] : []), ...lines])
    .map((line) => `${line.charAt(0)} ${withoutMadeUpUids(line.slice(1))}`);
}
