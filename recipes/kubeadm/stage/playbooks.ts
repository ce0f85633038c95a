// The stages that are little more than the playbook of their name.
import { refusal, type Report } from "./contract.ts";
import { siteDocuments } from "./files.ts";
import { newEndpointBalancer } from "./inventory.ts";
import type { Session } from "./session.ts";
import { rangesOf } from "./site.ts";
import { checkAddresses } from "./supported.ts";
import { findServing, primaryOf } from "./survey.ts";

export async function configure({ input, nodes, play }: Session): Promise<Report> {
  checkAddresses(input, rangesOf(await siteDocuments()), [...nodes, ...newEndpointBalancer(input)]);
  await play("configure");
  return {};
}

/** addons, move-endpoint and cluster-info. */
export async function throughPrimary(session: Session): Promise<Report> {
  const serving = await findServing(session);
  await session.play(session.input.stage, { serving, primary_node: [primaryOf(serving)] });
  return {};
}

/** reset and cleanup. A dead host is not tried again, since that would only hold up the rest of the plan. */
export async function release({ input, silent, play }: Session): Promise<Report> {
  await play(input.stage);
  if (silent.length > 0) throw refusal(`no answer from ${silent.join(", ")}; wipe it before it is switched on again`);
  return {};
}
