// The tools' own words for a failure, short enough for a status.
import { isRecord } from "./contract.ts";

// Pratique cuts off the end of a longer message, and that is where ssh and kubeadm give their reason.
const LONGEST = 280;

const oneLine = (text: string): string => text.replace(/\s+/g, " ").trim();
const ending = (text: string): string => (text.length > LONGEST ? `…${text.slice(-LONGEST)}` : text);

export function shortReason(stderr: string): string {
  // kubeadm follows the checks that failed with general advice.
  const checks = /\[ERROR .*?(?= \[preflight\] If you know|$)/.exec(oneLine(stderr))?.[0];
  return checks?.slice(0, LONGEST) ?? ending(oneLine(stderr));
}

export function tofuMessage(stderr: string): string {
  return oneLine(stderr.slice(Math.max(0, stderr.indexOf("Error: ")))).slice(0, LONGEST);
}

function reasonIn(json: string): string {
  try {
    const result: unknown = JSON.parse(json);
    const reasons = isRecord(result) ? [result.stderr, result.msg, result.censored] : [];
    return reasons.find((one): one is string => typeof one === "string" && one !== "") ?? json;
  } catch {
    return json;
  }
}

/** The first failure that the playbook did not ignore, as `machine: task: reason`. */
export function ansibleMessage(output: string): string {
  const lines = output.split("\n");
  let task = "";
  for (const [i, line] of lines.entries()) {
    task = /^TASK \[(.*)\]/.exec(line)?.[1] ?? task;
    const [, machine, json] = /^(?:fatal|failed): \[([^\] ]+).*? => (\{".*)$/.exec(line) ?? [];
    if (machine && json && lines[i + 1] !== "...ignoring") return `${machine}: ${task}: ${shortReason(reasonIn(json))}`;
  }
  return shortReason(output);
}
