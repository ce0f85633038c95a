// The stage snapshot.
import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { mkdir, open, readdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Report } from "./contract.ts";
import { installTools, TOOLS } from "./control-node.ts";
import { SNAPSHOTS } from "./files.ts";
import type { Located } from "./inventory.ts";
import type { Session } from "./session.ts";
import { inspect } from "./survey.ts";

const ON_NODES = "/var/lib/pratique/snapshots";
/** As many as tools/keep-snapshot keeps. */
const KEPT = 5;

/** Gives the node that has it. */
async function saveOnAny(session: Session, nodes: Located[], name: string, problems: string[]): Promise<Located> {
  for (const node of nodes) {
    try {
      await installTools(session, node);
      await session.ssh(node, [`${TOOLS}/save-etcd`, name]);
      return node;
    } catch (error) {
      problems.unshift(error instanceof Error ? error.message : String(error));
    }
  }
  throw new Error(["no control node could save etcd", ...problems].join("; "));
}

async function download({ ssh }: Session, source: Located, name: string, path: string): Promise<void> {
  const remote = `${ON_NODES}/${name}.db`;
  const file = await open(path, "w", 0o600);
  try {
    await ssh(source, ["cat", remote], { into: file.fd });
    await file.sync();
  } finally {
    await file.close();
  }
  const hash = createHash("sha256");
  await pipeline(createReadStream(path), hash);
  const sum = await ssh(source, ["sha256sum", remote]);
  if (!sum.startsWith(hash.digest("hex"))) throw new Error(`the copy of ${name} from ${source.name} is damaged`);
}

async function keepInVolume(path: string, folder: string, name: string): Promise<void> {
  await rename(path, join(folder, `${name}.db`));
  // Their names start with the time.
  const names = (await readdir(folder)).filter((one) => /^\d{8}T\d{6}Z-.*\.db$/.test(one)).sort();
  for (const old of names.slice(0, -KEPT)) await rm(join(folder, old));
}

export async function snapshot(session: Session): Promise<Report> {
  const { input, ssh, work } = session;
  const chosen = session.nodes.filter(({ name }) => input.nodes.includes(name));
  const { facts, problems } = await inspect(session, chosen);
  // A member whose API server is not ready may have been cut off, and be behind.
  const rank = ({ name, leaving }: Located): number => (facts.get(name)?.serving ? 0 : 2) + (leaving ? 1 : 0);
  const nodes = chosen.filter(({ name }) => facts.get(name)?.joined).sort((a, b) => rank(a) - rank(b));
  const name = `${new Date().toISOString().replace(/[-:]|\.\d+/g, "")}-${(input.current ?? input.target).version}`;
  const source = await saveOnAny(session, nodes, name, problems);
  console.log(`saved ${ON_NODES}/${name}.db on ${source.name}`);

  const folder = existsSync(SNAPSHOTS) ? join(SNAPSHOTS, input.cluster.id) : work;
  const path = join(folder, "incoming");
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await download(session, source, name, path);
  for (const node of nodes.filter((one) => one !== source)) {
    try {
      await installTools(session, node);
      await ssh(node, [`${TOOLS}/keep-snapshot`, name], { stdin: createReadStream(path) });
      console.log(`copied it to ${node.name}`);
    } catch (error) {
      // A full or broken disk may be why it is leaving.
      if (!node.leaving) throw error;
    }
  }
  if (folder !== work) {
    await keepInVolume(path, folder, name);
    console.log(`copied it to ${folder}`);
  }
  return { outputs: { name } };
}
