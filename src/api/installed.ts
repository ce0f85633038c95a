/** The name of what is installed: the ServiceAccount, roles, Deployment, container, Service, Lease and webhook configurations. */
export const NAME = "pratique";

export const [WEBHOOK_PORT, PROBE_PORT] = [8443, 8080];

/** How long an API server may take to answer, unless `--api-timeout` says otherwise. */
export const API_TIMEOUT_MS = 10_000;
