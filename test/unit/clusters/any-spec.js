import fc from "fast-check";
import { problemsIn } from "../../../dist/features/clusters/safety.js";
import { specOf } from "../../support/clusters.js";

const HOSTS = { c1: ["a", "b", "c"], c2: ["d", "e"], w1: ["f", "g", "h"], w2: ["i", "j"] };
export const anyPool = (name) =>
  fc
    .oneof(
      fc.record({ hosts: fc.subarray(HOSTS[name]) }),
      fc.record({
        count: fc.integer({ min: 0, max: 3 }),
        remove: fc.subarray([`${name}-1`, `${name}-2`]),
        params: fc.constantFrom(undefined, undefined, { size: "large" }),
      }),
    )
    .map((size) => ({ name, role: name[0] === "c" ? "control" : "worker", ...size }));

export const anySpec = fc
  .record({
    all: fc.tuple(...Object.keys(HOSTS).map(anyPool)),
    names: fc.subarray(Object.keys(HOSTS), { minLength: 1 }),
    api: fc.constantFrom(undefined, "x", "y"),
    web: fc.subarray(["x", "y", "z"]),
    webPools: fc.subarray(Object.keys(HOSTS), { minLength: 1 }),
  })
  .map(({ all, names, api, web, webPools }) => {
    const among = (wanted) => wanted.filter((name) => names.includes(name));
    const rolesOf = (name) => [
      ...(api === name ? [{ name: "api", port: 6443, pools: among(["c1", "c2"]) }] : []),
      ...(web.includes(name) ? [{ name: "web", port: 80, pools: among(webPools) }] : []),
    ];
    const loadBalancers = ["x", "y", "z"].map((name) => ({ name, count: 1, roles: rolesOf(name) }));
    const pools = all.filter(({ name }) => names.includes(name));
    return specOf({ pools, loadBalancers: loadBalancers.filter(({ roles }) => roles.length > 0) });
  })
  .filter((spec) => problemsIn(spec).length === 0);
