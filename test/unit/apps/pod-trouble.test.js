import { expect, test } from "vitest";
import { troubleWith } from "../../../dist/features/apps/pod-trouble.js";

const container = (state, more) => ({ containerStatuses: [{ name: "web", image: "web:1", state, ...more }] });
const waiting = (reason, message) => ({ waiting: { reason, message } });
const crashed = (terminated) => ({ lastState: { terminated } });
const CRASHING = 'container "web" keeps crashing (CrashLoopBackOff, exit code 1)';

test.for([
  [container(waiting("ContainerCreating")), undefined],
  [container({ running: {} }), undefined],
  [container({ running: {} }, { ready: true, ...crashed({ exitCode: 1 }) }), undefined],
  [container(waiting("ErrImagePull", "not found")), 'container "web" cannot pull "web:1" (ImagePullBackOff)'],
  [container(waiting("ImagePullBackOff")), 'container "web" cannot pull "web:1" (ImagePullBackOff)'],
  [container(waiting("CrashLoopBackOff"), crashed({ exitCode: 1 })), CRASHING],
  [container({ running: {} }, crashed({ exitCode: 1 })), CRASHING],
  [container(waiting("CrashLoopBackOff"), crashed({ reason: "OOMKilled" })), expect.stringContaining("OOMKilled")],
  [
    container(waiting("CreateContainerConfigError", "no key")),
    expect.stringContaining("(CreateContainerConfigError): no key"),
  ],
  [
    { initContainerStatuses: container({ terminated: { exitCode: 2 } }).containerStatuses },
    'container "web" has failed (exit code 2)',
  ],
  [{ initContainerStatuses: container({ terminated: { exitCode: 0 } }).containerStatuses }, undefined],
  [{ phase: "Failed", reason: "Evicted", message: "no disk" }, "it has failed (Evicted): no disk"],
])("a pod with the status %j has the trouble %s", ([status, trouble]) => {
  expect(troubleWith({ metadata: {}, status })).toEqual(trouble);
});
