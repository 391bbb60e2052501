// Prepares a script's globals. `process.env` gets the call's variables. A script's top level runs once, at build, when there are none.

import { environment } from "skillet:script/host@1.0.0";

import build from "./build.json";

globalThis.process ??= process;
// A secret that is read at build would be missing in every call, so that stops the build.
for (const name of build.variables) {
  const get = () => {
    throw new Error(`${name} has a value only during a call. Read it inside \`run\`.`);
  };
  Object.defineProperty(process.env, name, { get, configurable: true });
}

export function fillEnvironment() {
  for (const name of build.variables) delete process.env[name];
  for (const [name, value] of environment()) process.env[name] = value;
}

// The engine has no `Intl`, and would ignore a locale or a time zone without a word.
const LOCALISED = [
  [Date, "toLocaleString"],
  [Date, "toLocaleDateString"],
  [Date, "toLocaleTimeString"],
  [Number, "toLocaleString"],
  [BigInt, "toLocaleString"],
];
for (const [{ prototype }, method] of LOCALISED) {
  const plain = prototype[method];
  prototype[method] = function (locale, options) {
    if (locale === undefined && options === undefined) return plain.call(this);
    throw new RangeError(`${method} takes no locale or options here, because a skill has no Intl.`);
  };
}
