// Exports a script's `run(args, context)` as a skill.

import { fillEnvironment } from "./environment.js";
import { run } from "./script.js";

// A library's error may have a `kind` of its own.
const KINDS = /^(invalid[_-]input|needs[_-]input|transient|permanent|needs[_-]human)$/;

// A number cannot hold every integer beyond 2^53, so a long id would silently become its neighbour.
const exact = (_, value, { source }) =>
  typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;

// Written out, the pattern lets the engine skip ahead. The two tests compile it at build, for each width of text.
const LONG_DIGITS = new RegExp("[0-9]".repeat(16));
["a", "字"].forEach((text) => LONG_DIGITS.test(text));

// A reviver is slow, so it is used only where such an integer may be.
const parse = (text) => JSON.parse(text, LONG_DIGITS.test(text) ? exact : undefined);

BigInt.prototype.toJSON = function () {
  return JSON.rawJSON(this.toString());
};

/** Finds the innermost place in the author's own files. `bundle.mjs` writes the table of the bundle's lines. */
function placeOf(error) {
  const lines = [...String(error?.stack).matchAll(/:(\d+):\d+\)?$/gm)].map(([, line]) => line);
  const place = lines.map((line) => globalThis.skilletPlaces[line]).find(Boolean);
  return place ? ` at ${place}` : "";
}

export const handler = {
  async run(args, context) {
    try {
      fillEnvironment();
      return JSON.stringify((await run(parse(args), context)) ?? null);
    } catch (error) {
      const { kind, message = "", fix = "", code = "" } = error ?? {};
      const crash = `The script threw ${error}${placeOf(error)}`;
      throw KINDS.test(kind)
        ? { kind: kind.replaceAll("_", "-"), message, fix, code }
        : { kind: "permanent", message: crash, fix: "", code: "SKILL_CRASHED" };
    }
  },
};
