import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { scratchFolder } from "../scratch.js";

const PRATIQUE = "system:serviceaccount:pratique-system:pratique";

/** The API server's flags for an audit log of Pratique's writes, and a function that reads those which were carried out. */
export function auditOfPratique() {
  const resources = [
    { group: "", resources: ["events"] },
    { group: "coordination.k8s.io" },
    { group: "authorization.k8s.io" },
  ];
  const policy = {
    apiVersion: "audit.k8s.io/v1",
    kind: "Policy",
    omitStages: ["RequestReceived"],
    omitManagedFields: true,
    rules: [
      { level: "None", resources },
      {
        level: "RequestResponse",
        users: [PRATIQUE],
        verbs: ["create", "update", "patch", "delete", "deletecollection"],
      },
    ],
  };
  const folder = scratchFolder({ "policy.json": JSON.stringify(policy), log: "" });
  async function writes() {
    const lines = (await readFile(join(folder, "log"), "utf8")).split("\n").slice(0, -1);
    return lines
      .map((line) => JSON.parse(line))
      .filter(({ requestURI, responseStatus }) => responseStatus.code < 300 && !requestURI.includes("dryRun="))
      .map(({ verb, objectRef, responseStatus, requestObject, responseObject }) => ({
        // An apply that creates is logged as a patch.
        verb: responseStatus.code === 201 ? "create" : verb === "update" ? "patch" : verb,
        kind: [objectRef.resource, objectRef.apiGroup].filter(Boolean).join("."),
        namespace: objectRef.namespace,
        name: objectRef.name ?? responseObject.metadata.name,
        subresource: objectRef.subresource,
        sent: requestObject,
        stored: verb === "delete" ? undefined : responseObject,
      }));
  }
  return {
    flags: [`--audit-policy-file=${join(folder, "policy.json")}`, `--audit-log-path=${join(folder, "log")}`],
    writes,
  };
}

const BOOKKEEPING = ["status", "metadata", "annotations", "finalizers", "managedFields", "resourceVersion", "uid"];

/** Whether a write sets nothing but status, Pratique's own annotations and finalizer, or field ownership. */
export function isBookkeeping({ verb, sent }) {
  if (verb !== "patch") return false;
  const { metadata = {} } = sent;
  const fields = [...Object.keys(sent), ...Object.keys(metadata)];
  const keys = [...Object.keys(metadata.annotations ?? {}), ...(metadata.finalizers ?? [])];
  return fields.every((field) => BOOKKEEPING.includes(field)) && keys.every((key) => key.startsWith("pratique.dev/"));
}

const CLUSTERS_CHOICE = ["clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"];

/** Whether two objects have the same spec, apart from what the cluster allocates and from these fields. */
export function sameSpec(a, b, ...ignored) {
  const left = [...CLUSTERS_CHOICE, ...ignored];
  const bare = ({ spec = {} }) =>
    JSON.parse(JSON.stringify(spec, (key, value) => (left.includes(key) ? undefined : value)));
  return a !== undefined && b !== undefined && isDeepStrictEqual(bare(a), bare(b));
}
