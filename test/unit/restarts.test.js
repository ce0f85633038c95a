import { expect, test } from "vitest";
import { followedBy } from "../../dist/features/restarts/followed.js";
import { RESTART_ON_CHANGE } from "../../dist/features/restarts/list.js";
import { consumer, fromKey } from "../support/restarts.js";

const env = [
  fromKey("ConfigMap", "flags", "key"),
  fromKey("Secret", "db", "password"),
  fromKey("Secret", "istio-ca", "ca"),
];
const followed = (list) =>
  followedBy(consumer("shop", "web", { "restart-on-change": list }, { env }))?.map(({ title }) => title);
const ALL = ["configmap/flags", "secret/db", "secret/istio-ca"];

test.for([
  ["true", ALL],
  [" True\r\n", ALL],
  ["auto", ALL],
  ["false", undefined],
  ["secret/db", ["secret/db"]],
  ["Secret/db,\n  cm/extra,", ["secret/db", "configmap/extra"]],
  ["auto, !configmap/flags, secret/extra", ["secret/db", "secret/istio-ca", "secret/extra"]],
  ["!secret/istio-*", ["configmap/flags", "secret/db"]],
  ["secret/db secret/db !secret/db", []],
])("restart-on-change: %j follows %j", ([list, titles]) => expect(followed(list)).toEqual(titles));

test.for([
  ["", "is empty"],
  ["db", 'or "configmap/db" or "secret/db"'],
  ["!db", 'write "!configmap/db" or "!secret/db"'],
  ["service/db", "is not a ConfigMap or Secret"],
  ["secret/shop/db", "with no namespace and no key"],
  ["all", 'write "true" for all'],
  [`!secret/${"a*".repeat(51)}`, "more than 50"],
  ["secret/db-*", "only an exception can be a glob"],
  ["secret/", "does not name an object"],
  ["[secret/db]", "no brackets"],
])("restart-on-change: %j is refused", ([list, why]) =>
  expect(RESTART_ON_CHANGE.parse(list).problems).toEqual([expect.stringContaining(why)]),
);
