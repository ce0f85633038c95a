import fc from "fast-check";
import { allOf, app, named, podOf, profile } from "../../../test/support/apps.js";
import { namespace } from "../../../test/support/objects.js";
import { differs, inEach, stateProblems, unmatched } from "../compare.js";
import { isBad, PLAYED } from "../kubelet.js";
import { oneIn, stepsOf } from "../ledger.js";
import { NAMES } from "../users.js";

const NS = "shop";
const LABELS = { tier: "soak" };
const PROFILE = "tier";
const PATCHED = "example.com/tier";

const STEP = {
  what: fc.constantFrom("app", "app", "app", "app", "profile"),
  name: fc.constantFrom(...NAMES),
  deletes: oneIn(6),
  migration: fc.constantFrom("none", "none", "good", "good", "good", "good", "bad"),
  hosts: fc.subarray(["a", "b"]),
  cronJobs: fc.subarray(["report", "tidy"]),
  setsTier: oneIn(3),
};

/** Each has an image of its own, whose tag says how its migration goes. Its cron jobs are due only in a leap year. */
const appFor = ({ name, migration, hosts, cronJobs, setsTier, serial }) =>
  app(NS, name, {
    image: `registry.example/${name}:${serial}-${migration}`,
    ports: ["http=80:8080"],
    pod: PLAYED,
    env: setsTier ? [{ name: "TIER", value: "own" }] : undefined,
    routes: hosts.length > 0 ? hosts.map((host) => ({ host: `${host}.${name}.example.com` })) : undefined,
    cronJobs:
      cronJobs.length > 0 ? cronJobs.map((job) => ({ name: job, schedule: `${serial % 60} 0 29 2 *` })) : undefined,
    beforeRollout: migration === "none" ? undefined : [{ name: "migrate", workload: { backoffLimit: 0 } }],
  });

const profileFor = ({ serial }) =>
  profile(PROFILE, {
    namespaceSelector: { matchLabels: LABELS },
    defaults: { env: [{ name: "TIER", value: `tier-${serial}` }] },
    patches: [
      {
        kind: "Deployment",
        patch: [{ op: "add", path: `/metadata/labels/${PATCHED.replace("/", "~1")}`, value: `tier-${serial}` }],
      },
    ],
  });

function running(object) {
  const [{ image, env }] = podOf(object).containers;
  return `${image} with ${env?.find(({ name }) => name === "TIER")?.value}`;
}

/** What matters in each kind of object that these Apps make, as a line. */
const LINES = {
  "deployments.apps": (one) =>
    `Deployment ${one.metadata.name}: ${running(one)}, labelled ${one.metadata.labels[PATCHED]}`,
  "cronjobs.batch": ({ metadata, spec }) =>
    `CronJob ${metadata.name}: ${running(spec.jobTemplate)} at ${spec.schedule}`,
  "jobs.batch": (one) => `Job: ${running(one)}, ${one.status.succeeded ?? 0} succeeded`,
  "ingresses.networking.k8s.io": ({ metadata, spec }) =>
    `Ingress ${metadata.name}: ${spec.rules.map(({ host }) => host).sort()}`,
  services: ({ metadata }) => `Service ${metadata.name}`,
};

function linesFor({ metadata: { name }, spec }, tier) {
  const runs = `${spec.image} with ${spec.env?.[0].value ?? tier}`;
  return [
    `Deployment ${name}: ${runs}, labelled ${tier}`,
    ...(spec.cronJobs ?? []).map((job) => `CronJob ${name}-${job.name}: ${runs} at ${job.schedule}`),
    ...(spec.beforeRollout ? [`Job: ${runs}, 1 succeeded`] : []),
    ...(spec.routes ? [`Ingress ${name}: ${spec.routes.map(({ host }) => host)}`] : []),
    `Service ${name}`,
  ];
}

/** Apps gain and lose migrations, routes and cron jobs, under a profile that changes, goes and comes back. */
export function apps(ledger, { kube, starts }) {
  /** Pods that started before the migration for their image and variables had succeeded. */
  function unmigrated() {
    const migrated = new Set();
    return starts.flatMap(({ namespace, image, variables, isJob, isWell }) => {
      if (namespace !== NS || image.endsWith("-none")) return [];
      const template = `${image} with ${variables.TIER}`;
      if (isJob && isWell) migrated.add(template);
      return isJob || migrated.has(template) ? [] : [`a pod of ${template} started before its migration had succeeded`];
    });
  }

  async function statusProblems(object, tier) {
    const { name } = object.metadata;
    const { status } = (await kube.get(named("App", NS, name))) ?? {};
    return [
      ...(await stateProblems(kube, object, isBad(object.spec.image) ? "error" : "ready")),
      ...differs(`the profiles of App/${name}`, status?.profiles ?? [], tier ? [PROFILE] : []),
    ];
  }

  return {
    setUp: () => ledger.put(namespace(NS, {}, LABELS)),

    async write(run) {
      for await (const it of stepsOf(STEP, run, 1200)) {
        const object = it.what === "app" ? appFor(it) : profileFor(it);
        await (it.deletes ? ledger.remove(object) : ledger.put(object));
      }
    },

    async problems() {
      const tier = ledger.get(profile(PROFILE))?.spec.defaults.env[0].value;
      // An App whose migration has failed keeps whichever earlier spec was last rolled out, so nothing of it may be bad.
      const failed = ledger.all("App").filter(({ spec }) => isBad(spec.image));
      const sound = ledger.all("App").filter((one) => !failed.includes(one));
      const owners = new Map(
        (await allOf(kube, "apps.pratique.dev", NS)).map(({ metadata }) => [metadata.uid, metadata.name]),
      );
      const ownerOf = ({ metadata }) => owners.get(metadata.ownerReferences?.[0].uid);
      const isHeldBack = (one) => failed.some(({ metadata }) => metadata.name === ownerOf(one));
      // Kubernetes' garbage collector misses an owner that is deleted and created again while its watch is down.
      const isOfNamesake = (one) =>
        !ownerOf(one) && [...owners.values()].includes(one.metadata.ownerReferences?.[0].name);
      const made = await inEach(Object.entries(LINES), async ([resource, lineOf]) =>
        (await allOf(kube, resource, NS))
          .filter((one) => !isOfNamesake(one))
          .filter((one) => !isHeldBack(one) || (resource !== "jobs.batch" && isBad(lineOf(one))))
          .map((one) => `${lineOf(one)}${ownerOf(one) ? "" : ", whose App is gone"}`),
      );
      return [
        ...unmatched(
          made,
          sound.flatMap((one) => linesFor(one, tier)),
        ),
        ...(await inEach(ledger.all("App"), (one) => statusProblems(one, tier))),
        ...unmigrated(),
      ];
    },
  };
}
