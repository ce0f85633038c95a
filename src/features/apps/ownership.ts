import { GROUP, OWNED_BY, PREFIX, record, textOf } from "../../api/annotation.ts";
import {
  controllerOf,
  FIELD_MANAGER,
  type PartialObjectMetadata,
  type Labels,
  type OwnerReference,
} from "../../api/object.ts";

/** Tells an App's objects from others that carry `owned-by`, such as the Service of `expose`. */
export const MANAGED_BY = "app.kubernetes.io/managed-by";

/** Selects the pods of an App's workload. Those of its jobs must get no traffic, and have `owned-by` instead. */
export const APP_LABEL = `${PREFIX}app`;

export const NAME_LABEL = "app.kubernetes.io/name";

/** On the pods of an App's `beforeRollout` Jobs. */
export const BEFORE_ROLLOUT = `apps.${PREFIX}before-rollout`;

/** On a workload, the pod template that those Jobs have succeeded for. `rollout undo` would take an annotation back. */
export const TEMPLATE_HASH = `apps.${PREFIX}template-hash`;

/**
 * On an App, the Secrets that it has had, as `NAMESPACE/NAME`. Unlike status, this is in every backup. A copy of the App
 * under another name or in another namespace gets Secrets of its own.
 */
export const GENERATED_SECRETS = record("generated-secrets");

export const wasGenerated = (app: PartialObjectMetadata, secret: string): boolean =>
  textOf(GENERATED_SECRETS, app)
    ?.split(" ")
    .includes(`${app.metadata.namespace ?? ""}/${secret}`) ?? false;

export const isOwnKey = (key: string): boolean => `.${key}`.includes(`.${PREFIX}`);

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
