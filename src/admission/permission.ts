import { quote, shellWord } from "../api/text.ts";
import type { Access, FieldMessage, Problem, User } from "../framework/finding.ts";

function subjectFlag({ username = "" }: User): string {
  const account = /^system:serviceaccount:(.+)$/.exec(username)?.[1];
  return account === undefined ? shellWord(`--user=${username}`) : shellWord(`--serviceaccount=${account}`);
}

/** The commands with which an administrator gives a user this access. */
function commandsFor(user: User, { verb, resource, namespace, name, role }: Access): string {
  const [scope, where] = namespace === undefined ? ["cluster", ""] : ["", ` -n ${namespace}`];
  // Named for all that it is about, so that the next refusal's commands do not find the name taken.
  const words = [role ?? `${verb}-${resource}`, name, user.username?.replace("system:serviceaccount:", "")];
  const own = words
    .filter(Boolean)
    .join("-")
    .replace(/[^\w.@-]/g, "-");
  const bind = `kubectl create ${scope}rolebinding ${own}${where} --${role ? "cluster" : scope}role=${role ?? own} ${subjectFlag(user)}`;
  const only = name ? ` ${shellWord(`--resource-name=${name}`)}` : "";
  const create = `kubectl create ${scope}role ${own}${where} --verb=${verb} --resource=${resource}${only}`;
  return role ? bind : `${create} && ${bind}`;
}

/** Says which access a user lacks, what it is for, and how to grant it. */
export function lacking(user: User, { path, message, access }: FieldMessage & { access: Access }): Problem {
  const { verb, resource, namespace, name } = access;
  const what = `${quote(verb)} on ${resource}${name ? ` ${quote(name)}` : ""}`;
  const where = namespace === undefined ? "cluster-wide" : `in namespace ${quote(namespace)}`;
  const lack = `${message} takes ${what} ${where}, which ${quote(user.username ?? "")} lacks`;
  const remedy = `an administrator can allow it with: ${commandsFor(user, access)}`;
  return { code: "forbidden", path, message: `${lack}; ${remedy}` };
}
