import { has, isReplica, pathOf, REPLICA_OF, textOf, valueOf, withAsOn } from "../../api/annotation.ts";
import { contentOf } from "../../api/content.ts";
import { HASH, STAMPED_AT } from "../../api/hash.ts";
import { mergePatch } from "../../api/json.ts";
import { shortName } from "../../api/resources.ts";
import { FIELD_MANAGER, type PartialObjectMetadata, type Ref, type KubeObject } from "../../api/object.ts";
import { TARGETING } from "../../api/source.ts";
import { quote, shellWord } from "../../api/text.ts";
import type { Input } from "../../framework/feature.ts";
import { error, type Finding } from "../../framework/finding.ts";
import { COPIED, ON_DELETE, ORPHANED_AT, REPLICATE, SEAL, SOURCE_HASH, SOURCE_UID } from "./annotations.ts";

/** What only a replica carries, besides `replica-of`. */
export const REPLICA_RECORDS = [SOURCE_HASH, SOURCE_UID, SEAL, COPIED, ORPHANED_AT];

export const isSwitchedOff = (object: PartialObjectMetadata): boolean => valueOf(REPLICATE, object) === false;

const detachCommand = (ref: Ref): string =>
  `kubectl annotate ${shellWord(shortName(ref))}${ref.namespace ? ` -n ${ref.namespace}` : ""} ${REPLICATE.key}=false`;

/** Whether this is someone else's write to a replica that stays attached. A hub's writes come as Pratique's manager. */
const isGuarded = ({ object, old, fieldManager }: Input): boolean =>
  isReplica(old) && !isSwitchedOff(object) && fieldManager !== FIELD_MANAGER;

/** Keeps a replica's marks through a write that drops them. Once detached, removing `replica-of` takes them all off. */
export function keepMarks(input: Input): KubeObject {
  const { object, old } = input;
  const isLeaving = old && isSwitchedOff(old) && !isReplica(object);
  if (isGuarded(input) && !isLeaving) {
    const policy = has(ON_DELETE, object) ? [] : [ON_DELETE];
    return withAsOn(object, old, [REPLICA_OF, HASH, STAMPED_AT, ...REPLICA_RECORDS, ...policy]);
  }
  if (isReplica(object)) return object;
  return withAsOn(object, undefined, isReplica(old) ? [...REPLICA_RECORDS, ON_DELETE] : REPLICA_RECORDS);
}

export function checkReplica(input: Input): Finding[] {
  const { ref, object, old } = input;
  const what = `this is a replica of ${quote(textOf(REPLICA_OF, object) ?? "")}`;
  const noSource = `${what}, and a replica is never a source; add the targets to that source instead`;
  const targeting = TARGETING.filter((annotation) => has(annotation, object));
  const findings = targeting.map((annotation) => error("replica", pathOf(annotation), noSource));
  if (!old || !isGuarded(input)) return findings;
  const [field] = Object.keys(mergePatch(contentOf(ref.resource, old), contentOf(ref.resource, object)));
  if (field === undefined) return findings;
  const noEdit = `${what}; edit that source, or detach this copy first: ${detachCommand(ref)}`;
  return [...findings, error("replica", [field], noEdit)];
}
