import { isRecord, valueAt } from "../api/json.ts";
import { nameOf, type KubeObject } from "../api/object.ts";

/** The Secret that another controller writes for an object. */
export interface MadeSecret {
  /** The object's own, so absent if that is. */
  namespace?: string;
  name: string;
  /** It has no key but these. Absent where that cannot be told from the object. */
  keys?: string[];
}

export interface SecretTemplate extends MadeSecret {
  /** The path of the map that has the Secret's `annotations` and `labels`. */
  metadataAt: string[];
  /** Whether their values are Go templates. */
  isRendered?: boolean;
  /** Whether it only adds to a Secret that someone else makes. */
  isMerged?: boolean;
}

type Reader = (object: KubeObject) => SecretTemplate | undefined;

const keysOf = (map: unknown): string[] => (isRecord(map) ? Object.keys(map) : []);
const itemsOf = (list: unknown): unknown[] => (Array.isArray(list) ? list : []);

const certificate: Reader = ({ spec }) => {
  const name = valueAt(spec, "secretName");
  if (typeof name !== "string") return undefined;
  const hasMore = valueAt(spec, "keystores") ?? valueAt(spec, "additionalOutputFormats");
  // Only some issuers give a ca.crt.
  const keys = hasMore ? undefined : ["tls.crt", "tls.key", "ca.crt"];
  return { name, keys, metadataAt: ["spec", "secretTemplate"] };
};

/** The controller overwrites any name in the template with the SealedSecret's own. */
const sealedSecret: Reader = (object) => {
  const sealed = keysOf(valueAt(object.spec, "encryptedData"));
  const metadataAt = ["spec", "template", "metadata"];
  const keepsOthers = [["metadata"], metadataAt].some(
    (path) => valueAt(object, ...path, "annotations", "sealedsecrets.bitnami.com/patch") === "true",
  );
  const keys = [...new Set([...sealed, ...keysOf(valueAt(object.spec, "template", "data"))])];
  return { name: nameOf(object), keys: sealed.length === 0 || keepsOthers ? undefined : keys, metadataAt };
};

function externalKeys(spec: unknown): string[] | undefined {
  const template = valueAt(spec, "target", "template");
  const templated = keysOf(valueAt(template, "data"));
  if (itemsOf(valueAt(template, "templateFrom")).length > 0 || templated.some((key) => key.includes("{{")))
    return undefined;
  if (templated.length > 0 && valueAt(template, "mergePolicy") !== "Merge") return templated;
  if (itemsOf(valueAt(spec, "dataFrom")).length > 0) return undefined;
  const fetched = itemsOf(valueAt(spec, "data")).map((item) => valueAt(item, "secretKey"));
  return [...new Set([...fetched.filter((key) => typeof key === "string"), ...templated])];
}

const externalSecret: Reader = (object) => {
  const [name, policy, manifest, template] = ["name", "creationPolicy", "manifest", "template"].map((field) =>
    valueAt(object.spec, "target", field),
  );
  // With a manifest, the target is of another kind.
  if (policy === "None" || manifest) return undefined;
  return {
    name: typeof name === "string" && name !== "" ? name : nameOf(object),
    keys: externalKeys(object.spec),
    // With no template, the Secret gets the ExternalSecret's own labels and annotations as they are.
    metadataAt: template ? ["spec", "target", "template", "metadata"] : ["metadata"],
    isRendered: Boolean(template),
    isMerged: policy === "Merge",
  };
};

export const SECRET_MAKERS = [
  { group: "cert-manager.io", kind: "Certificate", read: certificate },
  { group: "bitnami.com", kind: "SealedSecret", read: sealedSecret },
  { group: "external-secrets.io", kind: "ExternalSecret", read: externalSecret },
];

/** How a Certificate, a SealedSecret or an ExternalSecret describes its Secret. The object need not be valid. */
export function secretTemplateOf(object: KubeObject): SecretTemplate | undefined {
  const [group = ""] = object.apiVersion.split("/");
  const template = SECRET_MAKERS.find((one) => one.group === group && one.kind === object.kind)?.read(object);
  return template && { ...template, namespace: object.metadata.namespace };
}

/** The Secret that will exist because this object does. */
export function secretMadeBy(object: KubeObject): MadeSecret | undefined {
  const template = secretTemplateOf(object);
  if (!template?.name || template.isMerged) return undefined;
  return { namespace: template.namespace, name: template.name, keys: template.keys };
}
