import { expect, test } from "vitest";
import { chosenBy, ONLY_PORTS, unmatchedIn } from "../../../dist/features/ports/only-ports.js";
import { service } from "../../support/objects.js";

const PORTS = [
  { name: "53-tcp", protocol: "TCP", port: 53, targetPort: 53 },
  { name: "http", protocol: "TCP", port: 80, targetPort: 8080 },
  { name: "dns", protocol: "UDP", port: 53, targetPort: 53 },
];
const taking = (list) => service("shop", "web", { "only-ports": list });

test.for([
  ["HTTP", "http"],
  ["80, http", "http"],
  ["8080", ""],
  ["53", "53-tcp dns"],
  ["53/udp", "dns"],
  ["53-tcp", "53-tcp"],
  ["1-100/tcp", "53-tcp http"],
  ["http, !dns", ""],
])("%j takes %j", ([list, names]) =>
  expect(
    chosenBy(taking(list), PORTS)
      .map(({ name }) => name)
      .join(" "),
  ).toBe(names),
);

test.for([
  [" ", "names no port"],
  ["0", "ports run from 1 to 65535"],
  ["90-80", "runs backwards"],
  ["80/http", "give that in pratique.dev/open-ports"],
  ["http=80", "write names or numbers"],
  ["80:8080", "write names or numbers"],
  ["!metrics", "write names or numbers"],
])("%j is refused", ([list, why]) => expect(ONLY_PORTS.parse(list).problems).toEqual([expect.stringContaining(why)]));

test("what the workload lacks is named beside what it has", () =>
  expect(unmatchedIn(taking("htpp, 80, 8080"), { resource: "deployments.apps", name: "web" }, PORTS)).toBe(
    'deployment/web has no port "htpp" or "8080" (it has 53/tcp, http=80/tcp, dns=53/udp)',
  ));
