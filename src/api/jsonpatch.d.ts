declare module "jsonpatch" {
  const jsonpatch: {
    /** Gives a changed copy, and throws if the patch does not apply. */
    apply_patch(document: unknown, patch: object[]): unknown;
    JSONPointer: new (pointer: string) => { path: string[] };
  };
  export default jsonpatch;
}
