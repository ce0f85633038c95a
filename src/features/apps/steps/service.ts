import { SERVICES } from "../../../api/resources.ts";
import { exposure, portKey } from "../../../api/service-ports.ts";
import { quote } from "../../../api/text.ts";
import { isDnsLabel, isServiceName } from "../../../api/values.ts";
import { derived, type Step } from "../request.ts";
import { portListsOf } from "../port-lists.ts";

export const service: Step = (request) => {
  const { spec, name, ports, selector } = request;
  const { value: type, problems = [] } = exposure(spec.expose ?? "ClusterIP");
  for (const problem of problems) request.refuse("invalid-value", ["spec", "expose"], problem);
  if (spec.image === undefined) return;
  if (ports.length === 0) {
    if (spec.expose !== undefined && !spec.ports?.length)
      request.refuse("required", ["spec", "expose"], "needs spec.ports");
    return;
  }
  if (isDnsLabel(name) && !isServiceName(name)) {
    const message = `${quote(name)} is no name for the App's Service; start it with a letter`;
    request.refuse("invalid-name", ["metadata", "name"], message);
  }

  const listed = portListsOf(request.setting.budget, spec).flatMap((list) => list.listed);
  const paths = new Map(listed.map((one) => [portKey(one), one.path]));
  const origins = [
    ...["type", "clusterIP", "clusterIPs"].map((field) => derived(["spec", field], ["spec", "expose"])),
    ...ports.map((port, i) => derived(["spec", "ports", i], paths.get(portKey(port)) ?? ["spec", "ports"])),
  ];
  const kind = type === "Headless" ? { type: "ClusterIP", clusterIP: "None" } : { type };
  request.add(SERVICES, { spec: { ...kind, selector, ports } }, { path: ["spec", "ports"], origins });
};
