import fc from "fast-check";
import { expect, test } from "vitest";
import { portList } from "../../../dist/api/port-list.js";
import { containerPorts, openingsOf, servicePorts } from "../../../dist/api/service-ports.js";
import { portsOf } from "../../support/objects.js";

const POD = {
  containers: [
    {
      ports: [
        { name: "http", containerPort: 8080 },
        { containerPort: 53, protocol: "UDP" },
      ],
    },
  ],
  initContainers: [
    { restartPolicy: "Always", ports: [{ name: "metrics", containerPort: 9090 }] },
    { ports: [{ containerPort: 7000 }] },
  ],
};

function compute(text, pod = POD) {
  const items = portList(text);
  const opened = items.problems ? items : openingsOf(items.value, containerPorts(pod));
  const { value, problems } = opened.problems ? opened : servicePorts(opened.value);
  return problems ?? portsOf({ spec: { ports: value } }).join(" ");
}

test.for([
  ["", ""],
  ["80", "80-tcp=80:80/TCP"],
  ["Web=80:8080/TCP,", "web=80:8080/TCP"],
  ["80:http", "80-tcp=80:http/TCP"],
  ["8080", "http=8080:8080/TCP"],
  ["http=80:8080 8080", "http=80:8080/TCP 8080-tcp=8080:8080/TCP"],
  ["54/udp\n54 54/sctp", "54-sctp=54:54/SCTP 54-tcp=54:54/TCP 54-udp=54:54/UDP"],
  ["3-4, 1-3, 2, b=2", "1-tcp=1:1/TCP b=2:2/TCP 3-tcp=3:3/TCP 4-tcp=4:4/TCP"],
  ["1-3, !2", "1-tcp=1:1/TCP 3-tcp=3:3/TCP"],
  ["AUTO", "http=8080:8080/TCP metrics=9090:9090/TCP 53-udp=53:53/UDP"],
  ["auto, !metrics, !53", "http=8080:8080/TCP"],
  ["!metrics !53/tcp", "http=8080:8080/TCP 53-udp=53:53/UDP"],
  ["auto, web=8080, !53", "web=8080:8080/TCP metrics=9090:9090/TCP"],
  ["auto, !http, http=80:8080, !53", "http=80:8080/TCP metrics=9090:9090/TCP"],
])("%j gives %j", ([text, ports]) => expect(compute(text)).toBe(ports));

test.for([
  ["0", "ports run from 1 to 65535"],
  ["80:65536", "ports run from 1 to 65535"],
  ["90-80/udp", 'runs backwards; write "80-90/udp"'],
  ["8/ICMP", "a Service cannot carry"],
  ["icmp", "a Service cannot carry"],
  ["80/quic", "unknown protocol; write tcp, udp, sctp or one of http, https, grpc, h2c, ws, wss"],
  ["80/http, 80/h2c", "port 80/tcp is both http and h2c"],
  ["1-3/http, 3-5/ws", "port 3/tcp is both http and ws"],
  ["a=1, a=2/wss", 'as in "other=2/wss"'],
  ["http", "is not a port"],
  ["a=1-2", "gives a name or a target to a range"],
  ["a_b=1", "has a bad name"],
  ["80:no_such", "has a bad target"],
  ["1-1001", "has 1001 ports"],
  ["1-1000, 1/udp", "more than 1000 ports"],
  ["1-1000 1001-2000 2001-3000", "more than 1000 ports"],
  ["80:1, 80:2", "port 80/tcp goes to both 1 and 2"],
  ["auto, 8080:80", "port 8080/tcp goes to both 80 and 8080"],
  ["a=1, a=2/udp", 'the name "a" is on both 1/tcp and 2/udp'],
  ["auto, http=80", 'the name "http" is on both 80/tcp and 8080/tcp; rename one, as in "other=8080/tcp"'],
])("%j is refused", ([text, why]) => expect(compute(text)).toEqual([expect.stringContaining(why)]));

test.for([
  ["1/http 2/HTTPS 3/grpc", ["http", "https", "grpc"]],
  ["1/h2c 2/ws a=3:80/wss", ["kubernetes.io/h2c", "kubernetes.io/ws", "kubernetes.io/wss"]],
  ["1-4, 2-3/http", ["none", "http", "http", "none"]],
  ["auto, 8080/http, !53", ["http", "none"]],
  ["1-2/http, !1/http", ["http"]],
])("%j is TCP, with the application protocols %j", ([text, expected]) => {
  const ports = servicePorts(openingsOf(portList(text).value, containerPorts(POD)).value).value;
  expect(ports.map((port) => ("appProtocol" in port ? port.appProtocol : "none"))).toEqual(expected);
  expect(new Set(ports.map(({ protocol }) => protocol))).toEqual(new Set(["TCP"]));
});

test("every bad item of a list is named", () => expect(compute("0, 80, x, 9-1")).toHaveLength(3));

test("ranges give each port once and in order, whatever their order and overlaps", () => {
  const range = fc.tuple(fc.integer({ min: 1, max: 60 }), fc.nat(15), fc.constantFrom("tcp", "udp"));
  fc.assert(
    fc.property(fc.array(range, { minLength: 1 }), (ranges) => {
      const has = (protocol, port) =>
        ranges.some(([from, more, its]) => its === protocol && port >= from && port <= from + more);
      const expected = ["tcp", "udp"].flatMap((protocol) =>
        Array.from({ length: 80 }, (_, port) =>
          has(protocol, port) ? `${port}-${protocol}=${port}:${port}/${protocol.toUpperCase()}` : [],
        ).flat(),
      );
      expect(compute(ranges.map(([from, more, protocol]) => `${from}-${from + more}/${protocol}`).join(), {})).toBe(
        expected.join(" "),
      );
    }),
    { seed: 1, numRuns: 300 },
  );
});
