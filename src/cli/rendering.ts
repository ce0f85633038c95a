import { stringifyJson, withValueAt } from "../api/json.ts";
import { refKey, withMetadata, type KubeObject, type Ref } from "../api/object.ts";
import { CONFIG_MAPS, NAMESPACES, SERVICES, shortName } from "../api/resources.ts";
import { overlay, type View } from "../api/view.ts";
import { treeOf } from "../features/apps/admission/tree.ts";
import { FULL_BUDGET, TOO_MUCH_WORK, within } from "../features/apps/budget.ts";
import { EMPTY_CLUSTER, PUBLIC_KEY, standaloneOf } from "../features/apps/offline.ts";
import type { Rendered, Request } from "../features/apps/request.ts";
import { APP_PROFILES, APPS } from "../features/apps/resources.ts";
import { asError, asWarning, error, warning, type Finding, type Problem } from "../framework/finding.ts";
import { withFiles, type Placed } from "./located.ts";

/** What an App and its descendants become. Each path is a field of that App. */
export interface Rendering {
  app: Placed;
  /** With the child Apps themselves. */
  desired: Rendered[];
  findings: Finding[];
  isResolved: boolean;
}

export interface RenderSettings {
  clusterDomain: string;
  /** For Apps that name none. */
  namespace: string | undefined;
}

/** No Secrets, whose data would show through a Job's name, and no workloads, which would be taken for what runs. */
const CONSULTED = [APPS, APP_PROFILES, NAMESPACES, SERVICES, CONFIG_MAPS];

const isUnresolved = ({ message }: Problem): boolean => message.startsWith("waiting for the service");

/** That the files are not a whole cluster is no news. */
const isNews = ({ code }: Problem): boolean => code !== "missing-object" && code !== "unchecked";

function findingsOf({ errors, waits, troubles, warnings, desired }: Request): (Finding & Problem)[] {
  const unresolved = waits
    .filter(isUnresolved)
    .map(({ code, path, message }) =>
      warning(
        code,
        path,
        `${message.replace("waiting for ", "")} is not in the files, so the expression stays as it is`,
      ),
    );
  const valueless = desired
    .filter(({ randomLength }) => randomLength !== undefined)
    .map(({ ref, path }) =>
      warning("missing-key", path, `${shortName(ref)} is printed with no values; only the controller generates them`),
    );
  const others = [...waits, ...troubles, ...warnings].filter(isNews).map(asWarning);
  return [...errors.map(asError), ...unresolved, ...valueless, ...others];
}

async function renderingOf(app: Placed, view: View, { clusterDomain }: RenderSettings): Promise<Rendering> {
  const root = withMetadata(app.object, { namespace: app.ref.namespace });
  const setting = { view, key: PUBLIC_KEY, clusterDomain, isPreview: true };
  const tree = await within(FULL_BUDGET, (budget) => treeOf({ ...setting, budget }, root, undefined));
  if (!tree) return { app, desired: [], findings: [error("too-large", ["spec"], TOO_MUCH_WORK)], isResolved: true };
  return {
    app,
    desired: tree.flatMap(({ request, place }) => request.desired.map((one) => ({ ...one, path: place(one.path) }))),
    findings: tree.flatMap(({ request, place }) =>
      findingsOf(request).map((one) => ({ ...one, path: place(one.path) })),
    ),
    isResolved: !tree.some(({ request }) => request.waits.some(isUnresolved)),
  };
}

/** Applied together, the later object would silently replace the earlier. */
function refuseDuplicates(renderings: Rendering[]): void {
  const makers = new Map<string, Placed>();
  for (const { app, desired, findings } of renderings) {
    const claims: { ref: Ref; path: Rendered["path"] }[] = [{ ref: app.ref, path: ["metadata", "name"] }, ...desired];
    for (const { ref, path } of claims) {
      const maker = makers.get(refKey(ref)) ?? app;
      makers.set(refKey(ref), maker);
      if (maker === app) continue;
      const message = `${shortName(ref)} also comes from ${shortName(maker.ref)} in ${maker.file}; rename one`;
      findings.push(error("duplicate", path, message));
      break;
    }
  }
}

/** Renders each App among the files. */
export async function renderAll(files: Placed[], settings: RenderSettings): Promise<Rendering[]> {
  const view = withFiles(
    files.filter(({ ref }) => CONSULTED.includes(ref.resource)),
    EMPTY_CLUSTER,
  );
  const renderings: Rendering[] = [];
  for (const app of files.filter(({ ref }) => ref.resource === APPS))
    renderings.push(await renderingOf(app, view, settings));

  // A reference may lead to what another App makes: a child, or a Service of another name.
  const made = renderings.flatMap(({ desired }) => desired.filter(({ ref }) => CONSULTED.includes(ref.resource)));
  const fuller = overlay(made, view);
  for (const [i, { app, isResolved }] of renderings.entries())
    if (!isResolved) renderings[i] = await renderingOf(app, fuller, settings);
  refuseDuplicates(renderings);
  return renderings;
}

/** The objects to print. A child App is not among them, since its own objects are. */
export function objectsOf(
  { app, desired }: Rendering,
  settings: RenderSettings,
): { objects: KubeObject[]; findings: Finding[] } {
  const objects = desired.filter(({ ref }) => ref.resource !== APPS).map(standaloneOf);
  if (app.object.metadata.namespace || settings.namespace) return { objects, findings: [] };
  const domain = `.${app.ref.namespace ?? ""}.svc.${settings.clusterDomain}`;
  const isAssumed = stringifyJson(objects).includes(domain) && !stringifyJson(app.object).includes(domain);
  const message = `is not given, so addresses end in "${domain}"; for another namespace, use -n`;
  return {
    objects: objects.map((object) => withValueAt(object, ["metadata", "namespace"], undefined)),
    findings: isAssumed ? [warning("unchecked", ["metadata", "namespace"], message)] : [],
  };
}
