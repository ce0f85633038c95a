import canonicalize from "canonicalize";
import fc from "fast-check";
import { createHash, createHmac } from "node:crypto";
import { expect, test } from "vitest";
import { atOnce } from "../../../dist/api/event-loop.js";
import { hashing, hashOf } from "../../../dist/api/hash.js";
import { installationKey } from "../../../dist/api/installation-key.js";
import { canonicalJson, MAX_DEPTH, mergePatch, parseJson, sameJson, stringifyJson } from "../../../dist/api/json.js";
import { afterApply } from "../../../dist/cli/plan/merge.js";

const SEEDED = { seed: 1, numRuns: 500 };
const key = installationKey(Buffer.alloc(32, 1));
const json = fc.jsonValue({ stringUnit: "grapheme" }).map((value) => JSON.parse(JSON.stringify(value)));

/** The same value with the keys of every object in reverse order. */
function reversed(value) {
  if (typeof value !== "object" || value === null) return value;
  return Array.isArray(value)
    ? value.map(reversed)
    : Object.fromEntries(
        Object.entries(value)
          .reverse()
          .map(([name, item]) => [name, reversed(item)]),
      );
}

test("the hash is that of the RFC 8785 form, whatever the key order", () => {
  fc.assert(
    fc.property(json, json, (spec, data) => {
      const expected = `sha256:${createHash("sha256").update(canonicalize({ spec, data })).digest("hex")}`;
      const object = {
        apiVersion: "example.com/v1",
        kind: "Widget",
        metadata: { name: "x" },
        spec,
        data,
        status: { a: 1 },
      };
      expect(hashOf("widgets.example.com", object, key)).toBe(expected);
      expect(hashOf("widgets.example.com", reversed(object), key)).toBe(expected);
    }),
    SEEDED,
  );
});

test.for([1, 16_384, 50_000])("an object with texts of %i characters is hashed as one text", (length) => {
  const items = fc.sample(json, SEEDED);
  const data = { a: "😀".repeat(length), items, map: { ...items }, z: "\n".repeat(length) };
  const content = { type: "Opaque", data };
  const [object, text] = [{ metadata: {}, ...content }, canonicalize(content)];
  const [plain, keyed] = [createHash("sha256"), createHmac("sha256", Buffer.alloc(32, 1))];
  expect(hashOf("configmaps", object, key)).toBe(`sha256:${plain.update(text).digest("hex")}`);
  expect(hashOf("secrets", object, key)).toBe(`hmac-sha256:${key.id}:${keyed.update(text).digest("hex")}`);
});

test("keys are sorted by UTF-16 unit, digits included, and numbers take their shortest form", () => {
  const value = JSON.parse('{"\\ufb33":1,"\\ud83d\\ude00":1E30,"9":4.50,"10":-0,"__proto__":"\\u000f\\u20ac"}');
  expect(canonicalJson(value)).toBe('{"10":0,"9":4.5,"__proto__":"\\u000f€","😀":1e+30,"\ufb33":1}');
});

test.for([
  ["deployments.apps", { spec: { paused: true } }, { spec: { paused: true, replicas: 3 } }],
  [
    "services",
    { spec: { ports: [{ port: 80 }] } },
    {
      spec: {
        clusterIP: "10.96.0.9",
        clusterIPs: [],
        ipFamilies: [],
        ipFamilyPolicy: "x",
        healthCheckNodePort: 1,
        ports: [{ port: 80, nodePort: 1 }],
      },
    },
  ],
  [
    "jobs.batch",
    { spec: { template: { metadata: {} } } },
    {
      spec: {
        selector: {},
        template: { metadata: { labels: { "job-name": "x", "batch.kubernetes.io/controller-uid": "y" } } },
      },
    },
  ],
  ["secrets", { stringData: { a: "b" } }, { data: { a: "Yg==" }, type: "Opaque" }],
])("what the cluster does to %s leaves the hash alone", ([kind, written, stored]) => {
  expect(hashOf(kind, { metadata: {}, ...stored }, key)).toBe(hashOf(kind, { metadata: {}, ...written }, key));
  expect(hashOf(kind, { metadata: {}, ...written, more: 1 }, key)).not.toBe(
    hashOf(kind, { metadata: {}, ...written }, key),
  );
});

test("a Secret's hash differs between installations", () => {
  const secret = { metadata: {}, data: { a: "Yg==" } };
  expect(hashOf("secrets", secret, key).split(":")[2]).not.toBe(
    hashOf("secrets", secret, installationKey(Buffer.alloc(32, 2))).split(":")[2],
  );
});

test("JSON comes back as it went in, with integers of any size", () => {
  fc.assert(
    fc.property(json, fc.bigInt({ min: 2n ** 53n, max: 2n ** 64n }), (value, big) => {
      const text = `[${JSON.stringify(value)},${big},-${big}]`;
      expect(stringifyJson(parseJson(text))).toBe(text);
    }),
    SEEDED,
  );
});

test.for([
  ["9007199254740993", 9007199254740993n],
  ['{"__proto__": -9007199254740993 }', Object.fromEntries([["__proto__", -9007199254740993n]])],
  ['[1234567890123456,"9007199254740993",9007199254740993]', [1234567890123456, "9007199254740993", 9007199254740993n]],
  [
    "[1e20,0.10000000000000000001,10000000000000000.0,10000000000000000e1,1e-10000000000000000]",
    [1e20, 0.1, 1e16, 1e17, 0],
  ],
])("of the numbers in %s, only integers past 2^53 become bigint", ([text, value]) => {
  expect(parseJson(text)).toEqual(value);
});

test.for(["{9007199254740993:1}", '{"a":1, 9007199254740993 :1}', "[09007199254740993]", "[--9007199254740993]"])(
  "a long text with %s is not JSON",
  (text) => {
    expect(() => parseJson(text.padEnd(100_000))).toThrow(SyntaxError);
  },
);

test("a hash that is made in steps is the same", () => {
  const long = Array.from({ length: 600 }, (_, i) => ({ [`k${i}`]: 2n ** 60n, none: undefined }));
  fc.assert(
    fc.property(json, fc.constantFrom("configmaps", "secrets"), fc.constantFrom([], long), (spec, resource, more) => {
      const object = { metadata: {}, more, spec };
      expect(atOnce(hashing(resource, object, key))).toBe(hashOf(resource, object, key));
    }),
    { ...SEEDED, numRuns: 200 },
  );
});

test("nesting is limited, and brackets inside strings do not count", () => {
  const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
  expect(parseJson(nested(MAX_DEPTH))).toHaveLength(1);
  expect(() => parseJson(`["\\\\",${nested(MAX_DEPTH)}]`)).toThrow("nested more than");
  expect(parseJson(`["\\"${nested(1000)}"]`)).toHaveLength(1);
});

test("sameJson agrees with the canonical form", () => {
  const small = fc.jsonValue({ maxDepth: 2, stringUnit: fc.constant("a") });
  fc.assert(
    fc.property(
      small,
      small,
      (a, b) => sameJson(a, b) === (canonicalJson(a) === canonicalJson(b)) && sameJson(a, reversed(a)),
    ),
    SEEDED,
  );
});

test.for(["constructor", "toString", "__proto__"])("a key named %s is removed like any other", (key) => {
  const [withKey, without] = [{ data: { [key]: "a", x: "b" } }, { data: { x: "b" } }];
  expect(mergePatch(withKey, without)).toEqual({ data: { [key]: null } });
  expect(afterApply("configmaps", withKey, without, withKey)).toEqual(without);
  expect(afterApply("configmaps", withKey, without, without)).toEqual(withKey);
});

test("a merge patch has only what changed, with null for what went", () => {
  expect(mergePatch({ a: { b: 1, c: 2 }, d: [1], e: 1 }, { a: { b: 1, f: 3 }, d: [1, 2], e: 1 })).toEqual({
    a: { c: null, f: 3 },
    d: [1, 2],
  });
});
