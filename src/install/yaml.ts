import { stringify } from "yaml";

/** Words such as `yes` and `1e3` are quoted, since kubectl reads YAML 1.1. */
export const YAML_OPTIONS = { compat: "yaml-1.1", lineWidth: 0, aliasDuplicateObjects: false } as const;

/** One document an object. */
export const yamlOf = (objects: object[]): string =>
  objects.map((object) => stringify(object, YAML_OPTIONS)).join("---\n");
