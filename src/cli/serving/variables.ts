import type { Command } from "commander";
import { didYouMean } from "../../api/nearest.ts";
import { quote } from "../../api/text.ts";

/** What Kubernetes tells a pod about a Service whose name starts with "pratique". */
const isServiceLink = (name: string, value = ""): boolean =>
  /_SERVICE_(HOST|PORT)|_PORT_\d+_(TCP|UDP|SCTP)/.test(name) || /^(tcp|udp|sctp):\/\//.test(value);

/** A misspelt variable would otherwise leave its setting at the default, and say nothing. */
export function refuseUnknownVariables(command: Command): void {
  // The sandbox reads the last, and one shell may run both.
  const known = [...command.options.flatMap(({ envVar }) => envVar ?? []), "PRATIQUE_CACHE_DIR"];
  for (const [name, value] of Object.entries(process.env)) {
    if (name.startsWith("PRATIQUE_") && !known.includes(name) && !isServiceLink(name, value))
      throw new Error(`the variable ${quote(name)} is unknown${didYouMean(name, known)}`);
  }
}
