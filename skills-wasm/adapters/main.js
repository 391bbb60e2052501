// Exports a script's `run(args, context)` as a skill.

import { run } from "./script.js";

// A number cannot hold every integer beyond 2^53, so a long id would silently become its neighbour.
const exact = (_, value, { source }) =>
  typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;

// A reviver is slow, so it is used only where such an integer may be.
const parse = (text) => JSON.parse(text, /\d{16}/.test(text) ? exact : undefined);

BigInt.prototype.toJSON = function () {
  return JSON.rawJSON(this.toString());
};

export const handler = {
  async run(args, context) {
    try {
      return JSON.stringify((await run(parse(args), context)) ?? null);
    } catch (error) {
      const { kind, message = "", fix = "", code = "" } = error ?? {};
      throw kind
        ? { kind: kind.replaceAll("_", "-"), message, fix, code }
        : { kind: "permanent", message: `The script threw ${error}`, fix: "", code: "SKILL_CRASHED" };
    }
  },
};
