import type { z } from "zod";
import { didYouMean } from "../../../api/nearest.ts";
import { isLabelKey, isLabelValue } from "../../../api/selector.ts";
import { quote } from "../../../api/text.ts";
import { duration, oneOf, type Parser } from "../../../api/values.ts";
import type { Code, Path } from "../../../framework/finding.ts";
import type { RolloutSpec } from "./schema.ts";
import { OTHERS, type Rollout } from "./stages.ts";

const DEFAULTS = { wait: "1m", timeout: "10m", onFailure: "Halt" };

interface Reader {
  refuse(code: Code, path: Path, message: string): void;
  parse<T>(parser: Parser<T>, given: string | undefined, ...path: Path): T | undefined;
}

export function readRollout(reader: Reader, given: z.infer<typeof RolloutSpec>): Rollout {
  const refuse = (code: Code, path: Path, message: string): void => reader.refuse(code, ["rollout", ...path], message);
  const { wait, timeout, onFailure } = { ...DEFAULTS, ...given };
  const by = given.by.trim();
  const [order = [], manual = []] = [given.order, given.manual].map((list) => list?.map((stage) => stage.trim()));
  if (!isLabelKey(by)) refuse("invalid-value", ["by"], `${quote(by)} is not a label's key; write one such as "env"`);
  if (order.length === 0) refuse("required", ["order"], "names no stage; list the label's values, as in [dev, prod]");
  for (const [i, stage] of order.entries()) {
    if (order.indexOf(stage) < i) refuse("duplicate", ["order", i], `${quote(stage)} is there twice; remove one`);
    else if (stage === OTHERS ? i < order.length - 1 : !isLabelValue(stage))
      refuse("invalid-value", ["order", i], `${quote(stage)} is not a label's value; write one value in each item`);
  }
  const stages = [...new Set([...order, OTHERS])];
  for (const [i, stage] of manual.entries())
    if (!stages.includes(stage))
      refuse(
        "invalid-value",
        ["manual", i],
        `${quote(stage)} is not in order${didYouMean(stage, order) || `; add it there, or write "*" for the last stage`}`,
      );
  const timeoutMs = reader.parse(duration, timeout, "rollout", "timeout");
  if (timeoutMs === 0) refuse("invalid-value", ["timeout"], 'would fail every stage; write one like "10m"');
  return {
    by,
    stages,
    manual,
    waitMs: reader.parse(duration, wait, "rollout", "wait") ?? 0,
    timeoutMs: timeoutMs ?? 0,
    reverts: reader.parse(oneOf("Halt", "Revert"), onFailure, "rollout", "onFailure") === "Revert",
  };
}
