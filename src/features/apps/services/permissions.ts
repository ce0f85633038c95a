import { resourceNamed } from "../../../api/resources.ts";
import { firstFew } from "../../../api/text.ts";
import { found, unknown, type Found, type AccessReview, type Unknown } from "../../../api/view.ts";
import { REQUEST_COST } from "../budget.ts";
import type { RenderContext } from "../request.ts";
import type { Rule } from "../schema/app.ts";

/** Each costs an access review, for the provider and for every consumer. */
export const MAX_RIGHTS = 50;

export const rightsIn = (rules: Rule[]): number =>
  rules.reduce(
    (sum, { apiGroups, resources, verbs, resourceNames }) =>
      sum + apiGroups.length * resources.length * verbs.length * (resourceNames?.length || 1),
    0,
  );

/** A rule for each single right. */
const singly = ({ apiGroups, resources, verbs, resourceNames = [] }: Rule): Rule[] =>
  apiGroups.flatMap((group) =>
    resources.flatMap((resource) =>
      verbs.flatMap((verb) => {
        const rule = { apiGroups: [group], resources: [resource], verbs: [verb] };
        return resourceNames.length > 0 ? resourceNames.map((name) => ({ ...rule, resourceNames: [name] })) : [rule];
      }),
    ),
  );

/** Takes a rule for a single right. */
function accessOf({ apiGroups, resources, verbs, resourceNames }: Rule): AccessReview["access"] {
  const [plural = "", subresource] = resources.join().split("/");
  return {
    verb: verbs.join(),
    resource: resourceNamed(plural, apiGroups.join()),
    subresource,
    name: resourceNames?.[0],
  };
}

/** The rights among these that a ServiceAccount lacks in its own namespace. */
export async function lackedBy(
  { view: { allows }, budget }: RenderContext,
  { account, namespace }: { account: string; namespace: string },
  rules: Rule[],
): Promise<Found<Rule[]> | Unknown> {
  if (!allows) return unknown("there is no cluster to ask");
  if (rightsIn(rules) > MAX_RIGHTS) return unknown(`there are more than ${MAX_RIGHTS} rights`);
  const user = {
    username: `system:serviceaccount:${namespace}:${account}`,
    groups: ["system:serviceaccounts", `system:serviceaccounts:${namespace}`, "system:authenticated"],
  };
  const rights = rules.flatMap(singly);
  budget.spend(REQUEST_COST * rights.length);
  const answers = await Promise.all(rights.map((rule) => allows({ user, access: { ...accessOf(rule), namespace } })));
  const isLacked = (_: Rule, i: number): boolean => answers[i]?.is === "found" && !answers[i].value;
  return answers.find((answer) => answer.is === "unknown") ?? found(rights.filter(isLacked));
}

/** `serviceaccount/db lacks get configmaps, list pods`. */
export function describeLack(account: string, rights: Rule[]): string {
  const words = rights.map(accessOf).map(({ verb, resource, subresource, name }) => {
    const target = subresource ? `${resource}/${subresource}` : resource;
    return name === undefined ? `${verb} ${target}` : `${verb} ${target} ${name}`;
  });
  return `serviceaccount/${account} lacks ${firstFew(words, 5)}`;
}
