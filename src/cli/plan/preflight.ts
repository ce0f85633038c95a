import { isLocal, LOCAL, withAnnotations, type KubeObject } from "../../api/object.ts";
import { ALL_CODES, IGNORE, levelOf } from "../../api/preflight.ts";
import type { Write } from "../../api/write.ts";
import { hasError } from "../../framework/finding.ts";
import type { Preflight } from "../../framework/preflight.ts";
import { addPreflight, type Judged } from "../preflight/files.ts";
import { readersFor } from "../preflight/live.ts";
import type { Simulation } from "./server.ts";

/** A dry run that preflight's webhook lets through, since that knows nothing of the other files. */
export const pastPreflight = (write: Write): Write =>
  "object" in write ? { ...write, object: withAnnotations(write.object, { [IGNORE]: ALL_CODES }) } : write;

/** Adds what preflight finds once the files, and all that follows from them, have been applied. */
export async function addLivePreflight(
  preflight: Preflight,
  simulation: Simulation,
  entries: (Omit<Judged, "object"> & { sent: KubeObject })[],
): Promise<void> {
  const { suite, overlay } = simulation;
  const checked = entries.filter(({ ref }) => suite.admits(ref));
  const files = await Promise.all(
    checked.map(async (entry) => {
      const isRefused = hasError(entry.findings);
      return { ...entry, object: (isRefused ? undefined : await overlay.current(entry.ref)) ?? entry.sent };
    }),
  );
  await addPreflight(files, {
    suite,
    preflight,
    cluster: readersFor(await simulation.clientFor(LOCAL), preflight)(),
    following: overlay.altered.flatMap(({ ref, after }) => (isLocal(ref) ? { ref, object: after } : [])),
    // Here the order of applying is settled, so what is missing will stay so.
    levelIn: (namespace) => (levelOf(namespace) ? "strict" : "warn"),
  });
  // What could not be checked is told once, with the first object that it bears on.
  const told = new Set<string>();
  for (const [i, entry] of checked.entries()) {
    entry.findings = (files[i]?.findings ?? []).filter(({ message }) => {
      const [what = ""] = message.split(": ", 1);
      return !what.startsWith("preflight could not") || told.size < told.add(what).size;
    });
  }
}
