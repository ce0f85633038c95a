import type { KubeObject } from "../api/object.ts";
import type { Write } from "../api/write.ts";

export type Path = (string | number)[];

/** Something that a writer may or may not do, as RBAC words it. */
export interface Access {
  verb: string;
  resource: string;
  subresource?: string;
  /** Cluster-wide if absent. */
  namespace?: string;
  name?: string;
  /** A ClusterRole of Pratique's that gives this access, for denials to suggest. */
  role?: string;
}

/** What a finding is about. Programs match on it, so it never changes. docs/reference/findings.md lists them all. */
export type Code = Lowercase<string>;

/** A message about one field. It names the value and the way out. */
export interface FieldMessage {
  path: Path;
  message: string;
}

export interface Problem extends FieldMessage {
  code: Code;
  /** As an error, it keeps its writer from what is someone else's to allow, so it refuses even under `warn`. */
  isAboutRights?: boolean;
  /** It is a warning only because of `--enforcement warn`. */
  wouldDeny?: boolean;
}

/** Says that a part of a desired object comes from a field of its owner. */
export interface Origin {
  at: Path;
  from: Path;
  /** `copy` has the same shape in both. `patch` overrides whatever was there. */
  how?: "copy" | "patch";
}

/** An object that the write will lead to. The message is its name, and the path is where it comes from. */
export interface DryRun extends FieldMessage {
  object: KubeObject;
  origins?: Origin[];
  write: Write;
  /** What the controller would go on with, if that were refused as invalid. */
  second?: () => Write | undefined;
  /** What the stored object led to. A fault that this has too is only a warning. */
  before?: Write;
  /** Every fault is only a warning. */
  warns: boolean;
}

export type Finding =
  | ({ is: "error" } & Problem)
  | ({ is: "warning" } & Problem)
  /** The write is allowed only if its writer has this access. The message says what it is for. With `isForErrors`, a valid object might not take it. */
  | ({ is: "requirement"; access: Access; isForErrors?: boolean } & FieldMessage)
  /** The write is allowed only if the API server would take this object. Tried once all else has passed. */
  | ({ is: "dry-run" } & DryRun)
  /** What the write will bring about. Only the writer of a dry run is told. */
  | ({ is: "note" } & FieldMessage);

/** How many problems a denial lists. The rest are only counted. */
export const MAX_SHOWN = 100;

export const asError = (problem: Problem): Finding & Problem => ({ ...problem, is: "error" });
export const asWarning = (problem: Problem): Finding & Problem => ({ ...problem, is: "warning" });
export const error = (code: Code, path: Path, message: string): Finding & Problem => asError({ code, path, message });
export const warning = (code: Code, path: Path, message: string): Finding & Problem =>
  asWarning({ code, path, message });
export const aboutRights = <P extends Problem>(problem: P): P => ({ ...problem, isAboutRights: true });
export const note = (message: string): Finding => ({ is: "note", path: [], message });
export const requirement = (path: Path, access: Access, message: string): Finding => ({
  is: "requirement",
  path,
  access,
  message,
});

export const only = <Is extends Finding["is"]>(is: Is, findings: Finding[]): Extract<Finding, { is: Is }>[] =>
  findings.filter((finding): finding is Extract<Finding, { is: Is }> => finding.is === is);

export const hasError = (findings: Finding[]): boolean => findings.some(({ is }) => is === "error");

/** A path as Kubernetes writes it: `spec.ports[0].name`, `metadata.annotations[pratique.dev/stamp]`. */
export function fieldOf(path: Path): string {
  const steps = path.map((step) => (typeof step === "string" && /^[a-z]\w*$/i.test(step) ? `.${step}` : `[${step}]`));
  return steps.join("").replace(/^\./, "");
}

/** A message on one line. An annotation goes by its key alone, since warnings and status are short of room. */
export function lineOf({ path, message }: FieldMessage): string {
  if (path.length === 0) return message;
  return `${path.length === 3 && path[1] === "annotations" ? String(path[2]) : fieldOf(path)}: ${message}`;
}

/** The message with its code at the end or, so that a command there can be pasted, before the clause that has that. */
export function withCode({ code, path, message }: FieldMessage & { code?: Code }): FieldMessage {
  const command = message.search(/(run|with|first): (kubectl|pratique) /);
  const at = command === -1 ? -1 : message.lastIndexOf("; ", command);
  const [head, rest] = at === -1 ? [message, ""] : [message.slice(0, at), message.slice(at)];
  return { path, message: code === undefined ? message : `${head} [${code}]${rest}` };
}

/** Who is writing, as the API server authenticated them. */
export interface User {
  username?: string;
  uid?: string;
  groups?: string[];
  extra?: Record<string, string[]>;
}
