import { randomBytes } from "node:crypto";
import { parentPort, workerData } from "node:worker_threads";
import type { Issued } from "./certificate-rotation.ts";
import { makeAuthority, makeLeaf, type Validity } from "./certificates.ts";

const { host, validity } = workerData as { host: string; validity: Validity };
// Two authorities share a bundle during a rotation, and some clients try only the first of a name.
const authority = await makeAuthority(`pratique ${randomBytes(4).toString("hex")}`, validity);
parentPort?.postMessage({ ...(await makeLeaf(authority, [host], validity)), ca: authority.cert } satisfies Issued);
