import { contentOf, sameContent } from "../../api/content.ts";
import { storedHealth } from "../../api/health.ts";
import { sameJson } from "../../api/json.ts";
import { FIELD_MANAGER, isLocal, LOCAL, nameOrStandIn, refKey, type KubeObject, type Ref } from "../../api/object.ts";
import { SECRETS, shortName } from "../../api/resources.ts";
import { jobsNamespace } from "../../api/settings.ts";
import { compareText, count, printable } from "../../api/text.ts";
import { dryRunAll } from "../../apply/dry-run.ts";
import { isSubject } from "../../controller/subjects.ts";
import { ownerOfLastGood } from "../../features/replication/rollout/last-good.ts";
import { enforced } from "../../framework/enforcement.ts";
import { error, fieldOf, hasError, warning, type Finding } from "../../framework/finding.ts";
import { dryRun } from "../../kube/dry-run.ts";
import { mutateObject, validateObject } from "../checks/admit.ts";
import { validateSecretTemplate } from "../checks/secret-templates.ts";
import { typosInBuiltInType } from "../checks/unknown-kinds.ts";
import { suiteFor } from "../features.ts";
import { readInputs, type InputOptions } from "../files/index.ts";
import { openLive, type Live, type LiveOptions } from "../live.ts";
import { itemsFor, place, subjectOf, type Placed } from "../located.ts";
import { settingsOf } from "../options.ts";
import { diffOf } from "../plan/diff.ts";
import { follow } from "../plan/follow.ts";
import { afterApply, appliedBy, lastApplied } from "../plan/merge.ts";
import { Overlay, type Altered } from "../plan/overlay.ts";
import { addLivePreflight, pastPreflight } from "../plan/preflight.ts";
import { previewFor } from "../plan/preview.ts";
import { inVersionOf, tryOut, type Simulation } from "../plan/server.ts";
import { exitCodeFor, itemsOf, report, textLine, type ReportOptions } from "../report/index.ts";

type PlanOptions = LiveOptions & InputOptions & ReportOptions;

/** An object of the files, with the one that is stored and what applying it gives before admission. */
type Entry = Placed & { old: KubeObject | undefined; sent: KubeObject; findings: Finding[] };

async function entryOf(live: Live, placed: Placed): Promise<Entry> {
  const client = await live.clientFor(LOCAL);
  const served = await client.discovery.served(placed.ref.resource).catch(() => undefined);
  const name = nameOrStandIn(placed.object);
  const ref = { ...placed.ref, name, namespace: served?.namespaced === false ? undefined : placed.ref.namespace };
  const { status, stringData, ...given } = placed.object;
  const content = ref.resource === SECRETS ? contentOf(SECRETS, placed.object) : { stringData };
  const object = { ...given, ...content, metadata: { ...given.metadata, name, namespace: ref.namespace } };

  // The view keeps this answer, so all that follows sees the object in the version of its file.
  const read = await live.view.get(await inVersionOf(client, ref, object));
  const findings: Finding[] =
    read.is === "unknown" ? [warning("unchecked", [], `is shown as new, since it could not be read: ${read.why}`)] : [];
  if (!served) findings.push(...typosInBuiltInType(object));
  if (read.is !== "found") return { ...placed, ref, old: undefined, sent: object, findings };
  const old = read.value;
  const last = lastApplied(old) ?? appliedBy(old, (manager) => manager !== FIELD_MANAGER);
  return { ...placed, ref, old, sent: afterApply(ref.resource, old, object, last), findings };
}

/** Admits the objects into the overlay, as the webhooks would. One that would be refused is taken out again. */
async function admit(simulation: Simulation, entries: Entry[]): Promise<void> {
  const { suite, overlay, key, now } = simulation;
  const context = { view: overlay.view, key, now };
  const client = await simulation.clientFor(LOCAL);
  for (const { ref, sent } of entries) await overlay.put(ref, sent);
  for (const { ref, old, sent, findings } of entries) {
    const { mutated, refusals } = await mutateObject(suite, { ...context, ref, old, object: sent });
    findings.push(...refusals);
    if (!mutated) continue;
    const { stored = mutated, failure } = await tryOut(simulation, ref, old ? sent : mutated);
    if (failure) findings.push(error("rejected", [], `the API server refuses it: ${failure.message}`));
    await overlay.put(ref, stored);
  }
  for (const { ref, old, sent, findings } of entries) {
    if (hasError(findings)) continue;
    const all = await validateObject(suite, { ...context, ref, old, object: (await overlay.current(ref)) ?? sent });
    // Sent by a user, an object that Pratique admits would be judged without the other files.
    const dryRuns = all.filter(
      (finding) => finding.is === "dry-run" && !isSubject(suite, finding.write.ref.resource, finding.object),
    );
    findings.push(...all);
    if (!all.some((one) => one.is === "error" || (one.is === "warning" && one.wouldDeny)))
      findings.push(...enforced(suite, await dryRunAll(dryRuns, (request) => dryRun(client, pastPreflight(request)))));
  }
  for (const { ref, findings } of entries) if (hasError(findings)) overlay.forget(ref);
  // It is the Secret that would be refused, and not the object with its template.
  for (const { ref, sent, findings } of entries)
    findings.push(...(await validateSecretTemplate(suite, { ...context, ref, object: sent })));
}

function remarksOn(entry: Entry): string[] {
  return entry.findings.flatMap((finding) => {
    const { is, path, message } = finding;
    const subject = subjectOf(entry, path);
    if (is !== "note") return itemsOf(finding, subject).map(textLine);
    // A note with no field sums up the object's writes, which the diff shows in full.
    return path.length > 0 ? textLine({ ...subject, severity: is, field: fieldOf(path), message }) : [];
  });
}

function titleOf(ref: Ref): string {
  const where = [isLocal(ref) ? undefined : ref.cluster, ref.namespace].filter(Boolean).join("/");
  return `${shortName(ref)}${where && ` in ${where}`}`;
}

async function previewsOf(simulation: Simulation, entries: Entry[]): Promise<string[]> {
  const lines: string[] = [];
  for (const { ref, old, sent, findings } of entries) {
    const isChange = !old || !sameContent(ref.resource, old, sent);
    const notes = isChange && !hasError(findings) ? await previewFor(simulation, { ref, old, object: sent }) : [];
    lines.push(...notes.map((note) => `  ${titleOf(ref)}: ${note}`));
  }
  return lines;
}

const WITHOUT_KEY =
  "warning: you may not read the Secrets in Pratique's namespace, so replicated objects and hashes of Secrets may wrongly show as changed";

const VERBS = ["create", "update", "delete"] as const;

function changeOf(altered: Altered): { verb: (typeof VERBS)[number]; lines: string[] }[] {
  const { ref, before, after } = altered;
  const verb = !after ? "delete" : before ? "update" : "create";
  const lines = after ? diffOf(altered) : [];
  const isNothing = verb === "update" ? lines.length === 0 : !before && !after;
  return isNothing ? [] : [{ verb, lines: [`${verb} ${titleOf(ref)}`, ...lines] }];
}

const COLOURS: [RegExp, number][] = [
  [/^\+ /, 32],
  [/^- /, 31],
  [/^(create|update|delete) /, 1],
];

function paint(line: string): string {
  const code = process.stdout.isTTY && process.stdout.hasColors() && COLOURS.find(([start]) => start.test(line))?.[1];
  return code ? `\u001b[${code}m${printable(line)}\u001b[0m` : printable(line);
}

export async function run(options: PlanOptions): Promise<number> {
  const settings = settingsOf(options);
  const suite = suiteFor(settings);
  const { objects, problems } = await readInputs(options);
  const live = await openLive(options);
  const simulation = { ...live, suite, overlay: new Overlay(live.view) };
  const entries = await Promise.all(place(objects, live.namespace).map((placed) => entryOf(live, placed)));
  await admit(simulation, entries);
  const previews = options.format === "text" ? await previewsOf(simulation, entries) : [];
  const { passes, backlog } = await follow(simulation, settings.namespace);
  if (suite.preflight) await addLivePreflight(suite.preflight, simulation, entries);
  const items = [...problems, ...entries.flatMap((entry) => itemsFor(entry, entry.findings))];
  process.exitCode = exitCodeFor(items);
  // The diff is not moved to standard error: GitHub's runner would obey workflow commands in objects' values there too.
  if (options.format !== "text") {
    process.stdout.write(report(options.format, items));
    return process.exitCode;
  }

  const given = new Set(entries.map(({ ref }) => refKey(ref)));
  const isGiven = ({ ref }: Altered): boolean => given.has(refKey(ref));
  const isOwnRecord = ({ ref, before, after = before }: Altered): boolean =>
    ref.namespace === jobsNamespace(settings) ||
    (after !== undefined && ownerOfLastGood(settings, ref, after) !== undefined);
  // Writes are made side by side, so their order is chance.
  const following = simulation.overlay.altered
    .filter((one) => !isGiven(one) && !backlog.has(refKey(one.ref)) && !isOwnRecord(one))
    .sort((a, b) => compareText(titleOf(a.ref), titleOf(b.ref)));
  const changes = [...simulation.overlay.altered.filter(isGiven), ...following].flatMap(changeOf);
  const outlook: string[] = [];
  for (const { ref, unreadable } of passes) {
    const objects = [await simulation.overlay.original(ref), await simulation.overlay.current(ref)];
    const [before, after] = objects.map((object) => object && storedHealth(ref.resource, object));
    const { state = "ready", message } = after ?? {};
    if (state !== "ready" && (given.has(refKey(ref)) || !sameJson(before, after)))
      outlook.push(
        `  ${titleOf(ref)}: ${unreadable ? `cannot be told with your rights: ${unreadable}` : `${state}: ${message}`}`,
      );
  }
  const followed = new Set(following.map(({ ref }) => refKey(ref)));
  const later = passes
    .flatMap(({ ref: owner, deletions }) =>
      deletions.filter(({ ref }) => given.has(refKey(owner)) || followed.has(refKey(ref))),
    )
    .map(({ ref, deletesAt }) => `  ${titleOf(ref)}: at ${deletesAt}`)
    .sort(compareText);
  const errors = items.filter(({ severity }) => severity === "error").length;
  const tally = VERBS.map((verb) => `${changes.filter((change) => change.verb === verb).length} to ${verb}`);
  if (later.length > 0) tally.push(`${later.length} to delete later`);
  const paragraphs = [
    ...changes.map(({ lines }) => lines),
    later.length > 0 ? ["Due to be deleted later, if this is applied now:", ...later] : [],
    previews.length > 0 ? ["Stages and restarts:", ...previews] : [],
    outlook.length > 0 ? ["Right after these writes:", ...outlook] : [],
    [
      ...problems.map(textLine),
      ...entries.flatMap(remarksOn),
      ...(live.hasKey || changes.length + outlook.length === 0 ? [] : [WITHOUT_KEY]),
      [...tally, ...(errors > 0 ? [count(errors, "error")] : [])].join(", "),
    ],
  ];
  const texts = paragraphs.filter((lines) => lines.length > 0).map((lines) => `${lines.map(paint).join("\n")}\n`);
  process.stdout.write(texts.join("\n"));
  return process.exitCode;
}
