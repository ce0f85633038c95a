import { FIELD_MANAGER, isLocal, LOCAL, type KubeObject, type Ref } from "../../api/object.ts";
import { isForbidden, type Read, type View } from "../../api/view.ts";
import { merging, type Write } from "../../api/write.ts";
import { previewedBy, previewOf } from "../../framework/preview.ts";
import { warningIn } from "../../kube/dry-run.ts";
import type { Simulation } from "./server.ts";

/** An object of the files, as it would be stored. */
interface Given {
  ref: Ref;
  old: KubeObject | undefined;
  object: KubeObject;
}

/** A note of `/preview`'s, among the other warnings of a dry run. Those all end in a code, or start with a field. */
const NOTE =
  /^(\S+: |a Replication: )?(stage \S+: )?(would (re(start|lease)|take away|wait for)|revision r\w+ is|(did|could) not look)/;

/** The webhook can count what the user may not see. */
async function fromServer({ clientFor }: Simulation, { ref, old, object }: Given): Promise<string[]> {
  const warnings: string[] = [];
  const write: Write = old
    ? merging(ref, old, {
        ...object,
        status: old.status,
        metadata: { ...object.metadata, generation: old.metadata.generation },
      })
    : { do: "create", ref, object };
  const request = { ...write, dryRun: true, manager: `${FIELD_MANAGER}-plan` };
  // A refusal has been reported already.
  await (
    await clientFor(LOCAL)
  )
    .write(request, { onWarnings: (headers) => warnings.push(...headers) })
    .catch(() => undefined);
  return warnings.map(warningIn).filter((warning) => NOTE.test(warning));
}

/** The stages that a write would go through and the workloads that it would restart. Ask before the controller's writes are followed. */
export async function previewFor(simulation: Simulation, given: Given): Promise<string[]> {
  const { suite, overlay, key, now } = simulation;
  if (!previewedBy(suite).includes(given.ref.resource)) return [];
  const seen = { isAll: true };
  async function noted<T extends Read<unknown>>(place: { cluster?: string }, reading: Promise<T>): Promise<T> {
    const read = await reading;
    if (read.is === "unknown" && isLocal(place) && isForbidden(read.why)) seen.isAll = false;
    return read;
  }
  const view: View = {
    get: (ref: Ref) => noted(ref, overlay.view.get(ref)),
    list: (query) => noted(query, overlay.view.list(query)),
  };
  const notes = await previewOf(suite, { ...given, view, key, now });
  return seen.isAll ? notes.map(({ message }) => message) : fromServer(simulation, given);
}
