import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import type { Logger } from "pino";
import { sameJson } from "../api/json.ts";
import { messageOf, quote } from "../api/text.ts";
import type { KeyPair } from "./certificates.ts";

// Polled, since the kubelet renews a mounted Secret by swapping a link above the files.
const REREAD_MS = 2000;

function read<T>(flag: string, path: string, what: string, parse: (text: string) => T): T {
  let text: string;
  try {
    text = readFileSync(path, "utf8");
  } catch (cause) {
    throw new Error(`${flag}: cannot read ${quote(path)}: ${messageOf(cause)}`, { cause });
  }
  try {
    return parse(text);
  } catch (cause) {
    throw new Error(`${flag}: ${quote(path)} is not ${what} in PEM form`, { cause });
  }
}

/** The certificates in a file, and nothing else that it may hold, such as a key. */
export const readCertificates = (flag: string, path: string): string =>
  read(flag, path, "a certificate", (text) =>
    (text.match(/-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g) ?? [""])
      .map((block) => new X509Certificate(block).toString())
      .join(""),
  );

export function readPair(certPath: string, keyPath: string): KeyPair {
  const cert = readCertificates("--tls-cert", certPath);
  const key = read("--tls-key", keyPath, "an unencrypted private key", (text) => createPrivateKey(text));
  if (!new X509Certificate(cert).checkPrivateKey(key))
    throw new Error(`--tls-key: ${quote(keyPath)} is not the key of the certificate in ${quote(certPath)}`);
  return { cert, key: key.export({ type: "pkcs8", format: "pem" }).toString() };
}

/** Calls `use` whenever `load` gives something new. Files that are bad or half written change nothing. */
export function followFiles<T>(first: T, load: () => T, use: (loaded: T) => void, log: Logger): () => void {
  let [last, complaint] = [first, ""];
  const timer = setInterval(() => {
    try {
      const loaded = load();
      complaint = "";
      if (sameJson(loaded, last)) return;
      use((last = loaded));
      log.info("loaded renewed certificate files");
    } catch (error) {
      if (messageOf(error) !== complaint) log.warn({ error: messageOf(error) }, "keeping the certificates in use");
      complaint = messageOf(error);
    }
  }, REREAD_MS);
  return () => clearInterval(timer);
}
