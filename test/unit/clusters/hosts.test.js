import { expect, test } from "vitest";
import { contest, holdsOf } from "../../../dist/features/clusters/hosts.js";
import { problemsOfChange } from "../../../dist/features/clusters/change-safety.js";
import { newRecord } from "../../../dist/features/clusters/workflow.js";
import { balancer, control, metal, specOf, workers } from "../../support/clusters.js";
import { drive, FAILED, OK } from "./drive.js";

const HOST = "192.0.2.5";
const [WITH, WITHOUT] = [specOf({ pools: [control(1), metal(HOST)] }), specOf()];
const NEW = newRecord(WITH, "born");

/** Asks for each in turn, and makes the stage beside it fail. */
async function after(...wishes) {
  let record = NEW;
  for (const [desired, stage, failure = FAILED] of wishes)
    ({ record } = await drive(record, { desired }, ({ step }) => (step.stage === stage ? failure : OK)));
  return record;
}

/** The record when a stage has been recorded, and its Job is yet to be made. */
async function during(start, desired, stage) {
  const { records } = await drive(start, { desired });
  return records.find(({ run }) => run?.step.stage === stage);
}

test.each([
  ["it is only named", [], undefined],
  ["infrastructure has failed", [[WITH, "infrastructure"]], undefined],
  ["configure has failed", [[WITH, "configure"]], undefined],
  ["configure has failed, and the cluster is kept", [[WITH, "configure"], ["Keep"]], undefined],
  ["kubernetes could not start", [[WITH, "kubernetes", { ...FAILED, started: false }]], "configured"],
  ["kubernetes has failed", [[WITH, "kubernetes"]], "member"],
  ["it has joined", [[WITH]], "member"],
  ["it has joined, and the cluster is kept", [[WITH], ["Keep"]], "member"],
  ["its drain has failed", [[WITH], [WITHOUT, "drain"]], "member"],
  ["it has left", [[WITH], [WITHOUT]], undefined],
])("the hold on a host when %s", async (_, wishes, hold) => {
  expect(holdsOf(await after(...wishes)).get(HOST)).toBe(hold);
});

test.each([
  ["that had joined", undefined, "member"],
  ["that was never reached", "configure", undefined],
])("the hold on a drained host %s, also once the plan is dropped", async (_, failing, hold) => {
  const cleaning = await during(await after([WITH, failing]), WITHOUT, "cleanup");
  expect(cleaning.current.nodes.find(({ host }) => host).state).toBe("drained");
  for (const record of [cleaning, { ...cleaning, neverJoined: undefined }]) {
    expect(holdsOf(record).get(HOST)).toBe(hold);
    expect(holdsOf((await drive(record, { desired: "Keep" })).record).get(HOST)).toBe(hold);
  }
});

test.each([
  [undefined, "configured", true, "forget"],
  ["configured", "configured", true, "wait"],
  ["configured", "configured", false, "forget"],
  ["configured", "joining", true, "forget"],
  ["configured", "member", true, "forget"],
  ["joining", "configured", false, "keep"],
  ["member", "member", false, "keep"],
])("with the hold %s against %s, coming first: %s, a cluster must %s", (own, theirs, comesFirst, move) => {
  expect(contest(own, theirs, comesFirst)).toBe(move);
});

test.each([
  ["an edit", WITHOUT, ["infrastructure", "configure", "kubernetes", "addons"]],
  ["a deletion", "Destroy", ["destroy"]],
])("after %s, no stage hears of a host that was lost, even one that was recorded", async (_, desired, stages) => {
  const named = await after([{ ...WITH, loadBalancers: [balancer("web", ["metal"])] }, "configure"]);
  for (const start of [named, await during(named, desired, "reset")]) {
    const { runs } = await drive(start, { desired, othersHosts: [HOST] });
    expect(runs.map(({ step }) => step.stage)).toEqual(stages);
    expect(JSON.stringify(runs)).not.toContain(HOST);
  }
});

test.each([
  ["an IPv6 address", metal("ip-2001-db8--1-6"), "2001:db8::1", undefined],
  ["an IPv6 address, in the first build", metal("ip-2001-db8--1-6"), "2001:db8::1", "kubernetes"],
  ["a DNS name, in the first build", workers(1), "work-1", "kubernetes"],
])("%s cannot take the place of a member with the same node name", async (_, pool, host, failing) => {
  const { current } = await after([specOf({ pools: [control(1), pool] }), failing]);
  const problems = [...problemsOfChange(specOf({ pools: [control(1), metal(host)] }), current, specOf())];
  expect(problems.map(({ message }) => message)).toEqual([expect.stringContaining("is a node of pool")]);
});
