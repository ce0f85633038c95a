import { DATA_RESOURCES } from "../../api/data.ts";
import { isLocal, isTerminating } from "../../api/object.ts";
import { WORKLOADS } from "../../api/resources.ts";
import { USED_CONTENT } from "../../api/used-content.ts";
import type { Feature } from "../../framework/feature.ts";
import { RESTART_DELAY } from "../../framework/restart.ts";
import { effectsOf, followersOf, notesOn } from "../../framework/would-restart.ts";
import { checkWorkload } from "./check.ts";
import { followedBy, MAX_FOLLOWED } from "./followed.ts";
import { RESTART_ON_CHANGE } from "./list.ts";
import { mutateWorkload } from "./mutate.ts";
import { atRest, METRICS, planRestart } from "./plan.ts";

/** Replaces a workload's pods when content that they use changes. */
export const restarts = (): Feature => ({
  name: "restarts",
  for: WORKLOADS.map((resource) => ({ resource, annotations: [RESTART_ON_CHANGE, RESTART_DELAY, USED_CONTENT] })),
  watches: DATA_RESOURCES.map((resource) => ({ resource })),
  permissions: WORKLOADS.map((resource) => ({ resource, verbs: ["patch"] })),
  metrics: Object.values(METRICS),
  mutate: mutateWorkload,
  check: checkWorkload,
  initialHealth: ({ object }) => [followedBy(object)].flatMap((followed) => (followed ? atRest(object, followed) : [])),
  plan({ object, ...input }) {
    const followed = object && isLocal(input.ref) && !isTerminating(object) ? followedBy(object) : undefined;
    return object && followed && followed.length <= MAX_FOLLOWED
      ? planRestart({ ...input, object }, followed)
      : undefined;
  },
  preview: {
    resources: DATA_RESOURCES,
    async notes(input) {
      const { ref, object, old, view } = input;
      const followers = await followersOf(view, ref, [ref.namespace ?? ""]);
      return notesOn(
        input,
        await effectsOf(input, followers, () => Promise.resolve({ ref, before: old, after: object })),
      );
    },
  },
});
