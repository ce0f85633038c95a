import { expect, test } from "vitest";
import { clientFor, startApiServer } from "../../support/loopback.js";

test("a list gives the items of every page", async () => {
  const [a, b] = ["a", "b"].map((name) => ({ metadata: { name } }));
  const pages = [
    { items: [a], metadata: { resourceVersion: "1", continue: "more" } },
    { items: [b], metadata: { resourceVersion: "1" } },
  ];
  const { server } = await startApiServer({ answer: (_, i) => [200, {}, pages[i]] });
  expect(await (await clientFor({ server })).list({ resource: "configmaps" })).toEqual([a, b]);
});
