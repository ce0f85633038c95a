import { MAX_PORTS } from "../../../api/port-list.ts";
import { defaultName, portKey } from "../../../api/service-ports.ts";
import { quote } from "../../../api/text.ts";
import { fieldOf } from "../../../framework/finding.ts";
import { ownServicesOf } from "../own-services.ts";
import { portListsOf, type Listed } from "../port-lists.ts";
import type { Step } from "../request.ts";
import { refuseRepeats, type Entry } from "../rules.ts";

const targetOf = ({ targetPort, protocol }: Listed): string => portKey({ port: Number(targetPort), protocol });

/** Checks the ports of all containers, which share one network, and finds those of each Service. */
export const ports: Step = (request) => {
  const { name, spec, context } = request;
  const lists = portListsOf(context.budget, spec);
  const problems = lists.flatMap((list) => list.problems);
  const every = lists.flatMap(({ listed }) => listed);
  if (every.length <= MAX_PORTS) request.ownServices = ownServicesOf(context.budget, name, spec, problems);
  for (const { code, path, message } of problems) request.refuse(code, path, message);
  if (every.length > MAX_PORTS) {
    const message = `with the sidecars', that makes more than ${MAX_PORTS} ports; list fewer`;
    request.refuse("too-large", ["spec", "ports"], message);
    return;
  }

  const declared = new Set(every.flatMap((one) => (typeof one.targetPort === "number" ? (one.name ?? []) : [])));
  for (const { targetPort, path } of every) {
    if (typeof targetPort === "number" || declared.has(targetPort)) continue;
    const fix = "write the number that the container listens on";
    request.refuse("unknown-port", path, `no other entry names a port ${quote(targetPort)}; ${fix}`);
  }

  // What is in Kubernetes' shape is for Kubernetes to judge.
  const all = every.filter(({ asWritten }) => !asWritten);
  const firsts = new Map(all.toReversed().map((one) => [portKey(one), one]));
  const isFirst = (one: Listed): boolean => firsts.get(portKey(one)) === one;
  const distinct = all.filter(isFirst);
  const numbers = all.map((one): Entry => [portKey(one), one.path]);
  const names = distinct.map((one): Entry => [one.name ?? defaultName(one), one.path]);
  refuseRepeats(request, numbers);
  refuseRepeats(request, names);

  const listening = new Map<string, Listed>();
  for (const list of lists) {
    const listed = list.listed.filter((one) => !one.asWritten && typeof one.targetPort === "number");
    for (const one of listed.filter(isFirst)) {
      const other = listening.get(targetOf(one));
      if (!other) continue;
      const message = `${fieldOf(other.path)} listens on ${targetOf(one)} too, in the same pod; change one`;
      request.refuse("duplicate", one.path, message);
    }
    for (const one of listed) listening.set(targetOf(one), one);
  }
};
