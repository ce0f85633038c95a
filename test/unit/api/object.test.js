import { expect, test } from "vitest";
import { nameOrStandIn } from "../../../dist/api/object.js";

test.for([
  [4, 9],
  [58, 63],
  [60, 63],
])("a generateName of %i characters stands for a name of %i", ([prefix, length]) => {
  expect(nameOrStandIn({ metadata: { generateName: "a".repeat(prefix) } })).toHaveLength(length);
});
