import { GROUP, OWNED_BY, PREFIX } from "../../api/annotation.ts";
import {
  controllerOf,
  FIELD_MANAGER,
  type PartialObjectMetadata,
  type Labels,
  type OwnerReference,
} from "../../api/object.ts";

/** Tells an App's objects from others that carry `owned-by`, such as the Service of `expose`. */
const MANAGED_BY = "app.kubernetes.io/managed-by";

/** Selects the pods of an App's Deployment. Those of its cron jobs must get no traffic, and have `owned-by` instead. */
export const APP_LABEL = `${PREFIX}app`;

export const labelsOf = (app: string): Labels => ({ [OWNED_BY]: app, [MANAGED_BY]: FIELD_MANAGER });

/** The App that an object's labels name. Anyone can copy labels, so they never permit a deletion. */
export const labelledFor = ({ metadata: { labels } }: PartialObjectMetadata): string | undefined =>
  labels?.[MANAGED_BY] === FIELD_MANAGER ? labels[OWNED_BY] : undefined;

export const isApp = ({ apiVersion, kind }: OwnerReference): boolean =>
  kind === "App" && apiVersion.startsWith(`${GROUP}/`);

export const isControlledBy = (app: PartialObjectMetadata, object: PartialObjectMetadata): boolean =>
  app.metadata.uid !== undefined && controllerOf(object)?.uid === app.metadata.uid;

/** Whether an App of this name made the object. A restore from backup changes UIDs, and may drop owners. */
export function wasMadeFor(app: string, object: PartialObjectMetadata): boolean {
  const controller = controllerOf(object);
  return controller ? isApp(controller) && controller.name === app : labelledFor(object) === app;
}
