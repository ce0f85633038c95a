import { expect, test } from "vitest";
import { LimitedView } from "../../../dist/admission/concurrency.js";
import { reviewIn } from "../../../dist/admission/review.js";
import { mutate, validate } from "../../../dist/admission/reviewer.js";
import { configMap, workload } from "../../support/objects.js";
import { reviewerOf, reviewOf } from "../../support/reviews.js";

const range = (n) => Array.from({ length: n }, (_, i) => i);
const later = () => performance.now() + 60_000;
const needy = workload("team", "web", { needs: "db" });

async function withNoTurnLeft() {
  const reviewer = reviewerOf();
  await Promise.all(range(16).map(() => reviewer.limiter.take(later())));
  return reviewer;
}

test("turns come in order of arrival, and none is lost to a review that gave up", async () => {
  const { limiter } = await withNoTurnLeft();
  const order = [];
  const waits = [later(), 0, later(), later()].map(async (deadline, i) =>
    order.push([i, await limiter.take(deadline)]),
  );
  await waits[1];
  for (const wait of [waits[0], waits[2], waits[3]]) {
    limiter.release();
    await wait;
  }
  expect(order.join(" ")).toBe("1,false 0,true 2,true 3,true");
  limiter.release();
  expect([await limiter.take(0), await limiter.take(0)]).toEqual([true, false]);
});

test.for([
  ["needs no look-up", configMap("team", "plain", { stamp: "true" }), { allowed: true }],
  ["needs only look-ups", needy, { allowed: true, warnings: [expect.stringContaining("too many writes to check")] }],
  [
    "needs rights",
    workload("team", "web", { expose: "ClusterIP" }),
    { allowed: false, status: expect.objectContaining({ code: 503, details: { retryAfterSeconds: 1 } }) },
  ],
  [
    "is wrong in itself",
    workload("team", "web", { expose: "ClusterIP", stamp: "maybe" }),
    { allowed: false, status: expect.objectContaining({ code: 422 }) },
  ],
])("with no turn left, a write that %s", async ([, object, answer]) => {
  expect(await validate(await withNoTurnLeft(), reviewIn(reviewOf(object)), 10)).toMatchObject(answer);
});

test("a look-up that comes after its review has ended takes no turn", async () => {
  const { limiter, cluster } = reviewerOf();
  const view = new LimitedView(limiter, later(), cluster.view);
  view.leave();
  expect(await view.get({ resource: "services", name: "db" })).toMatchObject({ is: "unknown" });
  expect(await Promise.all(range(16).map(() => limiter.take(0)))).not.toContain(false);
});

test("a review passes its turn on however it ends", async () => {
  const [working, broken] = [reviewerOf(), reviewerOf()];
  broken.cluster.view = () => ({ get: () => Promise.reject(new Error("a bug")) });
  for (const reviewer of [working, broken]) {
    const reviews = range(20).flatMap(() =>
      [mutate, validate].map((phase) => phase(reviewer, reviewIn(reviewOf(needy)), 60_000)),
    );
    const ends = new Set((await Promise.allSettled(reviews)).map(({ status }) => status));
    expect([...ends]).toEqual([reviewer === working ? "fulfilled" : "rejected"]);
    expect(await Promise.all(range(16).map(() => reviewer.limiter.take(later())))).not.toContain(false);
  }
});
