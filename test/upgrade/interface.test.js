import { beforeAll, expect, test } from "vitest";
import { breaksIn } from "./interface/compatibility.js";
import { declaredBy, interfaceOf, withoutDescriptions } from "./interface/declared.js";
import { manifestsOf } from "./support/installation.js";
import { fixture } from "./support/released.js";
import { CURRENT } from "./support/versions.js";

const RELEASED = { ...fixture("interface"), ...declaredBy(fixture("manifests")) };

let current;
beforeAll(async () => {
  current = { ...(await interfaceOf(CURRENT)), ...declaredBy(withoutDescriptions(await manifestsOf(CURRENT))) };
});

test.for(Object.keys(RELEASED))("what was written against the released %s still works", (part) => {
  expect(breaksIn(RELEASED[part], current[part], part)).toEqual([]);
});
