import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { failedOutput, type Report, type StageInput, type StageOutput } from "./contract.ts";
import { drain } from "./drain.ts";
import { kubernetes } from "./kubernetes.ts";
import { labelNodes } from "./label-nodes.ts";
import { configure, release, throughPrimary } from "./playbooks.ts";
import { terminate } from "./programs.ts";
import { renew } from "./renew.ts";
import { openSession, type Session } from "./session.ts";
import { snapshot } from "./snapshot.ts";
import { destroy, infrastructure } from "./tofu.ts";

type Stage = (input: StageInput, work: string) => Promise<Report>;

const onMachines =
  (stage: (session: Session) => Promise<Report>): Stage =>
  async (input, work) =>
    stage(await openSession(input, work));

const STAGES: Record<StageInput["stage"], Stage> = {
  infrastructure,
  configure: onMachines(configure),
  kubernetes: onMachines(kubernetes),
  addons: onMachines(throughPrimary),
  "move-endpoint": onMachines(throughPrimary),
  "cluster-info": onMachines(throughPrimary),
  drain: onMachines(drain),
  reset: onMachines(release),
  cleanup: onMachines(release),
  destroy,
  snapshot: onMachines(snapshot),
  renew: onMachines(renew),
  "label-nodes": onMachines(labelNodes),
};

async function perform(): Promise<StageOutput> {
  const input = JSON.parse(readFileSync("/pratique/input.json", "utf8")) as StageInput;
  return { outcome: "succeeded", ...(await STAGES[input.stage](input, mkdtempSync(join(tmpdir(), "stage-")))) };
}

process.on("SIGTERM", terminate);
const output = await perform().catch(failedOutput);
writeFileSync("/pratique/output.json", JSON.stringify(output));
if (output.outcome === "failed") {
  console.error(output.message);
  process.exitCode = 1;
}
