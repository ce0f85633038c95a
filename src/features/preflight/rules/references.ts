import { nextIteration } from "../../../api/event-loop.ts";
import { nearestOf } from "../../../api/nearest.ts";
import { fileSourcesOf, topOf, type Reference } from "../../../api/pod-references.ts";
import { containersOf, type PodSpec } from "../../../api/pod-template.ts";
import { RUNTIME_CLASSES, SECRETS, shortName, STORAGE_CLASSES } from "../../../api/resources.ts";
import { quote } from "../../../api/text.ts";
import { identityOf, MAX_OF_A_KIND, type Fault } from "../codes.ts";
import type { Lookup } from "../lookup.ts";
import type { Keyed } from "../reads.ts";
import { missingStorageClass } from "./storage.ts";

export const keyOf = ({ resource, name, key = "" }: Reference): string => `${resource}/${name}/${key}`;

/** References are checked this many at a time, until this many are broken. */
const BATCH = 1000;

const PULL_TYPES = ["kubernetes.io/dockerconfigjson", "kubernetes.io/dockercfg"];

async function pullSecretFault(lookup: Lookup, { name, path }: Reference): Promise<Fault | undefined> {
  const read = await lookup.get(SECRETS, name);
  const fault = { code: "missing-pull-secret", path } as const;
  const title = `the image pull Secret ${quote(name)}`;
  if (read.is === "missing")
    return { ...fault, what: `${title} does not exist`, fix: await lookup.fixForName(SECRETS, name) };
  if (read.is === "unknown" || read.value.type === undefined || PULL_TYPES.includes(read.value.type)) return undefined;
  const what = `the kubelet passes over ${title}, since it is not of type ${PULL_TYPES[0] ?? ""}`;
  return { ...fault, what, fix: "make it again with kubectl create secret docker-registry" };
}

async function keyFault(lookup: Lookup, reference: Reference, object: Keyed): Promise<Fault | undefined> {
  const { resource, key, by, path } = reference;
  const { data, binaryData = {}, type } = object;
  // The token controller fills these in a moment after they are made.
  if (key === undefined || !data || Object.hasOwn(data, key) || type === "kubernetes.io/service-account-token")
    return undefined;
  const fault = { code: "missing-key", path, what: `${shortName(reference)} has no key ${quote(key)}` } as const;
  if (Object.hasOwn(binaryData, key))
    return by === "env"
      ? { ...fault, what: `${fault.what} in data`, fix: "variables cannot read binaryData, so move it" }
      : undefined;
  return {
    ...fault,
    fix: await lookup.fixForKey(resource, object, key, () => Object.keys({ ...data, ...binaryData })),
  };
}

/** What is wrong with each reference. An object or key that is named several times is reported at the first. */
export async function brokenReferences(lookup: Lookup, references: Reference[]): Promise<[Reference, Fault][]> {
  const reported = new Set<string>();
  const isFirst = (identity: string): boolean => !reported.has(identity) && Boolean(reported.add(identity));
  async function faultOf(reference: Reference): Promise<Fault | undefined> {
    const { resource, name, by, path } = reference;
    if (by === "imagePullSecrets") return pullSecretFault(lookup, reference);
    if (resource === STORAGE_CLASSES) return (await missingStorageClass(lookup, name, path))[0];
    const cached: Keyed | undefined = await lookup.peek(resource, name);
    if (cached && (reference.key === undefined || Object.hasOwn(cached.data ?? {}, reference.key))) return undefined;
    const read = await lookup.get(resource, name);
    if (read.is === "found") return keyFault(lookup, reference, read.value);
    if (read.is === "unknown" || !isFirst(`${resource}/${name}`)) return undefined;
    const [what, fix] = [`${shortName(reference)} does not exist`, await lookup.fixForName(resource, name)];
    const whole = path.at(-2) === "items" ? path.slice(0, -2) : path;
    return { code: "missing-object", path: whole, what, fix, comesLaterInHelm: resource === RUNTIME_CLASSES };
  }
  const faults: (Fault | undefined)[] = [];
  for (let at = 0; at < references.length; at += BATCH) {
    if (at > 0) await nextIteration();
    faults.push(...(await Promise.all(references.slice(at, at + BATCH).map(faultOf))));
    if (faults.filter(Boolean).length >= BATCH) break;
  }
  return references.flatMap((reference, i): [Reference, Fault][] => {
    const fault = faults[i];
    return fault && isFirst(identityOf(fault)) ? [[reference, fault]] : [];
  });
}

/** A `subPath` that is none of the files that its volume lists. The kubelet mounts an empty folder in its place. */
export function unknownSubPaths(pod: PodSpec): Fault[] {
  const listed = new Map<string, Set<string>>();
  for (const volume of pod.volumes ?? []) {
    const sources = fileSourcesOf(volume);
    const isAllListed =
      sources.length === (volume.projected?.sources?.length ?? 1) && sources.every(({ items }) => items?.length);
    const files = sources.flatMap(({ items = [] }) => items.flatMap(({ path }) => topOf(path) ?? []));
    if (isAllListed) listed.set(volume.name, new Set(files));
  }
  const strayed = containersOf(pod).flatMap(({ container: { volumeMounts = [] }, path }) =>
    volumeMounts.flatMap(({ name, subPath }, i) => {
      const [files, top] = [listed.get(name), topOf(subPath)];
      return files && top !== undefined && !files.has(top)
        ? { name, top, files, path: [...path, "volumeMounts", i, "subPath"] }
        : [];
    }),
  );
  return strayed.slice(0, MAX_OF_A_KIND).map(({ name, top, files, path }) => {
    const near = nearestOf(top, [...files]);
    const fix = near ? `did you mean ${quote(near)}?` : "write the path of one of its items";
    return {
      code: "missing-key",
      path,
      what: `the volume ${quote(name)} has no item with the path ${quote(top)}`,
      fix,
    };
  });
}
