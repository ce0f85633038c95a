// What several stages do on a control node.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Located } from "./inventory.ts";
import type { Session } from "./session.ts";

const SHIPPED = join(import.meta.dirname, "../tools");
export const TOOLS = "/etc/pratique/bin";

const WRITE_FILES = `
import json, os, sys
os.makedirs(sys.argv[1], exist_ok=True)
for name, text in json.load(sys.stdin).items():
    path = os.path.join(sys.argv[1], name)
    with open(path + ".new", "w") as file: file.write(text)
    os.chmod(path + ".new", 0o755)
    os.replace(path + ".new", path)
`;

/** Each stage that uses them does this, since an earlier recipe may have built the node. */
export async function installTools({ ssh }: Session, node: Located): Promise<void> {
  const files = readdirSync(SHIPPED).map((name) => [name, readFileSync(join(SHIPPED, name), "utf8")] as const);
  await ssh(node, ["/usr/bin/python3", "-c", WRITE_FILES, TOOLS], { stdin: JSON.stringify(Object.fromEntries(files)) });
}

/** A playbook must have written the cluster's configuration there. */
export const issueKubeconfig = ({ ssh }: Session, node: Located): Promise<string> =>
  ssh(node, [
    ...["kubeadm", "kubeconfig", "user", "--client-name=pratique", "--org=kubeadm:cluster-admins"],
    "--config=/etc/pratique/kubeadm.yaml",
  ]);
