import { valueAt } from "../../api/json.ts";
import { builtInKindOf } from "../../api/kinds.ts";
import { nameOrStandIn, type KubeObject } from "../../api/object.ts";
import { quote } from "../../api/text.ts";
import { isDnsLabel, isDnsName, isServiceName } from "../../api/values.ts";
import { warning, type Finding } from "../../framework/finding.ts";

interface Rule {
  allows(name: string): boolean;
  advice: string;
}

const ENDS = "that start and end with a letter or digit";

const subdomain = (limit: number): Rule => ({
  allows: (name) => name.length <= limit && isDnsName(name),
  advice: `write up to ${limit} small letters, digits, "-" and ".", in parts ${ENDS}`,
});
const LABEL: Rule = { allows: isDnsLabel, advice: `write up to 63 small letters, digits and "-" ${ENDS}` };
const DNS_1035_LABEL: Rule = {
  allows: isServiceName,
  advice: 'write up to 63 small letters, digits and "-" that start with a letter and do not end with "-"',
};
const PATH_SEGMENT: Rule = {
  allows: (name) => !/[/%]|^\.\.?$/.test(name),
  advice: 'leave out "/" and "%", and write more than "." or ".."',
};

function ruleFor({ apiVersion, kind, spec }: KubeObject): Rule {
  switch (kind) {
    case "Service":
      return DNS_1035_LABEL;
    case "Namespace":
    case "StatefulSet":
      return LABEL;
    // Its Jobs' names are 11 characters longer.
    case "CronJob":
      return subdomain(52);
    // Its name becomes the value of a label on its pods.
    case "Job":
      return subdomain(valueAt(spec, "manualSelector") === true ? 253 : 63);
    case "Event":
      return apiVersion === "v1" ? PATH_SEGMENT : subdomain(253);
    case "Role":
    case "RoleBinding":
    case "ClusterRole":
    case "ClusterRoleBinding":
    case "PodDisruptionBudget":
    case "CertificateSigningRequest":
    case "ClusterTrustBundle":
    case "APIService":
    case "IPAddress":
      return PATH_SEGMENT;
    default:
      return subdomain(253);
  }
}

/** A name or a namespace that the API server would refuse. Only built-in kinds' rules are known. */
export function invalidNames(object: KubeObject): Finding[] {
  const builtIn = builtInKindOf(object);
  if (!builtIn) return [];
  const { name, generateName = "", namespace } = object.metadata;
  const invalid = (field: string, given: string, kind: string, { advice }: Rule): Finding =>
    warning("invalid-name", ["metadata", field], `${quote(given)} is not a valid ${kind} name; ${advice}`);
  const rule = ruleFor(object);
  const findings: Finding[] = [];
  if (!rule.allows(nameOrStandIn(object)))
    findings.push(invalid(name ? "name" : "generateName", name || generateName, object.kind, rule));
  if (builtIn.namespaced && namespace && !LABEL.allows(namespace))
    findings.push(invalid("namespace", namespace, "Namespace", LABEL));
  return findings;
}
