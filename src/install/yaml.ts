import { Document, Scalar, visit } from "yaml";
import { printable, UNSAFE_IN_YAML } from "../api/text.ts";

/** Words such as `yes` and `1e3` are quoted, since kubectl reads YAML 1.1. */
export const documentOf = (object: object): Document =>
  new Document(object, { compat: "yaml-1.1", aliasDuplicateObjects: false });

/** kubectl reads `0X1F` as a number too, which no version of YAML does. */
const isMisread = (text: string): boolean => /^[-+]?0[xob]/i.test(text) || text.search(UNSAFE_IN_YAML) !== -1;

export function textOf(document: Document): string {
  visit(document, {
    Scalar(_, scalar) {
      if (typeof scalar.value === "string" && isMisread(scalar.value)) scalar.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false }).replace(UNSAFE_IN_YAML, printable);
}

/** One document an object. */
export const yamlOf = (objects: object[]): string => objects.map(documentOf).map(textOf).join("---\n");
