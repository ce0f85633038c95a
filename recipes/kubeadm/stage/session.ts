// A stage's access to the cluster's machines, by Ansible and by plain SSH.
import { lookup } from "node:dns/promises";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { StageInput } from "./contract.ts";
import { credential, loginIn, siteDocuments, siteFile, siteFiles } from "./files.ts";
import {
  asData,
  inventoryOf,
  knownHosts,
  leavingAddresses,
  locatedNodes,
  namesToResolve,
  type Located,
  type Resolved,
} from "./inventory.ts";
import { ansibleMessage } from "./messages.ts";
import { mapConcurrently, run } from "./programs.ts";
import { dnsSettings } from "./site.ts";
import { answers, sshAs, type Ssh } from "./ssh.ts";

const PLAYBOOKS = join(import.meta.dirname, "../ansible");

export interface Session {
  input: StageInput;
  work: string;
  /** Every node of `target` and `current` that has an address. */
  nodes: Located[];
  /** The addresses of the machines that are leaving and do not answer. */
  silent: string[];
  ssh: Ssh;
  /** Runs a playbook, with these groups besides the inventory's own. */
  play: (name: string, groups?: Record<string, Located[]>, variables?: object) => Promise<void>;
}

async function resolve(names: string[]): Promise<Resolved> {
  const found = await Promise.allSettled(names.map((name) => lookup(name, { family: 4 })));
  return Object.fromEntries(
    found.flatMap((one, i) => (one.status === "fulfilled" ? [[names[i] ?? "", one.value.address]] : [])),
  );
}

export async function openSession(input: StageInput, work: string): Promise<Session> {
  const login = await loginIn(work);
  const [hostKeys, inventory] = [join(work, "known_hosts"), join(work, "inventory.json")];
  writeFileSync(hostKeys, knownHosts(input, credential("known_hosts") ?? ""));
  const { IMAGE_REPOSITORY = "", IMAGE_LAYOUT, PACKAGE_REPOSITORY = "" } = process.env;
  const settings = {
    ansible_user: login.user,
    ansible_become: login.user !== "root",
    ansible_ssh_private_key_file: login.keyFile,
    ansible_ssh_common_args: `-o UserKnownHostsFile=${hostKeys}`,
    image_repository: IMAGE_REPOSITORY,
    package_repository: PACKAGE_REPOSITORY,
    // A site's mistake must not keep a cluster from being deleted.
    dns: input.operation === "destroy" ? {} : dnsSettings(await siteDocuments(), IMAGE_REPOSITORY, IMAGE_LAYOUT),
    site_kubeadm: siteFile("kubeadm.yaml") ?? "",
    site_network: siteFile("network.yaml") ?? "",
    site_patches: siteFiles("patch-"),
    site_addons: siteFiles("addon-"),
  };
  const resolved = await resolve(namesToResolve(input));
  const doubtful = await mapConcurrently(leavingAddresses(input), async (one) => ((await answers(one)) ? [] : [one]));
  const silent = doubtful.flat();
  if (silent.length > 0) console.log(`leaving, and not answering: ${silent.join(", ")}`);

  const play: Session["play"] = async (name, groups = {}, variables = {}) => {
    writeFileSync(inventory, asData(inventoryOf(input, resolved, { ...settings, ...variables }, { groups, silent })));
    const env = { HOME: work, ANSIBLE_HOME: work, ANSIBLE_CONFIG: join(PLAYBOOKS, "ansible.cfg") };
    const args = ["--inventory", inventory, join(PLAYBOOKS, `${name}.yml`)];
    const { ok, stdout, stderr } = await run("ansible-playbook", args, { env });
    if (!ok) throw new Error(ansibleMessage(stdout + stderr));
  };
  return { input, work, nodes: locatedNodes(input, resolved), silent, ssh: sshAs(login, hostKeys, work), play };
}
