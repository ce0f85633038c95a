import { has, pathOf, valueOf } from "../../api/annotation.ts";
import { didYouMean } from "../../api/nearest.ts";
import { strategyOf } from "../../api/rollout.ts";
import { quote } from "../../api/text.ts";
import { contentUsedBy } from "../../api/used-content.ts";
import type { Input } from "../../framework/feature.ts";
import { error, warning, type Finding } from "../../framework/finding.ts";
import { RESTART_DELAY } from "../../framework/restart.ts";
import { followedBy, MAX_FOLLOWED, otherWriterOf, podOf, type Followed } from "./followed.ts";
import { RESTART_ON_CHANGE } from "./list.ts";

const PATH = pathOf(RESTART_ON_CHANGE);

/** How many items of the list are looked at for typos. */
const MAX_CHECKED = 10;

/** The annotations by which Reloader and Wave restart a workload. */
const PEERS =
  /^((secret\.|configmap\.)?reloader\.stakater\.com\/(auto|search|reload)|wave\.pusher\.com\/update-on-config-change)$/;

async function missingExtras({ ref, view }: Input, followed: Followed[], used: string[]): Promise<Finding[]> {
  const extras = followed.filter(({ isExtra }) => isExtra).slice(0, MAX_CHECKED);
  const reads = await Promise.all(
    extras.map(({ resource, name }) => view.get({ resource, namespace: ref.namespace, name })),
  );
  return extras
    .filter((_, i) => reads[i]?.is === "missing")
    .map(({ title }) =>
      warning("missing-object", PATH, `no ${title} yet, and the pods use none${didYouMean(title, used)}`),
    );
}

export function checkWorkload(input: Input): Finding[] | Promise<Finding[]> {
  const { object, old } = input;
  const [list, followed] = [valueOf(RESTART_ON_CHANGE, object), followedBy(object)];
  if (!has(RESTART_ON_CHANGE, object) && has(RESTART_DELAY, object))
    return [warning("no-effect", pathOf(RESTART_DELAY), `does nothing without ${RESTART_ON_CHANGE.key}; add that`)];
  if (!list) return [];
  if (!followed) return [warning("no-effect", PATH, `${otherWriterOf(object) ?? ""}; remove this`)];
  if (followed.length > MAX_FOLLOWED)
    return [error("too-large", PATH, `takes in more than ${MAX_FOLLOWED} objects; name those that matter`)];
  // The rest is for whoever writes.
  if (object === old) return [];
  const used = [...contentUsedBy(podOf(object)).keys()].slice(0, 1000);

  const idle = [...list.exceptions.names].slice(0, MAX_CHECKED).filter((title) => !used.includes(title));
  const peers = Object.entries(object.metadata.annotations ?? {}).filter(
    ([key, value]) => PEERS.test(key) && value !== "false",
  );
  const findings = [
    ...idle.map((title) => warning("no-effect", PATH, `the pods use no ${title} to except${didYouMean(title, used)}`)),
    ...peers.map(([key]) =>
      warning("duplicate", PATH, `${quote(key)} has another controller restart it too; remove that`),
    ),
  ];
  if (followed.length === 0 && used.length === 0)
    findings.push(warning("no-effect", PATH, `the pods use no ConfigMap or Secret; name one, as in "secret/extra"`));
  if (strategyOf(object) === "OnDelete" && !has(RESTART_ON_CHANGE, old))
    findings.push(
      warning("no-effect", PATH, "the strategy is OnDelete, so a pod gets new content only once you delete it"),
    );
  return missingExtras(input, followed, used).then((missing) => [...findings, ...missing]);
}
