import { EMPTY_CLUSTER, PUBLIC_KEY } from "../../features/apps/offline.ts";
import { typosInType } from "../checks/typos.ts";
import { readInputs, type InputOptions } from "../files/index.ts";
import { itemsFor, place } from "../located.ts";
import { settingsOf, type ClientOptions } from "../options.ts";
import { printed, type Output } from "../output.ts";
import { objectsOf, renderAll } from "../rendering.ts";
import { exitCodeFor, report } from "../report/index.ts";

interface RenderOptions extends ClientOptions, InputOptions {
  output: Output;
}

export async function run(options: RenderOptions): Promise<number> {
  const settings = { clusterDomain: settingsOf(options).clusterDomain, namespace: options.namespace };
  const { objects, problems } = await readInputs(options);
  const placed = place(objects, options.namespace ?? "default");
  // An App under a misspelt kind would otherwise be passed over in silence.
  const context = { view: EMPTY_CLUSTER, key: PUBLIC_KEY, now: new Date() };
  const items = [...problems, ...placed.flatMap((one) => itemsFor(one, typosInType({ ...context, ...one })))];

  const renderings = await renderAll(placed, settings);
  const results = renderings.flatMap((rendering) => {
    const { objects: made, findings } = objectsOf(rendering, settings);
    items.push(...itemsFor(rendering.app, [...rendering.findings, ...findings]));
    return made;
  });
  const code = exitCodeFor(items);
  process.stderr.write(
    report("text", items, code === 0 && renderings.length === 0 ? "the files have no App" : undefined),
  );
  if (code === 0) process.stdout.write(printed(results, options.output));
  return code;
}
