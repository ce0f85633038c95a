import { FIELD_MANAGER, type KubeObject } from "../api/object.ts";
import type { Suite } from "../framework/suite.ts";
import { NAME } from "./names.ts";
import { policyObjects } from "./policy.ts";
import { outside, rulesFor } from "./webhooks.ts";

/** With no namespace, the authorizer answers for all of them. */
const may = (verb: string): string =>
  `authorizer.group(request.resource.group).resource(request.resource.resource).check(${verb}).allowed()`;

/** Kubernetes' controllers, Pratique and a hub all have such rights, so none of them has to be named. */
const MAY_EVERYWHERE = `${may("request.operation.lowerAscii()")} || (request.operation == 'UPDATE' && ${may("'patch'")})`;

const excluding = (excluded: string[]): object | false =>
  excluded.length > 0 && { namespaceSelector: { matchExpressions: [outside(excluded)] } };

/** The policies for what features protect. The API server enforces them by itself, so they hold while Pratique is down. */
export const protectionFor = ({ features }: Suite, prefix: string, excluded: string[] = []): KubeObject[] =>
  features
    .flatMap(({ protects }) => protects ?? [])
    .flatMap(({ name, resources, labels, message }) =>
      policyObjects(`${prefix}-${name}`, {
        matchConstraints: {
          resourceRules: rulesFor(
            resources.map((resource) => ({ resource })),
            ["CREATE", "UPDATE", "DELETE"],
          ),
          objectSelector: { matchLabels: labels },
          ...excluding(excluded),
        },
        validations: [{ expression: MAY_EVERYWHERE, message, reason: "Forbidden" }],
      }),
    );

/** The policies for what features warn of. They cost no webhook, and can fail no write. */
export const warningsFor = ({ features }: Suite, excluded: string[]): KubeObject[] =>
  features
    .flatMap(({ warnsOf }) => warnsOf ?? [])
    .flatMap(({ name, resources, labels, message }) => {
      const resourceRules = rulesFor(
        resources.map((resource) => ({ resource })),
        ["UPDATE"],
      );
      const policy = {
        matchConstraints: { resourceRules, objectSelector: { matchLabels: labels }, ...excluding(excluded) },
        // By its field manager, since `pratique plan` tries the same writes as the user.
        matchConditions: [
          {
            name: "not-by-pratique",
            expression: `!has(request.options.fieldManager) || request.options.fieldManager != '${FIELD_MANAGER}'`,
          },
        ],
        validations: [{ expression: "object.spec.template.spec == oldObject.spec.template.spec", message }],
      };
      return policyObjects(`${NAME}-${name}`, policy, "Warn");
    });
