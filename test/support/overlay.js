import { join, relative } from "node:path";
import { parse, stringify } from "yaml";
import { blocksIn, ROOT } from "./docs.js";
import { scratchFolder } from "./scratch.js";

const shownWith = (text) => blocksIn("docs/guides/install.md", "yaml").find((block) => block.includes(text));

/** A folder with the resources and components of the manual's kustomization for another namespace, and more fields. */
export function overlayFor(namespace, more = {}) {
  const manifests = relative(scratchFolder(), join(ROOT, "manifests"));
  const { resources, components } = parse(shownWith("components:").replaceAll("../manifests", manifests));
  return scratchFolder({
    "kustomization.yaml": stringify({ resources, components, ...more }),
    "namespace.yaml": shownWith("pratique-namespace").replace("platform-tools", namespace),
  });
}
