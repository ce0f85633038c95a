import { has, pathOf, textOf, type Annotation } from "../../api/annotation.ts";
import { NAMESPACES } from "../../api/resources.ts";
import type { NameList } from "../../api/name-list.ts";
import { nameOf, type PartialObjectMetadata } from "../../api/object.ts";
import { isSource, TARGETING } from "../../api/source.ts";
import { firstFew, quote, shellWord } from "../../api/text.ts";
import { getMetadata } from "../../api/view.ts";
import type { Input } from "../../framework/feature.ts";
import { error, requirement, warning, type Access, type Finding } from "../../framework/finding.ts";
import { askedBy, AXES, exceptionFor, grantedBy, grantFields, GRANTS, namedTargets, reachesOut } from "./targeting.ts";
import type { Axis, Scope } from "./targeting.ts";

/** Names no object: it exists for RBAC to speak of. */
export const GRANT = { verb: "grant", resource: "replications.pratique.dev", role: "pratique-grant" } satisfies Access;

/** Setting, changing or removing any of these takes the right to grant. */
export const needsGrantRight = ({ object, old }: Input, annotations: Annotation[], what: string): Finding[] =>
  annotations
    .filter((annotation) => textOf(annotation, object) !== textOf(annotation, old))
    .map((annotation) => requirement(pathOf(annotation), GRANT, what));

/** Removing a grant only narrows, and takes no right. */
export function checkNamespace(input: Input): Finding[] {
  const given = GRANTS.filter((grant) => has(grant, input.object));
  return needsGrantRight(input, given, "granting replication");
}

/** The command that adds these items to a namespace's grant. */
export function grantCommand(namespace: PartialObjectMetadata, grant: Annotation, items: string[]): string {
  const granted = textOf(grant, namespace)?.match(/[^\s,]+/g) ?? [];
  const value = [...new Set([...granted, ...items])].join(",");
  return `kubectl annotate namespace ${nameOf(namespace)} --overwrite ${shellWord(`${grant.key}=${value}`)}`;
}

function outsideGrant(axis: Axis, names: string[], granted: NameList, namespace: PartialObjectMetadata): string {
  const what = `namespace ${quote(nameOf(namespace))} does not grant ${firstFew(names.map(quote), 10)}`;
  const exception = names.map((name) => exceptionFor(granted, name)).find(Boolean);
  if (!exception) return `${what}; an administrator can run: ${grantCommand(namespace, axis.grant, names)}`;
  return `${what}; an administrator can take ${quote(`!${exception}`)} out of its ${axis.grant.key}`;
}

/** What a source asks for by name that its namespace does not grant, or that there is no grant at all. */
export function gapsIn(
  namespace: PartialObjectMetadata,
  granted: Scope,
  asked: Scope,
  axis: Axis,
  skip?: Scope,
): string | undefined {
  const wanted = asked[axis.axis];
  const ungranted = namedTargets(axis, asked, namespace).filter((name) => !axis.includes(granted, name));
  const outside = ungranted.filter((name) => !skip?.[axis.axis].names.has(name));
  if (has(axis.grant, namespace))
    return outside.length > 0 ? outsideGrant(axis, outside, granted[axis.axis], namespace) : undefined;
  if (axis.axis === "clusters" && !reachesOut(asked)) return undefined;
  const items = [...ungranted, ...wanted.globs, ...(wanted.selector ? ["*"] : [])];
  const command = grantCommand(namespace, axis.grant, items.length > 0 ? items : ["NAMES"]);
  return `namespace ${quote(nameOf(namespace))} has no grant for ${axis.axis}; an administrator can run: ${command}`;
}

/** A gap is refused when this write opens it. One that a withdrawn grant left is a warning, and the controller's to report. */
export async function checkGrant(input: Input, asked: Scope): Promise<Finding[]> {
  const { ref, object, old, view } = input;
  const anchor = (axis: Axis): string[] =>
    pathOf([axis.list, axis.selector, ...TARGETING].find((one) => has(one, object)) ?? axis.list);
  const name = ref.namespace ?? "";
  const read = await getMetadata(view, { resource: NAMESPACES, name }, grantFields);
  const granted = read.is === "found" ? grantedBy(read.value) : undefined;
  if (read.is !== "found" || !granted) {
    const why = read.is === "unknown" ? read.why : read.is === "missing" ? "it does not exist yet" : "it is malformed";
    return [warning("unchecked", anchor(AXES[0]), `could not check the grant of namespace ${quote(name)}: ${why}`)];
  }
  const before = old && isSource(old) ? askedBy(ref, old) : undefined;
  const isRetargeted =
    !before || TARGETING.some((annotation) => textOf(annotation, object) !== textOf(annotation, old));
  return AXES.flatMap((axis) => {
    const opened = isRetargeted ? gapsIn(read.value, granted, asked, axis, before) : undefined;
    const standing = opened ?? gapsIn(read.value, granted, asked, axis);
    return standing === undefined ? [] : [(opened ? error : warning)("not-granted", anchor(axis), standing)];
  });
}
