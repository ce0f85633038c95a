import { count } from "../../api/text.ts";
import { importApps } from "../../features/apps/import/index.ts";
import { fieldOf } from "../../framework/finding.ts";
import { yamlOf } from "../../install/yaml.ts";
import { typosInBuiltInType } from "../checks/unknown-kinds.ts";
import { readInputs, type InputOptions } from "../files/index.ts";
import { itemsFor, place, subjectOf } from "../located.ts";
import { settingsOf, type ClientOptions } from "../options.ts";
import { compactYamlOf, printed, type Output } from "../output.ts";
import { exitCodeFor, report, textLine } from "../report/index.ts";

interface ImportOptions extends ClientOptions, InputOptions {
  output: Output;
  adopt?: boolean;
}

export async function run(options: ImportOptions): Promise<number> {
  const { objects, patches, problems } = await readInputs(options);
  process.stderr.write(report("text", problems));
  // Whoever replaces the files with the output would lose what could not be read.
  if (exitCodeFor(problems) !== 0) return 1;

  const placed = place(objects, options.namespace ?? "default");
  const { apps, absorbed, reasons } = await importApps(settingsOf(options), placed, options.adopt ?? false);
  const notes = placed.flatMap((one) => {
    const reason = reasons.get(one);
    if (!reason) return itemsFor(one, typosInBuiltInType(one.object)).map(textLine);
    const message = ["left alone", fieldOf(reason.path), reason.message].filter(Boolean).join(": ");
    return textLine({ ...subjectOf(one, reason.path), severity: "note", message });
  });
  for (const file of new Set(patches.map((patch) => patch.file)))
    notes.push(textLine({ file, severity: "note", message: "a patch is neither applied nor printed; use -k" }));
  const made = `${count(apps.size, "App")} from ${count(apps.size + absorbed.size, "object")}`;
  process.stderr.write([...notes, `${made}, ${reasons.size} left alone\n`].join("\n"));

  const results = placed.flatMap((one) => (absorbed.has(one) ? [] : (apps.get(one) ?? one.object)));
  const written = new Set(apps.values());
  process.stdout.write(
    printed(results, options.output, (one) => (written.has(one) ? compactYamlOf(one) : yamlOf([one]))),
  );
  return 0;
}
