import { textOf, valueOf } from "../../api/annotation.ts";
import type { Ref } from "../../api/object.ts";
import { podTemplateOf } from "../../api/pod-template.ts";
import { hasOldPods } from "../../api/rollout.ts";
import { isHeadless, isPlaceholder, openingsOf, portKey, servicePorts } from "../../api/service-ports.ts";
import type { Opening, ServicePort } from "../../api/service-ports.ts";
import type { Service, Workload } from "../../api/types.ts";
import { found, type Found, type Unknown, type View } from "../../api/view.ts";
import { duringRollout, type Transition } from "../../framework/service-transition.ts";
import { OPEN_PORTS, PORTS_FROM } from "./annotations.ts";
import { authorsPorts, authorsSelector, recordedPorts, recordedSelector, type ServiceWrite } from "./authorship.ts";
import { chosenBy } from "./only-ports.ts";
import { opensAuto, serviceSelectorOf } from "./workload-ports.ts";

/**
 * The stored Service, if it follows this workload and the workload's status shows old pods. Anyone who can make a pod
 * can make one that looks old, so pods have a say only for as long as that status does.
 */
export function storedInRollout({ object, old }: ServiceWrite, from: Ref, workload: Workload): Service | undefined {
  const isFollowing = textOf(PORTS_FROM, old) === textOf(PORTS_FROM, object);
  return isFollowing && hasOldPods(from.resource, workload) ? old : undefined;
}

/** Whether the Service would have this port if the pod template still had it. A port that a list closes, closes at once. */
function isAutoPort(service: Service, workload: Workload, port: ServicePort, declared: Opening): boolean {
  if (!opensAuto(workload) || portKey(port) !== portKey(declared)) return false;
  const exceptions = (valueOf(OPEN_PORTS, workload) ?? []).filter((item) => item.is !== "ports");
  const opened = openingsOf([{ is: "auto" }, ...exceptions], [declared]).value ?? [];
  return chosenBy(service, servicePorts(opened).value ?? []).length > 0;
}

/** What Pratique fills in for now, on the way to these ports and to the workload's selector. */
export async function routingFor(
  write: ServiceWrite & { view: View },
  from: Ref,
  workload: Workload,
  ports: ServicePort[],
): Promise<Found<Transition> | Unknown> {
  const selector = serviceSelectorOf(workload);
  const stored = storedInRollout(write, from, workload);
  if (!stored) return found({ ports, selector });
  const [own, authored] = [authorsSelector(write), new Set(authorsPorts(write).map(portKey))];
  const isOurs = (port: ServicePort): boolean => !authored.has(portKey(port)) && !isPlaceholder(port);
  const read = await duringRollout(write.view, {
    workload,
    template: podTemplateOf(from.resource, workload),
    live: {
      ports: recordedPorts({ object: stored }).filter(isOurs),
      selector: own ?? recordedSelector({ object: stored }) ?? selector,
    },
    wanted: { ports: ports.filter(isOurs), selector: own ?? selector },
    isHeadless: isHeadless(stored),
    mayStay: (port, declared) => isAutoPort(write.object, workload, port, declared),
  });
  return own && read.is === "found" ? found({ ports: read.value.ports, selector }) : read;
}
