/** The name of what is installed: the ServiceAccount, roles, Deployment, container, Service, Lease and webhook configurations. */
export const NAME = "pratique";

export const [WEBHOOK_PORT, PROBE_PORT] = [8443, 8080];

/** How long an API server may take to answer, unless `--api-timeout` says otherwise. */
export const API_TIMEOUT_MS = 10_000;

/** How long the API server waits for preflight, before it lets the write through. */
export const PREFLIGHT_TIMEOUT_S = 3;

/** The size of V8's young generation in the image. Left to itself, Node takes from 1 to 64 MiB, by the machine's memory. */
export const SEMI_SPACE = "--max-semi-space-size=4";

/** How long a dry run waits to be told what it would lead to. */
export const PREVIEW_TIMEOUT_S = 5;
