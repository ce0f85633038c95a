import { Readable } from "node:stream";
import { readObjects } from "../../../dist/cli/files/read.js";

/** Three lines of YAML that make an object. */
export const head = (name = "a") => `apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: ${name}}\n`;

export const thing = (name = "a") => ({ apiVersion: "example.com/v1", kind: "Thing", metadata: { name } });

export const readText = (content) => readObjects(["-"], Readable.from([Buffer.from(content)]));

export const namesOf = ({ objects }) => objects.map(({ object }) => object.metadata.name);
