// Runs `load` in a thread of its own, so that the time which its caller takes to send large bodies does not count.
import { parentPort, workerData } from "node:worker_threads";
import { load } from "./load.js";

parentPort.postMessage("started");
parentPort.postMessage(await load(workerData.server, workerData.options));
