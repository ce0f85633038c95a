import type { KubeObject } from "../api/object.ts";
import { labelled } from "./names.ts";

/** A ValidatingAdmissionPolicy that fails closed, and the binding that makes it deny. */
export function policyObjects(name: string, policy: object): KubeObject[] {
  const object = (kind: string, spec: object): KubeObject =>
    labelled("admissionregistration.k8s.io/v1", kind, { name }, { spec });
  return [
    object("ValidatingAdmissionPolicy", { failurePolicy: "Fail", ...policy }),
    object("ValidatingAdmissionPolicyBinding", { policyName: name, validationActions: ["Deny"] }),
  ];
}
