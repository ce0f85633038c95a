import { quote } from "../../api/text.ts";
import type { Site } from "./survey.ts";

/** A cluster's reason for refusing Pratique, with what to do if that is about the credentials of its registration. */
export function withRemedy(sites: Site[], site: string, why: string): string {
  const secret = sites.find(({ name }) => name === site)?.secret;
  if (!secret) return why;
  const where = `Secret ${quote(secret.name)} in ${secret.namespace ?? ""}`;
  if (/\bUnauthorized$/.test(why)) return `${why}; renew the credentials in ${where}`;
  // A quota and a policy say "forbidden" too.
  const lacksRight = /\bForbidden$|: User ".*" cannot \w+ resource /.test(why);
  return lacksRight ? `${why}; give the user of ${where} its rights there, or put other credentials in it` : why;
}
