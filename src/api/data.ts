import { CONFIG_MAPS, SECRETS } from "./resources.ts";

/** The resources that have data keys. */
export const DATA_RESOURCES = [CONFIG_MAPS, SECRETS];

/** Whether the API server takes this as a key of a ConfigMap or a Secret. */
export const isDataKey = (text: string): boolean => /^[\w.-]{1,253}$/.test(text) && !/^\.(\.|$)/.test(text);
