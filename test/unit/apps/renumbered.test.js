import { expect, test } from "vitest";
import { sidesOfStored } from "../../../dist/features/apps/commit/renumbered.js";

function routing(text) {
  const ports = text.split(" ").map((entry) => {
    const [, name, port, target = port] = /^(?:(\w+)=)?(\d+)(?::(\d+))?$/.exec(entry);
    return { name: name ?? `${port}-tcp`, port: Number(port), targetPort: Number(target), protocol: "TCP" };
  });
  return { selector: { app: "web" }, ports };
}

/** The ports that are to stay open for the rollout, each with the target that it moves to. */
function staying(before, after, hasNodePorts = false) {
  const wanted = routing(after);
  const ports = wanted.ports.map(({ targetPort }) => ({ containerPort: targetPort }));
  const sides = sidesOfStored({ spec: { containers: [{ ports }] } }, routing(before), wanted, hasNodePorts);
  return sides.wanted.ports
    .slice(ports.length)
    .map(({ port, targetPort }) => `${port}:${targetPort}`)
    .join(" ");
}

test.for([
  ["8080", "9090", "8080:9090"],
  ["8080", "http=9090", "8080:9090"],
  ["http=8080 m=9100", "http=9090 m=9200", "8080:9090 9100:9200"],
  ["8080 9100", "9090 9100", "8080:9090"],
  ["9090:8080 8080", "7070", "9090:7070 8080:7070"],
  ["http=80 admin=9000", "http=80 ws=7000", ""],
  ["http=80 9000", "http=80 ws=7000", ""],
  ["admin=9000", "ws=7000", ""],
  ["8080 9100", "8081 9101", ""],
  ["http=80:8080", "http=81:8080", ""],
])("from %s to %s, what follows another port is %j", ([before, after, ports]) => {
  expect([staying(before, after), staying(before, after, true)]).toEqual([ports, ""]);
});
