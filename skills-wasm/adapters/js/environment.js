// Gives `process.env` the call's variables. A script's top level runs once, at build, when there are none.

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
