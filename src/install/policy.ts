import type { KubeObject } from "../api/object.ts";
import { labelled } from "./names.ts";

/** A ValidatingAdmissionPolicy, and the binding that makes it deny or warn. One that denies fails closed. */
export function policyObjects(name: string, policy: object, action: "Deny" | "Warn" = "Deny"): KubeObject[] {
  const object = (kind: string, spec: object): KubeObject =>
    labelled("admissionregistration.k8s.io/v1", kind, { name }, { spec });
  return [
    object("ValidatingAdmissionPolicy", { failurePolicy: action === "Deny" ? "Fail" : "Ignore", ...policy }),
    object("ValidatingAdmissionPolicyBinding", { policyName: name, validationActions: [action] }),
  ];
}
