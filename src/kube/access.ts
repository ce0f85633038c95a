import { ACCESS_REVIEWS, partsOf } from "../api/resources.ts";
import { isOf } from "../api/types.ts";
import type { Access, User } from "../framework/finding.ts";
import type { Call, Client } from "./client.ts";

/** Whether the cluster lets this user do this. Throws if it cannot tell. */
export async function isAllowed(client: Client, user: User, access: Access, call?: Call): Promise<boolean> {
  const { verb, resource, subresource, namespace, name } = access;
  const { username, uid, groups, extra } = user;
  const resourceAttributes = { ...partsOf(resource), subresource, verb, namespace, name };
  const spec = { user: username, uid, groups, extra, resourceAttributes };
  const object = { apiVersion: "authorization.k8s.io/v1", kind: "SubjectAccessReview", metadata: {}, spec };
  const ref = { resource: ACCESS_REVIEWS, name: "" };
  const review = await client.write({ do: "create", ref, object }, call);
  return isOf(ACCESS_REVIEWS, ref, review) && review.status?.allowed === true;
}
