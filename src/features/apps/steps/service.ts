import { sameJson } from "../../../api/json.ts";
import { SERVICES } from "../../../api/resources.ts";
import { exposure, portKey } from "../../../api/service-ports.ts";
import { quote } from "../../../api/text.ts";
import { isDnsLabel, isServiceName } from "../../../api/values.ts";
import type { Path } from "../../../framework/finding.ts";
import { longFields, refuseBoth } from "../long-fields.ts";
import type { OwnService } from "../own-services.ts";
import { derived, unlessEmpty, type Request, type Step } from "../request.ts";
import { refuseRepeats, type Entry } from "../rules.ts";

const isMain = ({ path }: OwnService): boolean => path[1] === "service";

const namedAt = ({ spec }: Request, one: OwnService): Path =>
  isMain(one) && spec.service?.name === undefined ? ["metadata", "name"] : [...one.path, "name"];

function add(request: Request, one: OwnService): void {
  const { name, path, fields, ports } = one;
  const at = namedAt(request, one);
  // The App's own name has been checked as a label.
  if (!isServiceName(name) && (isDnsLabel(name) || at[0] === "spec")) {
    const rule = isDnsLabel(name) ? "start it with a letter" : 'use up to 63 small letters, digits and "-"';
    request.refuse("invalid-name", at, `${quote(name)} is no name for the App's Service; ${rule}`);
  }
  refuseRepeats(
    request,
    ports.map(({ port, path: from }): Entry => [portKey(port), from]),
  );
  if (sameJson(fields.selector ?? request.selector, {}) && fields.type !== "ExternalName")
    request.refuse(
      "required",
      [...path, "selector"],
      "is empty, so the Service would have no endpoints; give the pods a label",
    );
  const { labels, annotations, ...long } = longFields(request, fields, path);
  const exposed = isMain(one)
    ? ["type", "clusterIP", "clusterIPs"].filter((field) => !request.spec.service?.[field])
    : [];
  const origins = [
    ...exposed.map((field) => derived(["spec", field], ["spec", "expose"])),
    ...ports.map(({ path: from, how }, i) => ({ at: ["spec", "ports", i], from, how })),
    ...long.origins,
  ];
  const spec = { selector: request.selector, ...long.spec, ports: unlessEmpty(ports.map(({ port }) => port)) };
  const blamed = isMain(one) && !request.spec.service ? ["spec", "ports"] : path;
  request.add(SERVICES, { name, labels, annotations, spec }, { path: blamed, origins });
}

export const service: Step = (request) => {
  const { spec, ownServices } = request;
  const { value: type, problems = [] } = exposure(spec.expose ?? "ClusterIP");
  for (const problem of problems) request.refuse("invalid-value", ["spec", "expose"], problem);
  if (spec.image === undefined) return;
  if (type === "Headless") refuseBoth(request, spec, ["spec"], [["expose", "service.clusterIP"]]);
  if (!ownServices.some(isMain) && !spec.ports?.length && spec.expose !== undefined)
    request.refuse("required", ["spec", "expose"], "needs spec.ports");
  refuseRepeats(
    request,
    ownServices.map((one): Entry => [one.name, namedAt(request, one)]),
  );
  for (const one of ownServices) add(request, one);
};
