import { readdir } from "node:fs/promises";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Client } from "../kube/client.ts";
import { ApiError } from "../kube/transport.ts";
import { PREFIX } from "../api/annotation.ts";
import { canonicalJson } from "../api/json.ts";
import { shortName } from "../api/resources.ts";
import { withAnnotations, type KubeObject } from "../api/object.ts";
import { clip } from "../api/text.ts";
import { LAST_APPLIED } from "../framework/annotation-size.ts";
import { readObjects } from "./files/read.ts";
import { place, type Placed } from "./located.ts";

const EXAMPLES = fileURLToPath(new URL("../../examples", import.meta.url));

async function examplesIn(folder: string): Promise<Placed[]> {
  const names = (await readdir(folder)).filter((name) => name.endsWith(".yaml")).sort();
  return place((await readObjects(names.map((name) => join(folder, name)))).objects, "default");
}

/** Creates an object as `kubectl apply` would, so that the user's own apply finds it unchanged. */
function create(client: Client, { ref, object }: Placed): Promise<KubeObject | undefined> {
  const applied = { ...object, metadata: { annotations: {}, ...object.metadata, namespace: ref.namespace } };
  const recorded = withAnnotations(object, { [LAST_APPLIED]: `${canonicalJson(applied)}\n` });
  return client.write({ do: "create", ref, object: recorded, manager: "kubectl-client-side-apply" });
}

function additions(sent: KubeObject, stored: KubeObject | undefined): string[] {
  const added = Object.entries(stored?.metadata.annotations ?? {}).filter(
    ([key]) => key.startsWith(PREFIX) && !sent.metadata.annotations?.[key],
  );
  return added.map(([key, value]) => `  + ${key}: ${clip(value, 80)}`);
}

function refusal(error: unknown, { object, ref }: Placed): string[] {
  if (!(error instanceof ApiError)) throw error;
  const causes = error.status?.details?.causes;
  const lines = causes?.map(({ field = "", message = "" }) => `* ${field}: ${message}`);
  return lines ? [`The ${object.kind} "${ref.name}" is invalid:`, ...lines] : [error.message];
}

/** Applies the examples, and shows what Pratique added to each, and what it says to one with mistakes. */
export async function tour(client: Client, say: (line?: string) => void): Promise<void> {
  async function show(example: Placed, accepted: (stored: KubeObject | undefined) => string[]): Promise<void> {
    const lines = await create(client, example).then(accepted, (error: unknown) => refusal(error, example));
    for (const line of lines) say(`  ${line}`);
  }
  let file = "";
  for (const example of await examplesIn(EXAMPLES)) {
    if (example.file !== file) say(`\nexamples/${basename((file = example.file))}`);
    // With other --features or --replicate-kinds than the examples are written for, some are refused.
    await show(example, (stored) => [`${shortName(example.ref)} created`, ...additions(example.object, stored)]);
  }
  for (const example of (await examplesIn(join(EXAMPLES, "refused"))).slice(0, 1)) {
    say(`\nexamples/refused/${basename(example.file)}`);
    await show(example, () => ["accepted"]);
  }
}
