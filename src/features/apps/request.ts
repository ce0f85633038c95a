import type { SigningKey } from "../../api/installation-key.ts";
import { parseJson, stringifyJson } from "../../api/json.ts";
import { nameOf, type KubeObject, type Labels, type ObjectMeta, type Ref } from "../../api/object.ts";
import { IGNORE } from "../../api/preflight.ts";
import { shortName } from "../../api/resources.ts";
import type { Read } from "../../api/view.ts";
import type { Context } from "../../framework/feature.ts";
import { lineOf, MAX_SHOWN, type Code, type Origin, type Path, type Problem } from "../../framework/finding.ts";
import type { Restart } from "../../framework/restart.ts";
import { MAX_VALUES, sizeOf, TOO_LARGE, type Budget } from "./budget.ts";
import type { ServiceStatus, Used } from "./crd.ts";
import type { OwnService } from "./own-services.ts";
import { labelsOf } from "./ownership.ts";
import type { Profile } from "./profiles/profile.ts";
import { servedAs } from "./resources.ts";
import type { Spec } from "./schema/app.ts";

export interface RenderContext extends Pick<Context, "view" | "key"> {
  clusterDomain: string;
  budget: Budget;
  /** Nothing will come of it, so it is to give all that the App leads to in the end. */
  isPreview?: boolean;
}

/** An object is later compared, hashed and sent as well. */
const COST_OF_AN_OBJECT = 2;

/** An object that the App should have. */
export interface Rendered {
  ref: Ref;
  object: KubeObject;
  /** The App's field that asks for it. */
  path: Path;
  origins: Origin[];
  /** The number of pods to start with, where an autoscaler has the say after that. */
  initialReplicas?: number;
  /** For a Secret whose values are to be generated, how long they are. */
  randomLength?: number;
  /** It is not to be written yet. One of the `waits` says why, unless it waits for another of the App's objects. */
  isHeld?: boolean;
}

type Fields = Pick<ObjectMeta, "name" | "labels" | "annotations"> & { spec?: object; stringData?: Labels };

export const derived = (at: Path, from: Path): Origin => ({ at, from });

/** Fields that have the same name and shape in both. */
export const copied = (at: Path, from: Path, fields: string[]): Origin[] =>
  fields.map((field) => ({ at: [...at, field], from: [...from, field], how: "copy" }));

export const under = (prefix: Path, origins: Origin[]): Origin[] =>
  origins.map((origin) => ({ ...origin, at: [...prefix, ...origin.at] }));

/** A reference to an object that the App does not make. */
export interface Use {
  resource: string;
  name: string;
  key?: string;
  path: Path;
  /** Pods start without it. */
  optional?: boolean;
  /** A change to its content rolls the workload. */
  rolls?: boolean;
  /** The object whose pods use it. */
  by?: Rendered;
}

/** An empty list is left out, as the API server would leave it out of what it stores. */
export const unlessEmpty = <T>(list: T[] | undefined): T[] | undefined => (list?.length ? list : undefined);

/** One run of the pipeline: what each step reads from, and adds to. */
export class Request {
  readonly context: RenderContext;
  readonly app: KubeObject;
  readonly name: string;
  readonly namespace: string;
  readonly spec: Spec;

  readonly desired: Rendered[] = [];
  readonly uses: Use[] = [];
  /** Those that roll the workload as it is before patches, if there are any patches. */
  unpatchedUses?: Use[];
  used: Used[] = [];
  /** Present if content has changed that the running pods use. */
  restart?: Restart;
  readonly services = new Map<string, ServiceStatus>();
  ownServices: OwnService[] = [];
  /** The one among `desired` that runs the App's image. */
  workload?: Rendered;
  /** Stands for the content that its pods use, under a key. Absent if they use none. */
  content?: (key: SigningKey) => Promise<string>;
  /** The AppProfiles that apply, in order, if that is known. */
  profiles?: Profile[];
  /** The labels by which a Service selects its pods. */
  selector: Labels = {};

  /** They deny the App, and keep a stored one from being carried out. */
  readonly errors: Problem[] = [];
  /** What is missing but may come. They warn the writer, and may hold what needs it. */
  readonly waits: Problem[] = [];
  /** What is wrong outside the App. They warn the writer and show in its state, but hold nothing. */
  readonly troubles: Problem[] = [];
  /** For the writer alone. */
  readonly warnings: Problem[] = [];
  /** Something is not known that any object may depend on. */
  isAllHeld = false;
  readonly #refused = new Set<string>();

  constructor(context: RenderContext, app: KubeObject, spec: Spec) {
    this.context = context;
    this.app = app;
    this.name = nameOf(app);
    this.namespace = app.metadata.namespace ?? "";
    this.spec = spec;
  }

  /** Whether there is no use in looking for more errors. */
  get hasEnoughErrors(): boolean {
    return this.errors.length > MAX_SHOWN;
  }

  refuse(code: Code, path: Path, message: string): void {
    if (this.hasEnoughErrors) return;
    // Jobs share fields with the App, so the same error can come many times.
    const line = lineOf({ path, message });
    if (!this.#refused.has(line)) this.errors.push({ code, path, message });
    this.#refused.add(line);
  }

  holdAll(why?: Problem): void {
    this.isAllHeld = true;
    if (why) this.waits.push(why);
  }

  warn(code: Code, path: Path, message: string): void {
    this.warnings.push({ code, path, message });
  }

  /** An existing object in the App's namespace. */
  read(resource: string, name = this.name): Promise<Read<KubeObject>> {
    return this.context.view.get({ resource, namespace: this.namespace, name });
  }

  /** Adds an object. It takes the App's namespace, its labels, the codes that it silences and, unless it has one, its name. */
  add(
    resource: string,
    { name = this.name, labels, annotations, spec, stringData }: Fields,
    source: Omit<Rendered, "ref" | "object" | "origins"> & { origins?: Origin[] },
  ): Rendered {
    const { namespace } = this;
    const { apiVersion, kind: type } = servedAs(resource);
    const ignored = this.app.metadata.annotations?.[IGNORE];
    const metadata = {
      name,
      namespace,
      labels: { ...labels, ...labelsOf(this.name) },
      annotations: ignored === undefined ? annotations : { ...annotations, [IGNORE]: ignored },
    };
    const size = sizeOf(spec);
    this.context.budget.spend(COST_OF_AN_OBJECT * size);
    if (size > MAX_VALUES) {
      const message = `${shortName({ resource, name })} would have ${TOO_LARGE}; move some into a ConfigMap`;
      this.refuse("too-large", source.path, message);
    }
    // It stays in the list, since its writer needs the rights for it: a provider may shorten what made it too large.
    const body = size > MAX_VALUES ? {} : spec;
    // As plain JSON, so that a patch does not find members that are merely `undefined`.
    const object = parseJson(stringifyJson({ apiVersion, kind: type, metadata, spec: body, stringData })) as KubeObject;
    const rendered = { ref: { resource, namespace, name }, object, origins: [], ...source };
    this.desired.push(rendered);
    return rendered;
  }
}

export type Step = (request: Request) => void | Promise<void>;
