import fc from "fast-check";
import { expect, test } from "vitest";
import { BYTES, ListSplitter } from "../../../dist/kube/list-splitter.js";

function split(bytes, cuts, unwanted) {
  const splitter = new ListSplitter(unwanted);
  const ends = [0, ...cuts.toSorted((a, b) => a - b), bytes.length];
  const items = ends.slice(1).flatMap((end, i) => splitter.push(bytes.toString(BYTES, ends[i], end)));
  return { items: items.map((item) => JSON.parse(item)), rest: JSON.parse(splitter.end()) };
}

test("a list gives the same items wherever its bytes are cut", () => {
  const text = fc.string({ unit: fc.constantFrom(...'"\\{}[],: é→😀\n'), maxLength: 12 });
  const item = fc.record({ metadata: fc.dictionary(text, text), spec: fc.jsonValue() });
  const metadata = fc.record({ resourceVersion: text, more: fc.constant({ nested: [{}] }) });
  fc.assert(
    fc.property(
      fc.array(item),
      metadata,
      fc.boolean(),
      fc.nat(2),
      fc.nat(6),
      (items, metadata, isLast, indent, step) => {
        const list = isLast ? { items, metadata } : { metadata, items };
        const bytes = Buffer.from(JSON.stringify(list, undefined, indent));
        const cuts = [...bytes.keys()].filter((at) => step > 0 && at % step === 0);
        const expected = JSON.parse(bytes.toString());
        expect(split(bytes, cuts)).toEqual({ items: expected.items, rest: { ...expected, items: items.map(() => 0) } });
      },
    ),
    { seed: 15, numRuns: 200 },
  );
});

test.for([1, 7, 1000, Infinity])("only a long string under the unwanted key is emptied, in chunks of %d", (size) => {
  const long = '→"copy":"\\'.repeat(200);
  const itemsWith = (copy) => [
    { metadata: { annotations: { a: long, copy, z: long } } },
    { metadata: { labels: { copy: "short" }, annotations: { "a/copy": long, key: "copy", [long]: long } } },
    { metadata: { annotations: { copy } } },
  ];
  const bytes = Buffer.from(JSON.stringify({ metadata: { copy: long }, items: itemsWith(long) }));
  const cuts = [...bytes.keys()].filter((at) => at % size === 0);
  expect(split(bytes, cuts, "copy")).toEqual({
    items: itemsWith(""),
    rest: { metadata: { copy: long }, items: [0, 0, 0] },
  });
  expect(split(bytes, cuts).items).toEqual(itemsWith(long));
});

test("an item is handed over as soon as it ends", () => {
  const splitter = new ListSplitter();
  expect(splitter.push('{"items":[{"a":1},{"b"')).toEqual(['{"a":1}']);
  expect(splitter.push(":2}")).toEqual(['{"b":2}']);
});

test.for(['{"items":[{"a":"', '{"metadata":"'])("what never ends after %s is refused at 16 MiB", (start) => {
  const splitter = new ListSplitter();
  const chunks = [start, ...Array(17).fill("x".repeat(1024 * 1024))];
  expect(() => chunks.forEach((chunk) => splitter.push(chunk))).toThrow("over 16 MiB");
});
