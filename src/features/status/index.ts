import { has, instruction, pathOf, valueOf } from "../../api/annotation.ts";
import { WORKLOADS } from "../../api/resources.ts";
import { dotted, READINESS_WATCHES, readinessOf, serviceName } from "../../api/readiness.ts";
import { stateFrom, type Health } from "../../api/health.ts";
import { listOf, refuse } from "../../api/values.ts";
import type { Branch, Feature, Input } from "../../framework/feature.ts";
import { warning } from "../../framework/finding.ts";
import type { Settings } from "../../api/settings.ts";

/** Each costs a few look-ups while the writer waits. */
const MAX_NEEDS = 50;

const NEEDS = instruction("needs", (text) => {
  const parsed = listOf(serviceName)(text);
  return (parsed.value?.length ?? 0) > MAX_NEEDS ? refuse(`names more than ${MAX_NEEDS} Services; list fewer`) : parsed;
});

/** Reports on a workload how the Services that it needs stand. */
export function status({ clusterDomain }: Settings): Feature {
  async function branches({ ref, object, view }: Pick<Input, "ref" | "object" | "view">): Promise<Branch[]> {
    return Promise.all(
      (valueOf(NEEDS, object) ?? []).map(async (need): Promise<Branch> => {
        const service = { name: need.name, namespace: need.namespace ?? ref.namespace ?? "" };
        const name = `needs ${need.namespace === undefined ? need.name : dotted(service)}`;
        const read = await readinessOf(view, service, clusterDomain);
        if (read.is === "unknown") return { name, state: "pending", message: `could not be checked, as ${read.why}` };
        return { name, state: stateFrom(read.value), message: read.value.message };
      }),
    );
  }

  const healthOf = async (input: Pick<Input, "ref" | "object" | "view">): Promise<Health[]> =>
    (await branches(input)).map(({ name, state, message }) => ({
      state,
      message: `${name}: ${state === "ready" ? state : message}`,
    }));

  return {
    name: "status",
    for: WORKLOADS.map((resource) => ({ resource, annotations: [NEEDS] })),
    watches: READINESS_WATCHES,
    initialHealth: healthOf,
    branches,
    async check(input) {
      const unmet = (await branches(input)).filter(({ state }) => state !== "ready");
      return unmet.map(({ name, message }) =>
        warning("not-ready", pathOf(NEEDS), `this workload ${name}, which is not ready: ${message}`),
      );
    },
    async plan({ ref, object, view }) {
      if (!object || !has(NEEDS, object)) return undefined;
      return { conditions: await healthOf({ ref, object, view }) };
    },
  };
}
