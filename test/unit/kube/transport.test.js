import { webcrypto } from "node:crypto";
import * as x509 from "@peculiar/x509";
import { describe, expect, test } from "vitest";
import { makeAuthority, makeLeaf } from "../../../dist/install/certificates.js";
import { base64, clientFor, REF, startApiServer, validity } from "../../support/loopback.js";

/** An authority that a root has signed. */
async function intermediateOf(root, name) {
  const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
  const own = await makeAuthority(name, validity);
  const { subjectName, publicKey, extensions } = new x509.X509Certificate(own.cert);
  const key = x509.PemConverter.decodeFirst(root.key);
  const signed = await x509.X509CertificateGenerator.create({
    ...validity,
    subject: subjectName,
    issuer: new x509.X509Certificate(root.cert).subjectName,
    publicKey,
    extensions,
    signingKey: await webcrypto.subtle.importKey("pkcs8", key, algorithm, false, ["sign"]),
    signingAlgorithm: algorithm,
  });
  return { cert: signed.toString("pem"), key: own.key };
}

test("an intermediate certificate given as the authority is trusted, and its sibling is not", async () => {
  const root = await makeAuthority("root", validity);
  const [issuer, sibling] = [await intermediateOf(root, "issuer"), await intermediateOf(root, "sibling")];
  const { server, requests } = await startApiServer({ pair: await makeLeaf(issuer, ["127.0.0.1"], validity) });
  const trusting = ({ cert }) => clientFor({ server, "certificate-authority-data": base64(cert) });
  await expect((await trusting(sibling)).get(REF)).rejects.toThrow("issuer certificate");
  expect(requests).toEqual([]);
  expect(await (await trusting(issuer)).get(REF)).toEqual({});
});

describe("Retry-After", () => {
  const create = (client, call) => client.write({ do: "create", ref: REF, object: { data: { a: "b" } } }, call);
  const watch = (client) => {
    const options = { resourceVersion: "1", timeoutSeconds: 1, silenceMs: 5000, onOpen() {}, onEvent() {} };
    return client.watch(REF, { ...options, signal: new AbortController().signal });
  };
  async function refusing(times, code, seconds) {
    const refusal = [code, seconds === undefined ? {} : { "retry-after": seconds }, { message: "not now" }];
    const event = { type: "BOOKMARK", object: { metadata: { resourceVersion: "2" } } };
    const { server, requests } = await startApiServer({ answer: (_, i) => (i < times ? refusal : [200, {}, event]) });
    return { client: await clientFor({ server }), requests };
  }

  test.for([
    ["a read", 429, (client) => client.get(REF)],
    ["a write", 429, create],
    ["a write", 503, create],
    ["a watch", 429, watch],
  ])("is waited out by %s that gets a %i, which is then sent again as it was", async ([, code, send]) => {
    const { client, requests } = await refusing(1, code, "1");
    await send(client);
    const [first, second] = requests;
    expect(requests).toEqual([first, { ...first, at: expect.any(Number) }]);
    expect(second.at - first.at).toBeGreaterThan(990);
  });

  test.for([
    ["is absent", 429, undefined, 1],
    ["is not a number of seconds", 429, "soon", 1],
    ["comes with a refusal that waiting cannot change", 403, "0", 1],
    ["would outlast the request's timeout", 429, "20", 1],
    ["has been followed ten times", 429, "0", 11],
  ])("leaves the caller with the server's answer if it %s", async ([, code, seconds, sent]) => {
    const { client, requests } = await refusing(Infinity, code, seconds);
    await expect(create(client)).rejects.toMatchObject({ code, message: "not now" });
    expect(requests).toHaveLength(sent);
  });

  test("does not send a write again that was cancelled meanwhile, as when the Lease is lost", async () => {
    const { client, requests } = await refusing(2, 429, "2");
    const term = new AbortController();
    const writing = create(client, { signal: term.signal });
    await expect.poll(() => requests, { timeout: 10_000 }).toHaveLength(1);
    // This read waits as long, so it ends after the write would have been sent again.
    const reading = client.get(REF);
    await expect.poll(() => requests, { timeout: 10_000 }).toHaveLength(2);
    term.abort();
    await expect(writing).rejects.toThrow("cancelled");
    await reading;
    expect(requests.map(({ method }) => method)).toEqual(["POST", "GET", "GET"]);
  });
});

test("a 401 for a fixed token is not tried again", async () => {
  const { server, requests } = await startApiServer({ answer: () => [401] });
  await expect((await clientFor({ server }, { token: "old" })).get(REF)).rejects.toMatchObject({ code: 401 });
  expect(requests).toHaveLength(1);
});

test.for([[null], [{ message: 1 }], [{ details: { causes: [null] } }]])(
  "a refusal whose body is no Status is told by its code: %j",
  async ([body]) => {
    const { server } = await startApiServer({ answer: () => [502, {}, body] });
    const error = { code: 502, message: "HTTP 502 Bad Gateway", status: undefined };
    await expect((await clientFor({ server })).get(REF)).rejects.toMatchObject(error);
  },
);
