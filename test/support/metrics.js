import { createServer } from "node:https";
import { collectDefaultMetrics, Registry } from "prom-client";
import { reviewHandlers } from "../../dist/admission/handler.js";
import { DEFAULTS } from "../../dist/api/settings.js";
import { suiteFor } from "../../dist/cli/features.js";
import { secure } from "../../dist/cli/serving/tls.js";
import { controllerMetrics } from "../../dist/controller/metrics.js";
import { makeAuthority } from "../../dist/install/certificates.js";

/** Every metric that the server declares, with its `name`, `type` and `labelNames`. */
export async function declaredMetrics() {
  const [registry, suite] = [new Registry(), suiteFor(DEFAULTS)];
  collectDefaultMetrics({ register: registry });
  controllerMetrics(registry, suite, () => undefined);
  reviewHandlers({ registry, suite });
  const files = await makeAuthority("any", { notBefore: new Date(0), notAfter: new Date() });
  (await secure(createServer(), { options: {}, files, registry }))();
  return registry.getMetricsAsArray();
}
