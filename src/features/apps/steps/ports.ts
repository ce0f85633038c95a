import { MAX_PORTS } from "../../../api/port-list.ts";
import { defaultName, portKey } from "../../../api/service-ports.ts";
import { fieldOf } from "../../../framework/finding.ts";
import { asServicePorts, portListsOf, type Listed } from "../port-lists.ts";
import type { Step } from "../request.ts";
import { refuseRepeats, type Entry } from "../rules.ts";

const targetOf = ({ targetPort, protocol }: Listed): string => portKey({ port: Number(targetPort), protocol });

/** Gathers the ports of all containers, which share one Service and one network. */
export const ports: Step = (request) => {
  const lists = portListsOf(request.setting.budget, request.spec);
  const all = lists.flatMap(({ listed }) => listed);
  for (const { code, path, message } of lists.flatMap(({ problems }) => problems)) request.refuse(code, path, message);
  if (all.length > MAX_PORTS) {
    const message = `with the sidecars', that makes more than ${MAX_PORTS} ports; list fewer`;
    request.refuse("too-large", ["spec", "ports"], message);
    return;
  }

  const firsts = new Map(all.toReversed().map((one) => [portKey(one), one]));
  const isFirst = (one: Listed): boolean => firsts.get(portKey(one)) === one;
  const distinct = all.filter(isFirst);
  const numbers = all.map((one): Entry => [portKey(one), one.path]);
  const names = distinct.map((one): Entry => [one.name ?? defaultName(one), one.path]);
  refuseRepeats(request, numbers);
  refuseRepeats(request, names);

  const listening = new Map<string, Listed>();
  for (const { listed } of lists) {
    for (const one of listed.filter(isFirst)) {
      const other = listening.get(targetOf(one));
      if (!other) continue;
      const message = `${fieldOf(other.path)} listens on ${targetOf(one)} too, in the same pod; change one`;
      request.refuse("duplicate", one.path, message);
    }
    for (const one of listed) listening.set(targetOf(one), one);
  }
  request.ports = asServicePorts(distinct);
};
