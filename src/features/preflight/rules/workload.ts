import { nextIteration } from "../../../api/event-loop.ts";
import { sameJson } from "../../../api/json.ts";
import type { Reference } from "../../../api/pod-references.ts";
import { PRIORITY_CLASSES, RUNTIME_CLASSES, SERVICE_ACCOUNTS } from "../../../api/resources.ts";
import { fieldOf } from "../../../framework/finding.ts";
import { identityOf, under, type Fault } from "../codes.ts";
import { admit, getsImagesLater, type Admitted } from "../dry-run.ts";
import type { Lookup } from "../lookup.ts";
import { isActive, isRun, mustSurge, type Workload } from "../workload.ts";
import { brokenAutoscalers } from "./autoscaler.ts";
import { claimsOverQuota } from "./claim-quota.ts";
import { badImages } from "./image.ts";
import { unschedulable } from "./nodes.ts";
import { unknownPorts } from "./probes.ts";
import { overQuota } from "./quota.ts";
import { needsOf } from "../../../api/pod-references.ts";
import { brokenReferences, keyOf, unknownSubPaths } from "./references.ts";
import { doubtfulName, rejections } from "./rejected.ts";
import { brokenServices } from "./service.ts";
import { claimTemplateFaults, unsharedVolumes } from "./storage.ts";
import { unexpandedVariables } from "./variables.ts";

/** What is wrong in the template, and still is once mutating webhooks have had their say. What they add is theirs. */
async function containerFaults(lookup: Lookup, workload: Workload, admitted: Promise<Admitted>): Promise<Fault[]> {
  const faultsIn = async (pod: Workload["pod"]): Promise<Fault[]> => [
    ...(getsImagesLater(workload) ? [] : badImages(pod)),
    ...unknownPorts(pod),
    ...unknownSubPaths(pod),
    ...(await unexpandedVariables(lookup, pod)),
  ];
  const written = await faultsIn(workload.pod);
  const lasting = new Set(written.length > 0 ? (await faultsIn((await admitted).pod)).map(identityOf) : []);
  return under(
    workload.podPath,
    written.filter((fault) => lasting.has(identityOf(fault))),
  );
}

const LOOKED_UP_IN_ADMISSION = [SERVICE_ACCOUNTS, PRIORITY_CLASSES, RUNTIME_CLASSES];

async function referenceFaults(
  lookup: Lookup,
  { pod, podPath }: Workload,
  admitted: Promise<Admitted>,
): Promise<Fault[]> {
  // A dry run that has just passed has found these, which spares their reads. The controller's may be an hour old.
  const isSpared = ({ resource }: Reference): boolean => !lookup.isSettled && LOOKED_UP_IN_ADMISSION.includes(resource);
  const written = needsOf(pod);
  const broken = await brokenReferences(
    lookup,
    written.filter((one) => !isSpared(one)),
  );
  const { pod: admittedPod, isAccepted } = await admitted;
  if (!isAccepted) broken.push(...(await brokenReferences(lookup, written.filter(isSpared))));
  const needs = needsOf(admittedPod);
  const lasting = new Set(needs.map(keyOf));
  // A pod with no pull Secrets of its own gets those of its ServiceAccount.
  const inherited = pod.imagePullSecrets?.length ? [] : needs.filter(({ by }) => by === "imagePullSecrets");
  const ofAccount = await brokenReferences(
    lookup,
    inherited.map((one) => ({ ...one, path: ["serviceAccountName"] })),
  );
  const faults = [...broken, ...ofAccount].flatMap(([reference, fault]) =>
    lasting.has(keyOf(reference)) ? fault : [],
  );
  return under(podPath, faults);
}

/** All that would keep a workload's pods from working. The reads are made together, beside the dry run. */
export async function workloadFaults(lookup: Lookup, workload: Workload, old?: Workload): Promise<Fault[]> {
  if (!isActive(workload) || (lookup.isSettled && isRun(workload))) return [];
  const admitted = admit(lookup, workload);
  // The dry run takes longest, so its request leaves before the others are made. If it throws meanwhile, so does this.
  await Promise.race([admitted, nextIteration()]);
  const isSurging = old !== undefined && mustSurge(workload) && !sameJson(old.spec.template, workload.spec.template);
  const lists = await Promise.all([
    containerFaults(lookup, workload, admitted),
    referenceFaults(lookup, workload, admitted),
    claimTemplateFaults(lookup, workload),
    overQuota(lookup, workload, admitted, old),
    claimsOverQuota(lookup, workload),
    unschedulable(lookup, workload, admitted, isSurging),
    unsharedVolumes(lookup, workload),
    old ? brokenServices(lookup, workload, admitted, old) : [],
    old ? brokenAutoscalers(lookup, workload, admitted, old) : [],
    admitted.then(({ refusals }) => rejections(workload, refusals)),
  ]);
  // The API server refuses white space in an image too.
  const images = new Set(lists[0].flatMap(({ code, path }) => (code === "bad-image" ? fieldOf(path) : [])));
  return [...lists.flat(), ...doubtfulName(workload)].filter(
    ({ code, path }) => code !== "pod-rejected" || !images.has(fieldOf(path)),
  );
}
