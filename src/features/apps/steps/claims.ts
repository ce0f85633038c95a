import { milliOf } from "../../../api/quantity.ts";
import { CLAIMS, shortName } from "../../../api/resources.ts";
import type { Origin, Path } from "../../../framework/finding.ts";
import { hasClaimTemplates } from "../pod/mounts.ts";
import { copied, derived, type Request, type Step } from "../request.ts";
import { checkQuantity, derivedName, each, refuseRepeats } from "../rules.ts";
import type { Spec } from "../schema/app.ts";

interface Claim {
  name: string;
  spec: { accessModes: string[]; storageClassName?: string; resources: { requests: { storage: string } } };
  path: Path;
  origins: Origin[];
}

export const volumeClaimsOf = ({ spec: { volumes = [] } }: Request): Claim[] =>
  volumes.map(({ name, size, storageClassName, accessModes = ["ReadWriteOnce"] }, i) => {
    const path = ["spec", "volumes", i];
    const spec = { accessModes, storageClassName, resources: { requests: { storage: String(size) } } };
    const origins = [
      derived(["spec", "resources"], [...path, "size"]),
      ...copied(["spec"], path, ["accessModes", "storageClassName"]),
    ];
    return { name, spec, path, origins };
  });

export const hasExclusiveClaim = ({ volumes = [] }: Spec): boolean =>
  volumes.some(({ accessModes }) => !accessModes?.some((mode) => mode.endsWith("Many")));

/** A claim cannot shrink, so one that someone has grown keeps its size. */
async function keepSize(request: Request, name: string, { spec, path }: Claim): Promise<void> {
  const { requests } = spec.resources;
  const read = await request.context.view.get({ resource: CLAIMS, namespace: request.namespace, name });
  const stored = read.is === "found" ? read.value.spec?.resources?.requests?.storage : undefined;
  if (stored === undefined || (milliOf(stored) ?? 0) <= (milliOf(requests.storage) ?? Infinity)) return;
  const message = `${shortName({ resource: CLAIMS, name })} has ${stored} and cannot shrink, so it keeps that`;
  request.warn("no-effect", [...path, "size"], message);
  requests.storage = stored;
}

export const claims: Step = async (request) => {
  refuseRepeats(request, each(request.spec.volumes, ["spec", "volumes"], "name"));
  for (const claim of volumeClaimsOf(request)) {
    const { spec, path, origins } = claim;
    checkQuantity(request, spec.resources.requests.storage, [...path, "size"]);
    const name = derivedName(request, claim.name, [...path, "name"], "claim");
    if (hasClaimTemplates(request)) continue;
    await keepSize(request, name, claim);
    request.add(CLAIMS, { name, spec }, { path, origins });
  }
};
