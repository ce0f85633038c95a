import {
  BUILT_IN,
  DEPLOYMENTS,
  resourceOf,
  ownResource,
  SERVICE_ACCOUNTS,
  SERVICES,
  type ApiResource,
} from "../../api/resources.ts";

export const APP = ownResource("App");
export const APPS = resourceOf(APP);
export const CLAIMS = "persistentvolumeclaims";
export const AUTOSCALERS = "horizontalpodautoscalers.autoscaling";
export const INGRESSES = "ingresses.networking.k8s.io";
export const CRON_JOBS = "cronjobs.batch";

/** Every kind that an App can make. */
export const RENDERED = [SERVICE_ACCOUNTS, CLAIMS, DEPLOYMENTS, SERVICES, AUTOSCALERS, INGRESSES, CRON_JOBS, APPS];

export const servedAs = (rendered: string): ApiResource => BUILT_IN.get(rendered) ?? APP;
