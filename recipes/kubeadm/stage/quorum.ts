// Whether etcd can do without a member. Each check throws if it cannot.

export interface Member {
  /** Empty if it never started. */
  name: string;
  ip: string;
  votes: boolean;
  healthy: boolean;
}

interface Listed {
  members: { name?: string; peerURLs: string[]; clientURLs?: string[]; isLearner?: boolean }[];
}

/** From what `etcdctl member list` and `etcdctl endpoint health` print as JSON. */
export function membersIn(list: string, health: string): Member[] {
  const endpoints = JSON.parse(health) as { endpoint: string; health: boolean }[];
  return (JSON.parse(list) as Listed).members.map(({ name = "", peerURLs, clientURLs = [], isLearner }) => ({
    name,
    ip: URL.parse(peerURLs[0] ?? "")?.hostname ?? "",
    votes: !isLearner,
    healthy: endpoints.some((one) => one.health && clientURLs.includes(one.endpoint)),
  }));
}

interface Named {
  name: string;
  ip?: string;
}

const majorityOf = (count: number): number => Math.floor(count / 2) + 1;
const namesOf = (members: Member[]): string => members.map(({ name, ip }) => name || ip).join(", ");

function without(members: Member[], nodes: Named[]): { voters: number; up: number; down: Member[] } {
  const isAmong = (member: Member): boolean => nodes.some(({ name, ip }) => name === member.name || ip === member.ip);
  const others = members.filter((member) => member.votes && !isAmong(member));
  const down = others.filter(({ healthy }) => !healthy);
  return { voters: others.length, up: others.length - down.length, down };
}

const lossOf = (doing: string, { name }: Named, down: Member[]): Error =>
  new Error(`${doing} ${name} would cost etcd its quorum, since ${namesOf(down)} is down; repair or remove that first`);

/** With one or two members, any restart is an outage, and a short one is accepted. */
export function checkRestart(members: Member[], node: Named): void {
  const [all, { up, down }] = [without(members, []), without(members, [node])];
  if (down.length > 0 && up < all.up && up < majorityOf(all.voters)) throw lossOf("restarting", node, down);
}

export function checkRemoval(members: Member[], node: Named): void {
  const { voters, up, down } = without(members, [node]);
  if (voters === 0) throw new Error(`${node.name} is etcd's only member`);
  if (up < majorityOf(voters)) throw lossOf("removing", node, down);
}

/** kubeadm adds no member while another is down. What an earlier attempt left of the new ones is removed first. */
export function checkJoin(members: Member[], nodes: Named[]): void {
  const { down } = without(members, nodes);
  if (down.length > 0)
    throw new Error(`etcd takes no new member while ${namesOf(down)} is down; repair or remove that`);
}
