import { setFlagsFromString } from "node:v8";
import pLimit from "p-limit";
import { isTerminating, nameOf } from "../../api/object.ts";
import { DEPLOYMENTS, NAMESPACES } from "../../api/resources.ts";
import { DEFAULTS } from "../../api/settings.ts";
import { compareText, count, messageOf, quote } from "../../api/text.ts";
import { auditNamespace, type Audited } from "../../apply/audit.ts";
import { describeFault } from "../../framework/fault.ts";
import { warning } from "../../framework/finding.ts";
import type { Preflight, Reported } from "../../framework/preflight.ts";
import { Client } from "../../kube/client.ts";
import { hasCode } from "../../kube/transport.ts";
import { suiteFor } from "../features.ts";
import { connectionOf, namespaceOf, type LiveOptions } from "../live.ts";
import { readersFor, withUncheckedOnce } from "../preflight/live.ts";
import { progressLine } from "../progress.ts";
import { exitCodeFor, itemsOf, report, summaryOf, type Item, type ReportOptions } from "../report/index.ts";

type AuditOptions = Pick<LiveOptions, "kubeconfig" | "context" | "namespace"> &
  ReportOptions & { allNamespaces?: boolean };

const NAMESPACES_AT_ONCE = 3;

/** With a name, just that one. Its user need not be allowed to read the Namespace itself. */
async function namespacesOf(client: Client, name: string | undefined): Promise<string[]> {
  try {
    if (name === undefined)
      return (await client.list({ resource: NAMESPACES })).filter((one) => !isTerminating(one)).map(nameOf);
    if (await client.get({ resource: NAMESPACES, name })) return [name];
  } catch (cause) {
    if (!hasCode(cause, 403)) throw new Error(`cannot use the cluster: ${messageOf(cause)}`, { cause });
    if (name !== undefined) return [name];
    throw new Error(`-A takes the right to list namespaces, so name one with -n: ${cause.message}`, { cause });
  }
  throw new Error(`there is no namespace ${quote(name)}`);
}

const onFault = (_: unknown, fault: unknown): Reported[] => [
  warning("unchecked", [], `preflight met a bug in Pratique: ${describeFault(fault).error}`),
];

const itemsIn = ({ ref: { namespace, name }, object, findings }: Audited): Item[] =>
  findings.flatMap((finding) => itemsOf(finding, { kind: object?.kind, namespace, name: name || undefined }));

export async function run(options: AuditOptions): Promise<number> {
  // Left to itself, V8 lets garbage take more memory than all that is in use, and is no faster for it.
  for (const flag of ["--heap-growing-percent=30", "--semi-space-growth-factor=1"]) setFlagsFromString(flag);
  const preflight = suiteFor(DEFAULTS).preflight as Preflight;
  const connection = await connectionOf(options);
  const client = new Client(connection);
  const namespaces = await namespacesOf(client, options.allNamespaces ? undefined : namespaceOf(options, connection));

  const newReader = readersFor(client, preflight);
  const done = { objects: 0, namespaces: 0 };
  const progress = progressLine(
    () => `checked ${count(done.objects, "object")}, in ${done.namespaces} of ${count(namespaces.length, "namespace")}`,
  );
  const lists = await pLimit(NAMESPACES_AT_ONCE)
    .map(namespaces, async (namespace) => {
      const onChecked = (): number => done.objects++;
      const audited = await auditNamespace({
        preflight,
        reader: newReader(),
        namespace,
        level: "strict",
        onChecked,
        onFault,
      });
      done.namespaces++;
      return audited
        .flatMap(itemsIn)
        .sort((a, b) => compareText(`${a.kind ?? ""}/${a.name ?? ""}`, `${b.kind ?? ""}/${b.name ?? ""}`));
    })
    .finally(progress.end);

  const items = withUncheckedOnce(lists.flat());
  // An audit that saw nothing must not pass.
  const unread = items.find(({ message }) => message.includes(`could not read ${DEPLOYMENTS}`));
  if (done.objects === 0 && unread) throw new Error(unread.message);
  process.exitCode = exitCodeFor(items);
  process.stdout.write(report(options.format, items, summaryOf(done.objects, items)));
  return process.exitCode;
}
