// What the pod has mounted: the KubeCluster's credentials, and the administrator's module, site files and volume for snapshots.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { refusal } from "./contract.ts";
import { run } from "./programs.ts";

export const CREDENTIALS = "/pratique/credentials";
export const MODULE = "/module";
export const SNAPSHOTS = "/snapshots";
const SITE = "/site";

/** A folder's entries, without those that the kubelet keeps in a volume for itself. */
export const entriesOf = (folder: string): string[] =>
  existsSync(folder) ? readdirSync(folder).filter((name) => !name.startsWith("..")) : [];

const textOf = (path: string): string | undefined => (existsSync(path) ? readFileSync(path, "utf8") : undefined);

export const credential = (name: string): string | undefined => textOf(join(CREDENTIALS, name));

export const siteFile = (name: string): string | undefined => textOf(join(SITE, name));

export const siteFiles = (prefix: string): { name: string; text: string }[] =>
  entriesOf(SITE)
    .filter((name) => name.startsWith(prefix))
    .sort()
    .map((name) => ({ name: name.slice(prefix.length), text: siteFile(name) ?? "" }));

// Node reads no YAML, and Ansible has brought a Python that does.
const TO_JSON = "import json, sys, yaml; print(json.dumps(list(yaml.safe_load_all(sys.stdin)), default=str))";

/** Those of the site's kubeadm.yaml. */
export async function siteDocuments(): Promise<unknown[]> {
  const stdin = siteFile("kubeadm.yaml");
  if (stdin === undefined) return [];
  const { ok, stdout } = await run("/usr/bin/python3", ["-c", TO_JSON], { stdin, quiet: true });
  if (!ok) throw refusal("the recipe's site file kubeadm.yaml is not valid YAML");
  return JSON.parse(stdout) as unknown[];
}

export interface Login {
  user: string;
  keyFile: string;
  publicKey: string;
}

export async function loginIn(work: string): Promise<Login> {
  const user = credential("user")?.trim() ?? "root";
  if (!/^[a-z_][\w.-]{0,31}$/i.test(user)) throw refusal(`the credentials' key "user" is not a user's name`);
  const key = credential("ssh-privatekey");
  if (key === undefined) throw refusal('the credentials need the key "ssh-privatekey"');
  const keyFile = join(work, "key");
  // ssh cannot read a key whose last line is not ended.
  writeFileSync(keyFile, `${key.trim()}\n`, { mode: 0o600 });
  const { ok, stdout } = await run("ssh-keygen", ["-y", "-P", "", "-f", keyFile], { quiet: true });
  if (!ok) throw refusal(`the credentials' key "ssh-privatekey" must be a private key with no passphrase`);
  return { user, keyFile, publicKey: stdout.trim() };
}
