import fc from "fast-check";
import { execFileSync } from "node:child_process";
import { beforeAll, expect, test } from "vitest";
import { stringify } from "yaml";
import { parseJson } from "../../../dist/api/json.js";
import { findPrograms } from "../../../dist/sandbox/programs.js";
import { head, readText, thing } from "./text.js";

let kubectl;
beforeAll(async () => {
  ({ kubectl } = await findPrograms(["kubectl"]));
}, 900_000);

async function specOf(text) {
  const { objects, problems } = await readText(text);
  expect(problems).toEqual([]);
  return objects[0].object.spec;
}

const each = (words) =>
  words
    .split(" ")
    .map((word) => `\n- ${word}`)
    .join("");

test.each([
  ["booleans", each("y Y yes Yes YES yEs n N no NO on On ON off Off true True TRUE tRue false")],
  ["nulls", `${each("~ null Null NULL nULL")}\n-`],
  ["integers", each("0 -0 +1 0644 -0644 0o17 0O17 089 00 0x1F 0X1f -0x1f 0b11 -0b11 1_000 1_ 0x_f 9007199254740993")],
  ["fractions", each("1e3 1E+3 .5 -.5 5. 1.0 1.10 1_0.5 .5_0 -0.0 1e-7 010.5")],
  ["strings like numbers", each("80:80 1:30 2001-01-01 2001-01-01T00:00:00Z 1.2.3 1e999 0x _1 ._5 + . 100m 1e = <<")],
  ["quoted values", each(`'yes' "0644" '' "\\u00e9\\t"`)],
  ["tags", "[!!str 1, !!int '1', !!float 1, !!binary aGk=, !own 1, !!bool 'yes', !!null '', ! 1, !!set {a}]"],
  ["keys that are not strings", "{1: a, yes: b, 1.10: c, 0x1e: d, 1e3: e, 1e7: f, 3.14159265358979: g, 010: h}"],
  ["repeated keys", "{a: 1, a: 2, b: {c: 1}, b: {d: 2}}"],
  ["a key named __proto__", "{a: &a {__proto__: {b: 1}}, c: *a, d: {<<: *a}, constructor: 1}"],
  ["merges", "[&a {k: 1, l: 1}, &b {k: 2, m: 2}, {k: 3, <<: *a, l: 3}, {<<: [*a, *b]}, {<<: *a, <<: *b}, {'<<': *a}]"],
  ["an anchor given twice", "[&a 1, &b [*a], &a 2, *a, *b, &c , *c]"],
  ["brackets that are not indented", "\n  a: [\n  1,\n2\n]\n  b: {\n  c: 1\n  }\n  d: 2"],
  ["quotes that are not indented", `\n  a: "one\n  two\nthree"\n  b: 'one\n\ntwo'\n  c: "x"#comment`],
  ["block text", "\n  a: |\n    x\r\n    ---\n  b: >-\n    x\n    z\n  c: |+\n    x\n\n  d: |\n    no last line break"],
  [
    "a long list",
    `${each("a b c d e f g h i j").repeat(5)}\n# note\n- k: 1\n  l: 2\n-\n- &x 1${each("*x 2").repeat(20)}`,
  ],
])("%s are read as kubectl reads them", async (_, spec) => {
  const input = `${head()}spec: ${spec}`;
  const args = ["patch", "--local", "--type=merge", "--patch={}", "--output=json", "--filename=-"];
  const theirs = execFileSync(kubectl, args, { input, encoding: "utf8", env: { KUBECONFIG: "/dev/null" } });
  expect(await specOf(input)).toEqual(parseJson(theirs).spec);
});

test.each([
  ["9007199254740991", 9007199254740991],
  ["9007199254740993", 9007199254740993n],
  ["-9223372036854775809", -9223372036854775809n],
  ["1e18", 1e18],
])("%s keeps its exact value in YAML and in JSON", async (text, value) => {
  expect(await specOf(`${head()}spec: ${text}`)).toBe(value);
  expect(await specOf(JSON.stringify({ ...thing(), spec: 0 }).replace(":0", `:${text}`))).toBe(value);
});

test("a key named __proto__ is data in JSON", async () => {
  const spec = await specOf(JSON.stringify({ ...thing(), spec: JSON.parse('{"__proto__": {"a": 1}}') }));
  expect(Object.entries(spec)).toEqual([["__proto__", { a: 1 }]]);
  expect(Object.getPrototypeOf(spec)).toBe(Object.prototype);
});

test("an alias is a copy, so a patch to one place changes no other", async () => {
  const [first, second] = await specOf(`${head()}spec: [&a {b: []}, *a]`);
  expect(second.b).not.toBe(first.b);
});

test("null maps are dropped, and null values in them are empty", async () => {
  const text = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n  annotations:\n  labels: {b: }\ndata:\n";
  const { object } = (await readText(text)).objects[0];
  expect(object).toStrictEqual({ apiVersion: "v1", kind: "Secret", metadata: { name: "a", labels: { b: "" } } });
});

test("any JSON value survives being written as JSON or YAML", async () => {
  const exact = (_, value) => (typeof value === "number" && Math.abs(value) >= 2 ** 53 ? 1 : value);
  const property = fc.asyncProperty(fc.json({ stringUnit: "grapheme" }), async (text) => {
    const object = JSON.parse(JSON.stringify({ ...thing(), spec: JSON.parse(text) }, exact));
    expect(await specOf(JSON.stringify(object, null, "\t"))).toEqual(object.spec);
    expect(await specOf(stringify(object, { defaultStringType: "QUOTE_DOUBLE" }))).toEqual(object.spec);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});
