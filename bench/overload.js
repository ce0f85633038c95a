import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { headFor, open, readAnswers } from "./load.js";
import { reviewOf, stamped } from "./reviews.js";
import { goal, inParallel, peakMb, range, resetPeak, startPratique, table, withRig } from "./rig.js";

const LIMIT = 7 * 1024 * 1024;

/** The pod's memory limit in the manifests. */
const MEMORY_LIMIT_MB = 512 * 1.048576;

/** Sends a request, or the start of one, and gives the status of the answer. */
async function statusFor(socket, ...parts) {
  const answered = new Promise((resolve) => readAnswers(socket, (answer) => resolve(answer.slice(9, 12))));
  for (const part of parts) socket.write(part);
  const status = await Promise.race([
    answered,
    once(socket, "close").then(
      () => "closed",
      () => "closed",
    ),
  ]);
  socket.on("error", () => {}).destroy();
  return status;
}

/** Each attack on a running server, while one ordinary client goes on with its reviews. */
export default () =>
  withRig(async (rig) => {
    const pratique = await startPratique(rig);
    const { ca, port } = rig.installation.webhook;
    const bodies = range(100).map((i) => reviewOf(stamped(i)));
    const many = async (n, body, length = body.length) => {
      const sockets = await inParallel(range(n), () => open(port, ca));
      return Promise.all(sockets.map((socket) => statusFor(socket, headFor("/mutate", length), body)));
    };
    const filledWith = (item) =>
      Buffer.from(
        reviewOf({ ...stamped(0), spec: "@" }).replace(
          '"@"',
          `[${`${item},`.repeat((LIMIT - 4096) / (item.length + 1))}0]`,
        ),
      );
    const attacks = {
      "1,000 connections at once": () => many(1000, bodies[0]),
      "500 bodies that never end": () => many(500, Buffer.alloc(60_000, " "), 100_000),
      "64 bodies of 7 MiB": () => many(64, Buffer.from(reviewOf(stamped(0, 75_000)))),
      "16 bodies of 7 MiB of empty maps": () => many(16, filledWith("{}")),
      "16 bodies of 7 MiB of long numbers": () => many(16, filledWith("9007199254740993")),
    };

    const server = { port, path: pratique.path, pid: pratique.pid };
    const workerData = { server, options: { ca, bodies, seconds: 6, connections: 1 } };
    const results = {};
    for (const [name, attack] of Object.entries(attacks)) {
      resetPeak(pratique.pid);
      const client = new Worker(new URL("ordinary-client.js", import.meta.url), { workerData });
      await once(client, "message");
      const [[ordinary], statuses] = await Promise.all([once(client, "message"), attack()]);
      const answers = [...new Set(statuses)]
        .sort()
        .map((status) => `${statuses.filter((one) => one === status).length} x ${status}`);
      results[name] = {
        answers: answers.join(", "),
        unanswered: statuses.filter((one) => one === "closed").length,
        // One client that is held up once sends one slow review, which a percentile would hide.
        ordinarySlowestMs: ordinary.slowestMs,
        peakMb: peakMb(pratique.pid),
      };
    }
    table(results);
    const worst = (figure) => Math.max(...Object.values(results).map((result) => result[figure]));
    goal("requests with no answer", worst("unanswered"), { atMost: 0 });
    goal("the ordinary client's longest wait, ms", worst("ordinarySlowestMs"), { atMost: 250 });
    goal("peak memory, MB", worst("peakMb"), { atMost: Math.floor(MEMORY_LIMIT_MB) });
  });
