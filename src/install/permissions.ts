import { COMPONENTS, NAME, type Component } from "../api/installed.ts";
import {
  ACCESS_REVIEWS,
  BUILT_IN,
  DEPLOYMENTS,
  EVENTS,
  isOwnResource,
  LEASES,
  takesAnnotationsThroughStatus,
} from "../api/resources.ts";
import type { Settings } from "../api/settings.ts";
import { isReviewed, permissionFor } from "../apply/permissions.ts";
import type { Feature, Permission, Watched } from "../framework/feature.ts";
import { isRead } from "../framework/plan.ts";
import type { Suite } from "../framework/suite.ts";
import { keyPermissions } from "./key.ts";

// What each of Pratique's accounts does, from what the features declare.

export const READ = ["get", "list", "watch"];

const reading = ({ resource, namespace }: Watched): Permission => ({ resource, namespace, verbs: READ });
const isHere = (watched: Watched): boolean => watched.in === undefined;
const GIVING_EVENTS: Permission = { resource: EVENTS, verbs: ["get", "create"] };

function reporting(resource: string): Permission {
  const status = { resource, subresource: "status", verbs: ["patch"] };
  return isOwnResource(resource) || takesAnnotationsThroughStatus(resource) ? status : { resource, verbs: ["patch"] };
}

/** Whatever is written for an object, its writer's rights are reviewed. So are the rights to see what a preview names. */
const declaredBy = ({ owns, preview, permissions = [] }: Feature): Permission[] => [
  ...((owns ?? preview) ? [{ resource: ACCESS_REVIEWS, verbs: ["create"] }] : []),
  ...permissions.filter(({ role }) => role === undefined),
];

/** It includes access reviews, so that a pod of the first release, which has this account, can answer until it is replaced. */
const ofController = (suite: Suite, { namespace }: Settings): Permission[] => [
  ...suite.watches.filter(isHere).map(reading),
  ...suite.subjects.map(reporting),
  ...suite.features.flatMap((feature) => [...(feature.owns ?? []).map(permissionFor), ...declaredBy(feature)]),
  GIVING_EVENTS,
  ...keyPermissions(namespace),
  { resource: LEASES, namespace, verbs: ["create"] },
  { resource: LEASES, namespace, verbs: ["get", "update"], names: [NAME] },
];

/** Admission reads live, and watches only the few kinds that have no namespace. */
function lookingUp(permission: Permission): Permission[] {
  if (permission.isControllerOnly) return [];
  const isShared = BUILT_IN.get(permission.resource)?.namespaced === false;
  const verbs = permission.verbs.filter((verb) => READ.includes(verb) && (verb !== "watch" || isShared));
  return verbs.length > 0 && permission.resource !== EVENTS ? [{ ...permission, verbs }] : [];
}

function reviewing(feature: Feature): Permission[] {
  const { owns = [], watches = [] } = feature;
  const planned = feature.plan ? feature.for.filter(({ onChangeOf }) => onChangeOf === undefined) : [];
  const tried = owns.filter(({ admission }) => admission !== "none");
  return [
    ...[...planned, ...owns.filter(isRead), ...watches.filter(isHere)].map(reading).flatMap(lookingUp),
    ...declaredBy(feature).flatMap((one) => (one.isDryRun || one.resource === ACCESS_REVIEWS ? one : lookingUp(one))),
    // `delete` too, which OwnerReferencesPermissionEnforcement asks of whoever adopts an object.
    ...tried.map((owned) => ({ ...permissionFor(owned), isDryRun: true })),
  ];
}

const ofWebhook = (suite: Suite, { namespace }: Settings): Permission[] => [
  ...suite.features.flatMap(reviewing),
  ...keyPermissions(namespace),
  // To tell whether the controller has the flags that it needs.
  { resource: DEPLOYMENTS, namespace, verbs: ["get"], names: [COMPONENTS.controller.deployment] },
  { resource: LEASES, namespace, verbs: ["get"], names: [NAME] },
];

/** All that one half of the installation does with these features switched on, apart from keeping a certificate. */
export const permissionsOf = (component: Component, suite: Suite, settings: Settings): Permission[] =>
  (component === "webhook" ? ofWebhook : ofController)(suite, settings);

/** What a hub needs in a cluster that it pushes to. */
export function pushPermissionsOf(suite: Suite): Permission[] {
  const remote = suite.watches.filter((watched) => watched.in === "registered");
  const isPushed = ({ resource, namespace }: { resource: string; namespace?: string }): boolean =>
    namespace === undefined && remote.some((one) => one.resource === resource && !one.namesOnly);
  const writes = suite.features.flatMap((feature) => {
    const { owns = [], watches = [] } = feature;
    // The hub is the writer of what it pushes, so it needs the rights that admission requires of one.
    if (isReviewed(feature) && feature.for.some((admitted) => admitted.crd && isPushed(admitted))) return owns;
    return watches.some((watched) => watched.in === "registered") ? owns.filter(isPushed) : [];
  });
  return [...remote.map(reading), ...writes.map(permissionFor), GIVING_EVENTS];
}
