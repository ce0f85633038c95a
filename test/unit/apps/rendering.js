import { installationKey } from "../../../dist/api/installation-key.js";
import { found, MISSING, overlay } from "../../../dist/api/view.js";
import { Budget } from "../../../dist/features/apps/budget.js";
import { render } from "../../../dist/features/apps/pipeline.js";
import { lineOf } from "../../../dist/framework/finding.js";
import { reviewApp } from "../../support/apps.js";
import { refOf } from "../../support/kube.js";

const EMPTY = { get: async () => MISSING, list: async () => found([]) };
const key = installationKey(Buffer.alloc(32));
const viewOf = (objects) =>
  overlay(
    objects.map((object) => ({ ref: refOf(object), object })),
    EMPTY,
  );
const plain = (object) => JSON.parse(JSON.stringify(object));
export const rendered = (object, others = [], more = {}) =>
  render(
    { view: viewOf(others.map(plain)), key, clusterDomain: "cluster.local", budget: new Budget(), ...more },
    plain(object),
  );
export const objectOf = ({ desired }, kind) => desired.find(({ object }) => object.kind === kind).object;

export async function errorsIn(object) {
  const findings = await reviewApp({ ref: refOf(object), object: plain(object), view: EMPTY, key });
  return findings.filter(({ is }) => is === "error").map(lineOf);
}
