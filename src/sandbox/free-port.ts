import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

// Below the node ports (from 30000) and the default ephemeral ranges of Linux (32768) and macOS (49152),
// so that no outgoing connection takes a port before its server binds it.
const FIRST_PORT = 20_000;
const LAST_PORT = 29_999;
const ATTEMPTS = 200;

/**
 * A free TCP port on 127.0.0.1 that no other call, in any process, returns while this process lives.
 * The claim is the UDP port of the same number, which the kernel gives to one process and takes back when it ends.
 */
export async function freePort(): Promise<number> {
  let failure: unknown;
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const port = randomInt(FIRST_PORT, LAST_PORT + 1);
    const claim = createSocket("udp4").unref();
    try {
      await once(claim.bind({ port, address: "127.0.0.1", exclusive: true }), "listening");
      const request = createServer((socket) => socket.destroy());
      await once(request.listen({ port, host: "127.0.0.1", exclusive: true }), "listening");
      await once(request.close(), "close");
      return port;
    } catch (error) {
      claim.close();
      failure = error;
    }
  }
  throw new Error(`found no free port on 127.0.0.1 from ${FIRST_PORT} to ${LAST_PORT}: ${String(failure)}`);
}
