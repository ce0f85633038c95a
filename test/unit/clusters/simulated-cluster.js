import { expect } from "vitest";

const isBad = ({ params }) => params?.bad === true;

/**
 * Machines and etcd as stages would leave them. These stages take no care of the quorum, so any that is kept is
 * Pratique's doing. As in etcd, nothing is done without one, and no member is added while another is dead.
 */
export class SimulatedCluster {
  /** The version of each node that has joined. */
  nodes = new Map();
  members = new Set();
  dead = new Set();
  endpoint = {};
  balancers = [];
  /** Whether a stage has said that a control node has joined. Until then, the first can join only through its load balancer. */
  isServing = false;

  get alive() {
    return [...this.members].filter((name) => !this.dead.has(name));
  }

  get hasQuorum() {
    return 2 * this.alive.length > this.members.size;
  }

  get answers() {
    const roles = this.balancers.find(({ name }) => name === this.endpoint.loadBalancer)?.roles;
    const servers = roles?.find(({ name }) => name === "api")?.targets ?? [this.endpoint.node];
    return this.hasQuorum && servers.some((name) => this.alive.includes(name));
  }

  /** What a health check finds. */
  get health() {
    const nodes = [...this.nodes.keys()].map((name) => ({ name, ready: this.dead.has(name) ? "Unknown" : "True" }));
    return this.answers ? { is: "answered", nodes } : { is: "failed" };
  }

  /** Does the first `limit` parts of a step, and gives why it failed, if it did. */
  run({ stage, target, nodes }, limit = Infinity) {
    const hadQuorum = this.hasQuorum;
    const staying = target.nodes.filter(({ leaving }) => !leaving);
    const parts = this[stage]?.({ target, nodes, staying }) ?? [].values();
    let done = 0;
    for (let part = { value: undefined }; !part.done; done++) {
      if (done >= limit) return "it broke off";
      part = parts.next();
      if (hadQuorum && this.members.size > 0) expect(this.hasQuorum, `${stage} keeps the quorum`).toBe(true);
      if (part.value) return part.value;
    }
    return limit === Infinity ? undefined : "it broke off at its end";
  }

  #point({ loadBalancers }) {
    for (const { roles } of loadBalancers) expect(roles, "a load balancer has a role").not.toEqual([]);
    const targets = loadBalancers.flatMap(({ roles }) => roles.flatMap((role) => role.targets));
    const strangers = targets.filter((name) => !this.nodes.has(name));
    if (this.isServing) expect(strangers, "a load balancer gets only nodes that have joined").toEqual([]);
  }

  #restart(name) {
    const isWhole = this.alive.length === this.members.size;
    if (this.members.has(name) && !isWhole)
      expect(2 * (this.alive.length - 1), `restarting ${name} keeps the quorum`).toBeGreaterThan(this.members.size);
  }

  #leave(name) {
    this.nodes.delete(name);
    this.members.delete(name);
  }

  *infrastructure({ target, staying }) {
    this.#point(target);
    if ([target, ...staying, ...target.loadBalancers].some(isBad)) return yield "the params are bad";
    const deleted = [...this.nodes.keys()].filter((name) => !target.nodes.some((node) => node.name === name));
    if (this.isServing) expect(deleted, "no node is deleted undrained").toEqual([]);
    for (const name of deleted) this.#leave(name);
    this.balancers = this.balancers.filter(({ name }) => target.loadBalancers.some((one) => one.name === name));
  }

  *configure({ target, staying }) {
    this.#point(target);
    if (target.loadBalancers.some(({ name }) => name === "broken")) return yield "its machine does not answer";
    if (staying.some(({ name }) => this.dead.has(name))) return yield "a machine does not answer";
    this.balancers = target.loadBalancers;
  }

  *kubernetes({ target, staying }) {
    if (staying.some(({ name }) => this.dead.has(name))) return yield "a machine does not answer";
    if (!this.isServing) {
      // No node is known to have joined, so this is a first build, whatever an earlier attempt left.
      for (const name of [...this.nodes.keys()]) this.#leave(name);
      this.endpoint = target.endpoint;
    } else if (!this.hasQuorum) return yield "there is no quorum";
    for (const { name } of staying.filter((node) => (this.nodes.get(node.name) ?? target.version) !== target.version)) {
      this.#restart(name);
      yield void this.nodes.set(name, target.version);
    }
    const joining = staying.filter(({ name }) => !this.nodes.has(name));
    for (const { name, role } of joining.toSorted((a, b) => a.role.localeCompare(b.role))) {
      if (this.isServing && !this.answers) return yield "the endpoint does not answer";
      if (role === "control" && this.alive.length < this.members.size) return yield "etcd takes no new member";
      if (role === "control") this.members.add(name);
      yield void this.nodes.set(name, target.version);
    }
  }

  *"move-endpoint"({ target, staying }) {
    if (!this.hasQuorum || staying.some(({ name }) => this.dead.has(name))) return yield "a machine does not answer";
    this.endpoint = target.endpoint;
  }

  *drain({ nodes }) {
    if (!this.answers) return yield "the endpoint does not answer";
    for (const name of nodes) yield this.#leave(name);
  }

  *renew({ nodes: [name] }) {
    if (this.dead.has(name) || !this.answers) return yield "it does not answer";
    this.#restart(name);
  }

  *snapshot() {
    if (!this.hasQuorum) yield "there is no quorum";
  }
}
