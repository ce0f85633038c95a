import pLimit from "p-limit";
import { isRecord, sameJson, valueAt } from "../../api/json.ts";
import type { KubeObject, Ref } from "../../api/object.ts";
import { claimsOf, podTemplateOf, TEMPLATED } from "../../api/pod-template.ts";
import type { Level } from "../../api/preflight.ts";
import { CLAIMS, LIMIT_RANGES, NAMESPACES, PODS, QUOTAS, SECRETS, STATEFUL_SETS } from "../../api/resources.ts";
import { unknown } from "../../api/view.ts";
import { preflightRendered, renderedBy, withPreflight } from "../../apply/preflight.ts";
import { enforced } from "../../framework/enforcement.ts";
import { only, warning, type Finding } from "../../framework/finding.ts";
import { overlayReader } from "../../framework/overlay-reader.ts";
import type { Preflight, Reader, Reported } from "../../framework/preflight.ts";
import type { Suite } from "../../framework/suite.ts";
import { secretMadeBy } from "../secret-makers.ts";

/** An object of the files, as it would be stored, with what has been found in it so far. */
export interface Judged {
  ref: Ref;
  object: KubeObject;
  old?: KubeObject;
  findings: Finding[];
}

export interface FileOptions {
  suite: Suite;
  preflight: Preflight;
  /** What there is besides the files. */
  cluster: Reader;
  /** What else applying them writes or deletes. */
  following?: { ref: Ref; object: KubeObject | undefined }[];
  /** The level for a namespace, from its Namespace if that is known. Without one, only Apps are checked there. */
  levelIn(namespace: KubeObject | undefined): Level | undefined;
}

const AT_ONCE = 4;

/** The API server takes a field with nothing after it as absent. */
function withoutNulls<T>(value: T): T {
  if (Array.isArray(value)) return value.map((item: unknown) => withoutNulls(item ?? {})) as T;
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).filter(([, member]) => member !== null);
  return Object.fromEntries(entries.map(([key, member]) => [key, withoutNulls(member)])) as T;
}

/** The Secret that an operator will make of the object, which may be of any type. */
function promisedBy({ ref: { namespace }, object }: Judged): { ref: Ref; object: KubeObject }[] {
  const { name, keys } = secretMadeBy(object) ?? {};
  const data = keys && Object.fromEntries(keys.map((key) => [key, ""]));
  const secret = { apiVersion: "v1", kind: "Secret", metadata: {}, data, isPromised: true };
  return name === undefined ? [] : [{ ref: { resource: SECRETS, namespace, name }, object: secret }];
}

/** The claims that a StatefulSet will make. */
function claimedBy({ ref: { resource, namespace }, object }: Judged): { ref: Ref; object: KubeObject }[] {
  const isSet = resource === STATEFUL_SETS && Array.isArray(valueAt(object.spec, "volumeClaimTemplates"));
  return (isSet ? claimsOf(withoutNulls(object)) : []).map(({ name, spec }) => ({
    ref: { resource: CLAIMS, namespace, name },
    object: { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: {}, spec },
  }));
}

/** A pod, for a ReplicaSet or another kind that has a pod template and is not checked itself. */
function podMadeBy({ ref, object }: Judged): { ref: Ref; object: KubeObject }[] {
  const { metadata = {}, spec } = withoutNulls(podTemplateOf(ref.resource, object));
  if (TEMPLATED.includes(ref.resource) || !Array.isArray(spec?.containers)) return [];
  const pod = { apiVersion: "v1", kind: "Pod", metadata: { labels: metadata.labels }, spec };
  return [{ ref: { resource: PODS, namespace: ref.namespace, name: `${ref.name}.${ref.resource}` }, object: pod }];
}

/** The cluster would try a pod under the rules that it has, and not under those of the files. */
function mindingRules(files: Judged[], cluster: Reader): Reader["dryRun"] {
  const changed = files.flatMap(({ ref: { resource, namespace, name }, object, old }) => {
    if (resource === NAMESPACES) return sameJson(old?.metadata.labels, object.metadata.labels) ? [] : name;
    return [LIMIT_RANGES, QUOTAS].includes(resource) && !sameJson(old?.spec, object.spec) ? namespace : [];
  });
  return async (pod) => {
    const result = await cluster.dryRun(pod);
    const isMoot =
      result.is === "refused" &&
      changed.includes(pod.metadata.namespace) &&
      /quota|PodSecurity|usage per|ratio/.test(result.message);
    return isMoot
      ? unknown(`the files change the namespace's rules, and under the present ones: ${result.message}`)
      : result;
  };
}

const MISTYPED = warning(
  "unchecked",
  [],
  "preflight failed on this object; look for a field of the wrong type, here or in what it names",
);

/** Adds preflight's findings to each object's own. The objects count as applied together. */
export async function addPreflight(files: Judged[], options: FileOptions): Promise<void> {
  const { suite, preflight, cluster, following = [] } = options;
  const rendered = files.flatMap(({ findings }) => only("dry-run", findings));
  const laid = [
    ...files.flatMap(promisedBy),
    ...files.flatMap(podMadeBy),
    ...rendered.map(({ write: { ref }, object }) => ({ ref, object })),
    ...following,
    // An empty key of a ConfigMap is a key all the same.
    ...files.map(({ ref, object }) => ({
      ref,
      object: { ...withoutNulls(object), data: object.data, stringData: object.stringData },
    })),
  ];
  const withFiles = overlayReader(preflight, laid, cluster);
  const withClaims = overlayReader(preflight, files.flatMap(claimedBy), withFiles);
  // A claim that is yet to be made can be named, but takes nothing of a quota so far.
  const reader: Reader = { ...withFiles, get: (ref: Ref) => withClaims.get(ref), dryRun: mindingRules(files, cluster) };

  async function findingsOf({ ref, object, old, findings }: Judged): Promise<Reported[]> {
    const read = await reader.get({ resource: NAMESPACES, name: ref.namespace ?? ref.name });
    const level = options.levelIn(read.is === "found" ? read.value : undefined);
    const subject = { reader, readerBefore: cluster, isSettled: true, level: level ?? "warn" } as const;
    const own = renderedBy(ref.resource, findings);
    if (own.length > 0) return preflightRendered(preflight, own, subject);
    return level || ref.resource === NAMESPACES
      ? preflight.check({ ...subject, ref, old, object: withoutNulls(object) })
      : [];
  }
  const isChecked = ({ ref, findings }: Judged): boolean =>
    preflight.checks.some(({ resource }) => resource === ref.resource) || renderedBy(ref.resource, findings).length > 0;
  await pLimit(AT_ONCE).map(files.filter(isChecked), async (file) => {
    const found = await findingsOf(file).catch(() => [MISTYPED]);
    // The errors that the object has by now are those that refuse it in any case.
    const all = withPreflight(file.findings, found);
    const isOwn = (finding: Finding): boolean => file.findings.includes(finding);
    file.findings = [
      ...all.filter(isOwn),
      ...enforced(
        suite,
        all.filter((finding) => !isOwn(finding)),
      ),
    ];
  });
}
