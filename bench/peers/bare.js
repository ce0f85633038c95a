// A Node webhook that only parses the review and allows it. Usage: bare.js PORT CERT KEY
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { setImmediate } from "node:timers/promises";
import { hashOf } from "../../dist/api/hash.js";

const [port, cert, key] = process.argv.slice(2);
const options = { cert: readFileSync(cert), key: readFileSync(key), keepAliveTimeout: 95_000 };

// On `/patch` it also adds two annotations as long as a stamp's, which shows what any patch costs the API server. On
// `/stamp` they are a real stamp, which is the least that Pratique could do: no checks, logs or metrics.
const add = (key, value) => ({ op: "add", path: `/metadata/annotations/pratique.dev~1${key}`, value });
const patchOf = (hash, time) => ({
  patchType: "JSONPatch",
  patch: Buffer.from(JSON.stringify([add("hash", hash), add("stamped-at", time)])).toString("base64"),
});
const FIXED = patchOf("0".repeat(71), "0".repeat(24));

// Under `/batched`, the reviews of one turn of the event loop are answered together, as Pratique's are.
let turn;
const endOfTurn = () => (turn ??= setImmediate().then(() => (turn = undefined)));

createServer(options, (request, response) => {
  const chunks = [];
  request.on("data", (chunk) => chunks.push(chunk));
  const reply = () => {
    const { apiVersion, kind, request: review } = JSON.parse(Buffer.concat(chunks).toString());
    response.setHeader("content-type", "application/json");
    const answer = { uid: review.uid, allowed: true };
    if (request.url.startsWith("/patch")) Object.assign(answer, FIXED);
    else if (request.url.includes("/stamp"))
      Object.assign(answer, patchOf(hashOf("configmaps", review.object), new Date().toISOString()));
    response.end(JSON.stringify({ apiVersion, kind, response: answer }));
  };
  request.on("end", request.url.startsWith("/batched") ? () => endOfTurn().then(reply) : reply);
}).listen(Number(port), "127.0.0.1");
