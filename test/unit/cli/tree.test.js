import { expect, test } from "vitest";
import { render, sorted } from "../../../dist/cli/status/tree.js";

const node = (name, state, children = [], message = "") => ({ name, state, message, namespace: "ns", children });

test("colour is used only when asked for, and a message is cut to the terminal and never steers it", () => {
  const nodes = [node("a", "error", [], `\u001b[2J${"x".repeat(100)}`)];
  expect(render(nodes, { colour: true, columns: 60 })).toContain("\u001b[31merror\u001b[0m");
  const [, line] = render(nodes, { colour: false, columns: 60 }).split("\n");
  expect(line).toMatch(/^└─ a {2}error +\\u001b\[2Jx+\.\.\.$/);
  expect(line).toHaveLength(60);
});

test("the worst comes first, and many ready children become a count", () => {
  const children = [..."abcdefg"].map((name) => node(name, name === "g" ? "error" : "ready"));
  const text = render(sorted([node("fine", "ready"), node("source", "error", children)]), {
    colour: false,
    columns: 80,
  });
  expect(text.replace(/(\w) +/g, "$1 ")).toBe(
    "ns\n├─ source error\n│  ├─ g error\n│  └─ 6 more ready\n└─ fine ready\n",
  );
});

test("an object that was asked for by name shows its ready children", () => {
  const children = [..."abcdefg"].map((name) => node(name, "ready"));
  expect(render([node("app", "ready", children)], { colour: false, columns: 80 }, true).split("\n")).toHaveLength(10);
});
