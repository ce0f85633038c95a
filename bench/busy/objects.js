import { randomBytes } from "node:crypto";
import { marksOf, refOf } from "../../test/support/kube.js";
import { namespace } from "../../test/support/objects.js";
import { inParallel } from "../rig.js";

/** New content for a Secret of 1 KB. */
export const content = () => ({ user: "registry", token: randomBytes(500).toString("hex") });

export const get = ({ cluster }, object) => cluster.client.get(refOf(object));

export const write = ({ cluster }, object, change) =>
  cluster.client.write({ manager: "bench", ref: refOf(object), ...change });

export const apply = (rig, object) => write(rig, object, { do: "apply", object });

export const createNamespaces = (rig, names, client) =>
  inParallel(names, (name) => rig.create(namespace(name), client), 32);

export async function untilInSync(rig, pratique, source, targets) {
  const message = `${targets} of ${targets} in sync`;
  await pratique.until(
    `${source.metadata.name} to say ${message}`,
    async () => marksOf(await get(rig, source)).message === message,
  );
}

export const untilExists = (rig, pratique, object) =>
  pratique.until(`${object.metadata.namespace}/${object.metadata.name}`, () => get(rig, object), 20);
