import { quote } from "./text.ts";
import { isDnsLabel, listOf, refuse, type Parsed, type Parser } from "./values.ts";

export type Protocol = "TCP" | "UDP" | "SCTP";

export const MAX_PORTS = 1000;

/** What may be written in place of `tcp`, and the `appProtocol` that it gives. */
const APP_PROTOCOLS = new Map([
  ["http", "http"],
  ["https", "https"],
  ["grpc", "grpc"],
  ["h2c", "kubernetes.io/h2c"],
  ["ws", "kubernetes.io/ws"],
  ["wss", "kubernetes.io/wss"],
]);

/** An `appProtocol` as a list writes it. */
export const appProtocolWord = (appProtocol: string): string => appProtocol.replace("kubernetes.io/", "");

export type PortItem =
  | { is: "auto" }
  /** One port, or a range. Only one port can have a name or a target. */
  | {
      is: "ports";
      from: number;
      to: number;
      protocol: Protocol;
      appProtocol?: string;
      name?: string;
      target?: number | string;
    }
  | { is: "except-name"; name: string }
  | { is: "except-ports"; from: number; to: number; protocol?: Protocol };

const FORM = 'write [NAME=]PORT[:TARGET][/PROTOCOL] or FROM-TO[/PROTOCOL], such as "http=80:8080" or "8000-8010/udp"';
const ITEM = /^(!)?(?:([^=]*)=)?(\d+)(?:-(\d+))?(?::([^/]*))?(?:\/(.*))?$/;

const isPort = (n: number): boolean => n >= 1 && n <= 65535;
const isProtocol = (word: string): word is Protocol => ["TCP", "UDP", "SCTP"].includes(word);
const isContainerPortName = (word: string): boolean =>
  word.length <= 15 && isDnsLabel(word) && /[a-z]/.test(word) && !word.includes("--");

function parseItem(word: string): Parsed<PortItem> {
  const item = word.toLowerCase();
  const wrong = (why: string): Parsed<never> => refuse(`${quote(word)} ${why}`);
  if (item === "auto") return { value: { is: "auto" } };
  if (/(^|\/)icmp(v6)?$/.test(item)) return wrong("asks for ICMP, which a Service cannot carry; use tcp, udp or sctp");

  const [matched, except, name, first, last, target, suffix] = ITEM.exec(item) ?? [];
  if (matched === undefined) {
    const isException = item.startsWith("!") && isContainerPortName(item.slice(1));
    return isException ? { value: { is: "except-name", name: item.slice(1) } } : wrong(`is not a port; ${FORM}`);
  }
  const [from, to] = [Number(first), Number(last ?? first)];
  const appProtocol = APP_PROTOCOLS.get(suffix ?? "");
  const protocol = suffix === undefined || appProtocol ? "TCP" : suffix.toUpperCase();
  const targetPort = target !== undefined && /^\d+$/.test(target) ? Number(target) : target;
  if (!isProtocol(protocol))
    return wrong(`has an unknown protocol; write tcp, udp, sctp or one of ${[...APP_PROTOCOLS.keys()].join(", ")}`);
  if (!isPort(from) || !isPort(to) || (typeof targetPort === "number" && !isPort(targetPort))) {
    return wrong("is out of range; ports run from 1 to 65535");
  }
  if (from > to) return wrong(`runs backwards; write ${quote(item.replace(`${first}-${last}`, `${to}-${from}`))}`);
  if ((except ?? last) !== undefined && (name ?? target) !== undefined) {
    return wrong(`gives a name or a target to ${except ? "an exception" : "a range"}; leave it out`);
  }
  if (except) return { value: { is: "except-ports", from, to, protocol: suffix === undefined ? undefined : protocol } };
  if (to - from >= MAX_PORTS) return wrong(`has ${to - from + 1} ports; a Service takes at most ${MAX_PORTS}`);
  if (name !== undefined && !isDnsLabel(name)) return wrong('has a bad name; use up to 63 letters, digits and "-"');
  if (typeof targetPort === "string" && !isContainerPortName(targetPort)) {
    return wrong("has a bad target; write a number, or the name of a container's port");
  }
  return { value: { is: "ports", from, to, protocol, ...(appProtocol && { appProtocol }), name, target: targetPort } };
}

export const portList: Parser<PortItem[]> = listOf(parseItem);
