import { sameJson } from "../../../api/json.ts";
import { SECRETS } from "../../../api/resources.ts";
import type { Input } from "../../../framework/feature.ts";
import { error, requirement, type Finding } from "../../../framework/finding.ts";
import { Budget } from "../budget.ts";
import { APPS, RENDERED } from "../resources.ts";
import { readProfile } from "./profile.ts";

/** A profile reaches Apps that are yet to be written, in any namespace, so its writer must hold all that it could do. */
export async function checkProfile({ object, old }: Input): Promise<Finding[]> {
  const { problems } = await readProfile(new Budget(), object);
  const reached = sameJson(old?.spec, object.spec) ? [] : RENDERED.filter((one) => one !== SECRETS && one !== APPS);
  return [
    ...problems.map(({ code, path, message }) => error(code, ["spec", ...path], message)),
    ...reached.flatMap((resource) =>
      ["create", "patch", "delete"].map((verb) =>
        requirement(["spec"], { verb, resource }, "changing what Apps become"),
      ),
    ),
  ];
}
