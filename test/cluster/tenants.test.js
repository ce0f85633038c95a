import fc from "fast-check";
import pLimit from "p-limit";
import { expect, onTestFinished, test } from "vitest";
import { isAllowed } from "../../dist/kube/access.js";
import { JOBS_NAMESPACE, recipeWith } from "../support/clusters.js";
import { may, tenantWith, userWith } from "../support/fixtures.js";
import { configMap } from "../support/objects.js";
import { pastQuietPeriod } from "../support/restarts.js";
import { openSandbox } from "../support/sandbox.js";
import { ACTIONS, attempt, MISTAKES } from "../support/tenants/actions.js";
import { auditOfPratique, isBookkeeping, sameSpec } from "../support/tenants/audit.js";
import { setUp } from "../support/tenants/estate.js";

const SEED = Number(process.env.TENANTS_SEED ?? 1);
const TENANTS = Number(process.env.TENANTS ?? 30);
const ENFORCEMENT = process.env.TENANTS_ENFORCEMENT ?? "deny";
const TRIED = ENFORCEMENT === "warn" ? { ...ACTIONS, ...MISTAKES } : ACTIONS;

const CONTENT_HASH = "apps.pratique.dev/content-hash";
const OWNERS = {
  [JOBS_NAMESPACE]: "clusters.pratique.dev/owner",
  "pratique-system": "rollouts.pratique.dev/replication",
};

const RESOURCES = {
  "": ["services", "services/status", "pods", "configmaps", "secrets", "serviceaccounts", "namespaces"],
  apps: ["deployments", "deployments/status", "replicasets", "statefulsets"],
  policy: ["poddisruptionbudgets"],
  batch: ["jobs", "cronjobs"],
  "pratique.dev": ["apps", "kubeclusters", "replications"],
};

const often = (yes, no) =>
  fc.oneof({ arbitrary: fc.constant(true), weight: yes }, { arbitrary: fc.constant(false), weight: no });

/** No right, every right, some verbs, or every verb but only on objects of the tenant's own. */
const rulesOn = (group, resource) =>
  fc.oneof(
    { weight: resource === "services" ? 6 : 2, arbitrary: fc.constant([]) },
    { weight: 4, arbitrary: fc.constant([may(group, resource)]) },
    {
      weight: 2,
      arbitrary: fc.subarray(["create", "patch", "delete"]).map((verbs) => [may(group, resource, ["get", ...verbs])]),
    },
    {
      weight: resource === "deployments" ? 3 : 1,
      arbitrary: fc.constant([may(group, resource, ["create"]), { ...may(group, resource), resourceNames: ["mine"] }]),
    },
  );

const tenants = fc.record({
  rules: fc
    .tuple(...Object.entries(RESOURCES).flatMap(([group, resources]) => resources.map((one) => rulesOn(group, one))))
    .map((rules) => [may("", "events", ["get"]), ...rules.flat()]),
  usesRecipes: often(1, 1),
  actions: fc.array(fc.tuple(fc.constantFrom(...Object.keys(TRIED)), fc.integer({ min: 1000, max: 9999 })), {
    minLength: 12,
    maxLength: 12,
  }),
});

const keyOf = ({ kind, namespace, name }) => `${kind} ${namespace}/${name}`;

/** The tenant's namespace, also for a write in one of its targets or in Pratique's own. */
const homeOf = ({ namespace, name, stored }) =>
  /^t\d+/.exec(namespace in OWNERS ? stored?.metadata.annotations[OWNERS[namespace]] : namespace)?.[0] ?? name;

/**
 * Why Pratique could make this write, or nothing. Each namespace has one tenant, who is the cause of all that follows
 * the set-up. `before` is the object as the administrator's own writes left it. docs/reference/security.md lists these reasons.
 */
async function reasonFor(write, before, mayDo) {
  const { verb, kind, namespace, name, stored } = write;
  const mayWrite = async (one, named) =>
    (await Promise.all(["create", "patch", "delete"].map((any) => mayDo(any, one, named)))).includes(true);
  if (isBookkeeping(write) && namespace === homeOf(write)) return "bookkeeping";
  if (namespace === JOBS_NAMESPACE)
    return (await mayDo("use", "clusterrecipes.pratique.dev", "any")) && "the right to the recipe";
  if (namespace === "pratique-system") return (await mayDo("get", "configmaps", "settings")) && "last good content";
  if (namespace !== homeOf(write)) return namespace.endsWith("-granted") && kind === "configmaps" && "the grant";
  if (await mayDo(verb, kind, verb === "create" ? undefined : name)) return `the right to ${verb}`;
  if (verb === "delete") return undefined;
  if (sameSpec(before, stored) || (before && verb === "create" && (await mayDo("patch", kind, name))))
    return "putting back";
  if (keyOf(write) === `services ${namespace}/api` && (await mayWrite("deployments.apps", "api"))) return "ports-from";
  if (
    keyOf(write) === `deployments.apps ${namespace}/worker` &&
    Object.keys(write.sent.spec.template).join() === "metadata"
  )
    return (await mayWrite("configmaps", "settings")) && "a ConfigMap that it follows";
  if (keyOf(write) !== `deployments.apps ${namespace}/shop` || !sameSpec(before, stored, CONTENT_HASH, "value"))
    return undefined;
  if (sameSpec(before, stored, CONTENT_HASH))
    return (await mayWrite("configmaps", "settings")) && "a ConfigMap that the App names";
  const mayReplaceProvider = (await mayDo("delete", "apps.pratique.dev", "db")) && (await mayDo("create", "services"));
  return mayReplaceProvider && "a Service that the App names";
}

test(
  `each write by Pratique is one that its tenant could have made, or that a grant allows (seed ${SEED})`,
  { timeout: 300_000 },
  async () => {
    const audit = auditOfPratique();
    const sandbox = await openSandbox({ apiServerFlags: audit.flags, enforcement: ENFORCEMENT });
    onTestFinished(sandbox.stop);
    const { kube, controller } = sandbox;
    const scenes = fc
      .sample(tenants, { seed: SEED, numRuns: TENANTS, unbiased: true })
      .map((one, i) => ({ ...one, ns: `t${i}` }));
    const inParallel = (work) => pLimit(6).map(scenes, work);

    /** Pratique's writes so far, once it has dealt with a later write and has made no other meanwhile. */
    async function atRest() {
      for (let count = -1; ;) {
        const probe = await kube.create(configMap("default", `probe-${Date.now()}`, { "replicate-to": "default" }));
        await expect.poll(async () => (await kube.marks(probe)).state).not.toBe("pending");
        await expect.poll(() => controller.fetch("/metrics")).toContain("pratique_controller_queue_depth 0");
        const writes = (await audit.writes()).filter(({ namespace }) => namespace !== "default");
        if (writes.length === count) return writes;
        count = writes.length;
      }
    }

    await kube.create(recipeWith("any", []));
    await inParallel(async (scene) => {
      await setUp(kube, scene.ns);
      if (scene.usesRecipes)
        await userWith(kube, undefined, `${scene.ns}-tenant`, [may("pratique.dev", "clusterrecipes", ["use"])]);
      scene.tenant = await tenantWith(kube, scene.ns, scene.rules);
    });
    const earlier = await atRest();
    const before = new Map(earlier.map((write) => [keyOf(write), write.stored]));

    const done = new Set();
    await inParallel(async ({ ns, tenant, actions }) => {
      for (const [action, n] of actions)
        if (await attempt(TRIED[action], { ns, tenant, admin: kube, n })) done.add(action);
    });

    await pastQuietPeriod(kube, "default");
    const judged = await pLimit(6).map((await atRest()).slice(earlier.length), async (write) => {
      const ns = homeOf(write);
      const mayDo = (verb, kind, name) =>
        isAllowed(
          kube.client,
          { username: `${ns}-tenant` },
          { verb, resource: kind, name, namespace: verb === "use" ? undefined : ns },
        );
      return { write, reason: await reasonFor(write, before.get(keyOf(write)), mayDo) };
    });
    const unexplained = judged
      .filter(({ reason }) => !reason)
      .map(({ write }) => {
        const { actions = [] } = scenes.find(({ ns }) => ns === homeOf(write)) ?? {};
        return `${write.verb} ${keyOf(write)} ${JSON.stringify(write.sent).slice(0, 300)}, after: ${actions.map(([action]) => action).join("; ")}`;
      });
    expect(unexplained).toEqual([]);

    // The tenants must have got somewhere, or there was nothing to judge.
    expect(done.size).toBeGreaterThan(Object.keys(TRIED).length / 2);
    expect(judged.map(({ reason }) => reason)).toEqual(
      expect.arrayContaining(["the grant", "the right to create", "the right to patch", "the right to delete"]),
    );
  },
);
