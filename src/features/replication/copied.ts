import { textOf } from "../../api/annotation.ts";
import { isRecord, parseJsonOrNothing, valueAt } from "../../api/json.ts";
import type { PartialObjectMetadata } from "../../api/object.ts";
import { COPIED } from "./annotations.ts";

/** What a replica has from its source: the annotation `copied`. */
export interface Copied {
  labels: string[];
  annotations: string[];
  finalizers: string[];
  /** Those of the labels and annotations that were copied only because they were asked for. */
  named: string[];
  /** The source's key for each data key that is called otherwise there. It is empty for one that an override made. */
  keys: Record<string, string>;
  /** On a ServiceAccount. One that does not say has all of them from its source. */
  imagePullSecrets?: string[];
  /** On a Service whose source has two IP families. */
  ipFamilyPolicy?: string;
}

/** Anyone who may write the replica can have damaged it. */
function parsed(text: string | undefined): Copied {
  const record = parseJsonOrNothing(text);
  const listed = (what: string): string[] => [valueAt(record, what)].flat().filter((one) => typeof one === "string");
  const [keys, policy] = [valueAt(record, "keys"), valueAt(record, "ipFamilyPolicy")];
  return {
    labels: listed("labels"),
    annotations: listed("annotations"),
    finalizers: listed("finalizers"),
    named: listed("named"),
    keys: Object.fromEntries(Object.entries(isRecord(keys) ? keys : {}).map(([key, from]) => [key, String(from)])),
    imagePullSecrets: valueAt(record, "imagePullSecrets") === undefined ? undefined : listed("imagePullSecrets"),
    ipFamilyPolicy: typeof policy === "string" ? policy : undefined,
  };
}

let last = { text: undefined as string | undefined, copied: parsed(undefined) };

/** The replicas of one source mostly have the same record, and are looked at one after another. */
export function copiedTo(replica: PartialObjectMetadata): Readonly<Copied> {
  const text = textOf(COPIED, replica);
  if (text !== last.text) last = { text, copied: parsed(text) };
  return last.copied;
}

/** The annotation's value, or `undefined` if there is nothing to record. */
export function textOfCopied({ labels, annotations, finalizers, named, keys, ...others }: Copied): string | undefined {
  const lists = Object.entries({ labels, annotations, finalizers, named }).filter(([, names]) => names.length > 0);
  const text = JSON.stringify({
    ...Object.fromEntries(lists.map(([what, names]) => [what, names.toSorted()])),
    keys: Object.keys(keys).length > 0 ? keys : undefined,
    ...others,
  });
  return text === "{}" ? undefined : text;
}
