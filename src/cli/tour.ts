import { readdir } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import type { Call, Client } from "../kube/client.ts";
import { warningIn } from "../kube/dry-run.ts";
import { ApiError } from "../kube/transport.ts";
import { PREFIX } from "../api/annotation.ts";
import { canonicalJson } from "../api/json.ts";
import { shortName } from "../api/resources.ts";
import { LAST_APPLIED, withAnnotations, type KubeObject } from "../api/object.ts";
import { clip } from "../api/text.ts";
import { readObjects } from "./files/read.ts";
import { place, type Placed } from "./located.ts";

const EXAMPLES = fileURLToPath(new URL("../../examples", import.meta.url));

async function examplesIn(folder: string): Promise<Placed[]> {
  const names = (await readdir(folder)).filter((name) => name.endsWith(".yaml")).sort();
  return place((await readObjects(names.map((name) => join(folder, name)))).objects, "default");
}

/** Creates an object as `kubectl apply` would, so that the user's own apply finds it unchanged. */
function create(client: Client, { ref, object }: Placed, call: Call): Promise<KubeObject | undefined> {
  const applied = { ...object, metadata: { annotations: {}, ...object.metadata, namespace: ref.namespace } };
  const recorded = withAnnotations(object, { [LAST_APPLIED]: `${canonicalJson(applied)}\n` });
  return client.write({ do: "create", ref, object: recorded, manager: "kubectl-client-side-apply" }, call);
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

/** Applies the examples, and shows what Pratique added to each, and what it says to those with mistakes. */
export async function tour(client: Client, say: (line?: string) => void): Promise<void> {
  const [examples, refused] = [await examplesIn(EXAMPLES), await examplesIn(join(EXAMPLES, "refused"))];
  // The first refusal is preflight's, in the namespace of the first file.
  const opening = examples.filter(({ file }) => file === examples[0]?.file);
  let file = "";
  for (const example of [...opening, ...refused.slice(0, 1), ...examples.slice(opening.length), ...refused.slice(1)]) {
    if (example.file !== file) say(`\n${relative(dirname(EXAMPLES), (file = example.file))}`);
    const onWarnings = (headers: string[]): void => {
      if (refused.includes(example)) for (const header of headers) say(`  Warning: ${warningIn(header)}`);
    };
    // With other --features or --replicate-kinds than the examples are written for, others are refused.
    const lines = await create(client, example, { onWarnings }).then(
      (stored) => [`${shortName(example.ref)} created`, ...additions(example.object, stored)],
      (error: unknown) => refusal(error, example),
    );
    for (const line of lines) say(`  ${line}`);
  }
}
