import { distance } from "fastest-levenshtein";
import { sameJson } from "../../../api/json.ts";
import { controllerOf, nameOf, type Labels } from "../../../api/object.ts";
import { runningContainersOf, type PodSpec } from "../../../api/pod-template.ts";
import { DEPLOYMENTS, PODS, SERVICES, shortName } from "../../../api/resources.ts";
import { requirementsOf, selects, withLabels } from "../../../api/selector.ts";
import { missedTargets } from "../../../api/target-ports.ts";
import { firstFew, quote } from "../../../api/text.ts";
import type { Pod, Service } from "../../../api/types.ts";
import type { Fault } from "../codes.ts";
import { admit, type Admitted } from "../dry-run.ts";
import type { Lookup } from "../lookup.ts";
import { ADDED_LABELS } from "../pod.ts";
import { selectedBy, selectsPodsOf } from "../selection.ts";
import { workloadListsIn, workloadOf, type Workload } from "../workload.ts";

/** How many workloads get a closer look, such as a dry run for the ports that a webhook injects. */
const MAX_TRIED = 3;
const MAX_COMPARED = 2000;

function selectorOf({ spec }: Service): Labels | undefined {
  return spec?.type === "ExternalName" || Object.keys(spec?.selector ?? {}).length === 0 ? undefined : spec?.selector;
}

const quotedLabels = (labels: [string, string][]): string => quote(labels.map((pair) => pair.join("=")).join(","));

/** `web-1` and `web-2` are two things, not one and a typo, and so are `shop-db` and `shop-ui`. */
function isTypo(a: string, b: string): boolean {
  if (distance(a.toLowerCase(), b.toLowerCase()) > 2) return false;
  const [left = [], right = []] = [a, b].map((text) => text.toLowerCase().split(/[-_.]/));
  const [x = "", y = ""] = [
    left.filter((part) => !right.includes(part)),
    right.filter((part) => !left.includes(part)),
  ].map((parts) => parts.join(""));
  const letters = (word: string): string => word.split("").sort().join("");
  if (letters(x) === letters(y)) return a !== b;
  return (
    x.replace(/\d/g, "") !== y.replace(/\d/g, "") && distance(x, y) <= Math.floor(Math.min(x.length, y.length, 8) / 4)
  );
}

/** The way out, if the Service looks as if it was meant for this workload. */
function fixFor(service: Service, selector: Labels, { labels, title, object }: Workload): string | undefined {
  const wrong = Object.entries(selector).filter(([key, value]) => labels[key] !== value);
  const [key = "", value = ""] = wrong[0] ?? [];
  const near = Object.entries(labels).find(([k, v]) =>
    k === key ? isTypo(v, value) : v === value && selector[k] !== v,
  );
  if (wrong.length === 1 && near) return `did you mean ${quotedLabels([near])}, as in ${title}?`;
  return nameOf(object) === nameOf(service)
    ? `the pods of ${title} have ${quotedLabels(Object.entries(labels))}`
    : undefined;
}

/** A workload that another Service already selects is accounted for, and is a near miss only if it has this one's name. */
async function nearMiss(lookup: Lookup, service: Service, selector: Labels): Promise<string | undefined> {
  const workloads = (await workloadListsIn(lookup)).flatMap((list) => list ?? []);
  // Each Service that selects nothing would otherwise go through every workload.
  const isSmall = workloads.length * Object.keys(selector).length <= MAX_COMPARED;
  const candidates = isSmall ? workloads : workloads.filter(({ object }) => nameOf(object) === nameOf(service));
  const near = await lookup.filter(candidates, (workload) => fixFor(service, selector, workload) !== undefined);
  if (near.length === 0) return undefined;
  const others = ((await lookup.list(SERVICES)) ?? []).filter((one) => nameOf(one) !== nameOf(service)).map(selectorOf);
  const meant =
    near.find(({ object }) => nameOf(object) === nameOf(service)) ??
    near.slice(0, MAX_TRIED).find((workload) => !others.some((other) => other && selectsPodsOf(other, workload)));
  return meant && fixFor(service, selector, meant);
}

/** The selected pods that no workload's template stands for, such as an operator's. */
async function podsOfOtherKinds(lookup: Lookup, selector: Labels): Promise<PodSpec[]> {
  const pods = (await lookup.list(PODS, { labels: withLabels(selector) })) ?? [];
  const isTemplated = ({ metadata }: Pod): boolean =>
    Object.keys(metadata.labels ?? {}).some((key) => ADDED_LABELS.test(key));
  return pods.flatMap((pod) => (isTemplated(pod) ? [] : (pod.spec ?? [])));
}

export async function serviceFaults(lookup: Lookup, service: Service, old?: Service): Promise<Fault[]> {
  const selector = selectorOf(service);
  // An operator's Service may be for pods that it has not made yet, such as read replicas.
  if (!selector || controllerOf(service)) return [];
  // Most Services have their Deployment's name, which spares a list of every workload.
  const namesake = await lookup.peek(DEPLOYMENTS, nameOf(service));
  const likely = namesake && workloadOf(DEPLOYMENTS, namesake);
  if (likely && selectsPodsOf(selector, likely) && missedTargets(service, [likely.pod]).length === 0) return [];
  const { workloads, isAll } = await selectedBy(lookup, selector);
  let pods = workloads.map(({ pod }) => pod);
  if (workloads.length === 0) {
    const bare = await lookup.list(PODS, { labels: withLabels(selector) });
    pods = bare?.map(({ spec }) => spec ?? {}) ?? [];
    if (pods.length === 0) {
      const fix = await nearMiss(lookup, service, selector);
      // Helm applies a new Service before its workload.
      const isDue = isAll && bare !== undefined && (lookup.isSettled || (old && !sameJson(selectorOf(old), selector)));
      const what = `no pod or pod template has ${quotedLabels(Object.entries(selector))}`;
      return fix || isDue
        ? [
            {
              code: "selects-nothing",
              path: ["spec", "selector"],
              what,
              fix: fix ?? "correct the selector, or the pods' labels",
            },
          ]
        : [];
    }
  }
  if (missedTargets(service, pods).length === 0) return [];
  const admitted = await Promise.all(workloads.slice(0, MAX_TRIED).map((workload) => admit(lookup, workload)));
  const others = await podsOfOtherKinds(lookup, selector);
  const whose =
    workloads.length > 0
      ? `the pods of ${firstFew(
          workloads.map(({ title }) => title),
          3,
        )}`
      : "the selected pods";
  return missedTargets(service, [...pods, ...admitted.map(({ pod }) => pod), ...others]).map(
    ({ index, target, fix }) => ({
      code: "wrong-target-port",
      path: ["spec", "ports", index, "targetPort"],
      what: `${whose} have no ${target}`,
      fix,
    }),
  );
}

const portsOf = ({ pod }: Workload): unknown => runningContainersOf(pod).map(({ container }) => container.ports);

/** The Services that reach the workload's pods now, and will not once this change has rolled out. */
export async function brokenServices(
  lookup: Lookup,
  workload: Workload,
  admitted: Promise<Admitted>,
  old: Workload,
): Promise<Fault[]> {
  const keepsLabels = selects(withLabels(old.labels), workload.labels);
  if (keepsLabels && sameJson(portsOf(old), portsOf(workload))) return [];
  const faults = ((await lookup.list(SERVICES)) ?? []).map(async (service): Promise<Fault[]> => {
    const selector = selectorOf(service);
    // Pratique keeps the ports of such a Service in step with its pods.
    if (!selector || controllerOf(service) || !selectsPodsOf(selector, old)) return [];
    const title = shortName({ resource: SERVICES, name: nameOf(service) });
    const others = async (): Promise<Workload[]> =>
      (await selectedBy(lookup, selector)).workloads.filter((one) => one.title !== workload.title);
    if (selectsPodsOf(selector, workload)) {
      const before = new Set(missedTargets(service, [old.pod]).map(({ index }) => index));
      if (missedTargets(service, [workload.pod]).every(({ index }) => before.has(index))) return [];
      const templates = [await admitted, ...(await others())].map(({ pod }) => pod);
      const pods = [...templates, ...(await podsOfOtherKinds(lookup, selector))];
      const path = [
        ...workload.podPath,
        ...(runningContainersOf(old.pod).find(({ container }) => container.ports)?.path ?? []),
        "ports",
      ];
      return missedTargets(service, pods)
        .filter(({ index }) => !before.has(index))
        .map(({ target }) => ({
          code: "wrong-target-port",
          path,
          what: `${title} targets a ${target}, which this removes`,
          fix: "change the Service too",
        }));
    }
    const pods = (await others()).length === 0 ? await lookup.list(PODS, { labels: withLabels(selector) }) : undefined;
    const own = requirementsOf(old.spec.selector ?? {});
    if (!pods?.every(({ metadata }) => selects(own, metadata.labels))) return [];
    const what = `${title} selects ${quotedLabels(Object.entries(selector))}, which no pod will have after this`;
    return [
      {
        code: "selects-nothing",
        path: [...workload.templatePath, "metadata", "labels"],
        what,
        fix: "keep the label, or change the Service too",
      },
    ];
  });
  return (await Promise.all(faults)).flat();
}
