import { NAME } from "../api/installed.ts";

export { NAME };

export const LABELS = { "app.kubernetes.io/name": NAME };

/** The account that a hub uses in a cluster that it pushes to. */
export const HUB_ACCOUNT = `${NAME}-hub`;

export const usernameIn = (namespace: string): string => `system:serviceaccount:${namespace}:${NAME}`;

/** The name that the API server expects in the server's certificate. */
export const hostIn = (namespace: string): string => `${NAME}.${namespace}.svc`;
