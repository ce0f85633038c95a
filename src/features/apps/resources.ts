import * as resources from "../../api/resources.ts";
import { BUILT_IN, ownResource, resourceOf, type ApiResource } from "../../api/resources.ts";
import type { Owned } from "../../framework/feature.ts";

export const APP = ownResource("App");
export const APPS = resourceOf(APP);
export const APP_PROFILE = ownResource("AppProfile", { namespaced: false });
export const APP_PROFILES = resourceOf(APP_PROFILE);

/** What `kubectl scale` sets. */
export const REPLICAS_AT = ["spec", "scale", "min"];

const HTTP_ROUTE: ApiResource = { apiVersion: "gateway.networking.k8s.io/v1", kind: "HTTPRoute", namespaced: true };

/** Every kind that an App can make. */
export const RENDERED = [
  ...[resources.SERVICE_ACCOUNTS, resources.SECRETS, resources.CLAIMS, ...resources.WORKLOADS, resources.SERVICES],
  ...[resources.AUTOSCALERS, resources.DISRUPTION_BUDGETS, resources.INGRESSES, resources.HTTP_ROUTES],
  ...[resources.CRON_JOBS, resources.JOBS, APPS],
];

const POLICIES: Record<string, Omit<Owned, "resource">> = {
  // These two have no owner and are never pruned, so that the data, and the password to it, outlast the App.
  [resources.CLAIMS]: { prune: false },
  [resources.SECRETS]: { prune: false, update: "never" },
  [resources.HTTP_ROUTES]: { isOptional: true },
};

export const policyFor = (resource: string): Owned => ({ resource, ...POLICIES[resource] });

export const servedAs = (rendered: string): ApiResource =>
  BUILT_IN.get(rendered) ?? (rendered === APPS ? APP : HTTP_ROUTE);

export const PATCHABLE = RENDERED.filter((one) => one !== APPS && one !== resources.SECRETS).map(
  (one) => servedAs(one).kind,
);

export const KINDS = ["Deployment", "StatefulSet", "DaemonSet"] as const;

/** The resource of an App's workload. The spec need not have been parsed. */
export const workloadResourceOf = (spec: { workload?: { kind?: string } } | undefined): string =>
  resources.WORKLOADS.find((one) => servedAs(one).kind === spec?.workload?.kind) ?? resources.DEPLOYMENTS;
