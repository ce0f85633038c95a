import fc from "fast-check";
import { expect, test } from "vitest";
import { ListSplitter } from "../../../dist/kube/list-splitter.js";

function split(bytes, cuts) {
  const splitter = new ListSplitter();
  const ends = [0, ...cuts.toSorted((a, b) => a - b), bytes.length];
  const items = ends.slice(1).flatMap((end, i) => splitter.push(bytes.subarray(ends[i], end)));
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

test("an item is handed over as soon as it ends", () => {
  const splitter = new ListSplitter();
  expect(splitter.push(Buffer.from('{"items":[{"a":1},{"b"'))).toEqual(['{"a":1}']);
  expect(splitter.push(Buffer.from(":2}"))).toEqual(['{"b":2}']);
});

test.for(['{"items":[{"a":"', '{"metadata":"'])("what never ends after %s is refused at 16 MiB", (start) => {
  const splitter = new ListSplitter();
  const chunks = [Buffer.from(start), ...Array(17).fill(Buffer.alloc(1024 * 1024, "x"))];
  expect(() => chunks.forEach((chunk) => splitter.push(chunk))).toThrow("over 16 MiB");
});
