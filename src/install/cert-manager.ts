import type { Labels, KubeObject } from "../api/object.ts";
import { hostIn, labelled, NAME } from "./names.ts";
import type { Mount } from "./workload.ts";

const [ROOT, AUTHORITY, SERVER] = [`${NAME}-self-signed`, `${NAME}-authority`, `${NAME}-server`];

export const CERT_MANAGER_MOUNT: Mount = {
  name: "tls",
  source: { secret: { secretName: SERVER } },
  files: { "--tls-cert": "tls.crt", "--tls-key": "tls.key" },
};

/** The annotation that has cert-manager keep a webhook configuration's `caBundle`. */
export const INJECTION = "cert-manager.io/inject-ca-from";

export const injectionFrom = (namespace: string): Labels => ({ [INJECTION]: `${namespace}/${AUTHORITY}` });

/** An authority, and the server's certificate under it. A self-signed certificate could not be renewed without a gap. */
export function certManagerObjects(namespace: string): KubeObject[] {
  const object = (kind: string, name: string, spec: object): KubeObject =>
    labelled("cert-manager.io/v1", kind, { name, namespace }, { spec });
  return [
    object("Issuer", ROOT, { selfSigned: {} }),
    object("Certificate", AUTHORITY, {
      isCA: true,
      commonName: AUTHORITY,
      secretName: AUTHORITY,
      duration: "87600h",
      // With the same key, a renewed authority vouches for the certificate that the pods still hold.
      privateKey: { algorithm: "ECDSA", size: 256, rotationPolicy: "Never" },
      issuerRef: { name: ROOT },
    }),
    object("Issuer", AUTHORITY, { ca: { secretName: AUTHORITY } }),
    object("Certificate", SERVER, {
      dnsNames: [hostIn(namespace)],
      secretName: SERVER,
      duration: "2160h",
      privateKey: { algorithm: "ECDSA", size: 256, rotationPolicy: "Always" },
      issuerRef: { name: AUTHORITY },
    }),
  ];
}
