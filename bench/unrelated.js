import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { secret } from "../test/support/objects.js";
import applied from "./busy/applied.js";
import pods from "./busy/pods.js";
import { IS_FULL_SCALE } from "./busy/sizes.js";
import { goal, inParallel, range, residentMb, startPratique, table, withRig } from "./rig.js";

/** V8 gives memory back only after it has been idle for a while. */
const SETTLE_MS = 45_000;

/** What 10,000 Secrets of 10 KB that are none of Pratique's business add to a running controller. */
const secrets = () =>
  withRig(async (rig) => {
    const { pid } = await startPratique(rig);
    const settled = async () => ({ residentMb: await sleep(SETTLE_MS).then(() => residentMb(pid)) });
    const before = await settled();
    await inParallel(range(10_000), (i) =>
      rig.create(secret("default", `unrelated-${i}`, {}, { blob: randomBytes(5000).toString("hex") })),
    );
    const after = await settled();
    table({ before, after });
    goal("memory with 10,000 unrelated Secrets, of that without", after.residentMb / before.residentMb, {
      atMost: 1.1,
    });
  });

export default async () => {
  await applied();
  await pods();
  if (IS_FULL_SCALE) await secrets();
};
