// Stands in for `node:fs`. Each call goes to a file system for the folder, such as /in or a volume, that its path is in.

import { resolve } from "node:path";
import { create, RealFSProvider } from "node:vfs";

const folders = new Map();

/** Returns the file system of a path's first segment, and the rest of the path. */
function locate(path) {
  const [, name, ...rest] = resolve("/", String(path)).split("/");
  if (!folders.has(name)) folders.set(name, create(new RealFSProvider(`/${name}`), { emitExperimentalWarning: false }));
  return [folders.get(name), `/${rest.join("/")}`];
}

const onPath = (method) => (path, ...more) => {
  const [folder, inside] = locate(path);
  return folder[method](inside, ...more);
};

const descriptors = new Map();
const onDescriptor = (method) => (descriptor, ...more) => descriptors.get(descriptor)[method](descriptor, ...more);

export const readFileSync = onPath("readFileSync");
export const writeFileSync = onPath("writeFileSync");
export const appendFileSync = onPath("appendFileSync");
export const readdirSync = onPath("readdirSync");
export const statSync = onPath("statSync");
export const lstatSync = onPath("lstatSync");
export const accessSync = onPath("accessSync");
export const mkdirSync = onPath("mkdirSync");
export const rmSync = onPath("rmSync");
export const unlinkSync = onPath("unlinkSync");
export const createReadStream = onPath("createReadStream");
export const createWriteStream = onPath("createWriteStream");
export const readSync = onDescriptor("readSync");
export const writeSync = onDescriptor("writeSync");
export const fstatSync = onDescriptor("fstatSync");
export const closeSync = onDescriptor("closeSync");

export function openSync(path, ...more) {
  const descriptor = onPath("openSync")(path, ...more);
  descriptors.set(descriptor, locate(path)[0]);
  return descriptor;
}

export function existsSync(path) {
  try {
    return onPath("existsSync")(path);
  } catch {
    return false;
  }
}

export function copyFileSync(from, to) {
  writeFileSync(to, readFileSync(from));
}

export function renameSync(from, to) {
  const [[folder, old], [other, inside]] = [locate(from), locate(to)];
  if (folder !== other) throw Object.assign(new Error(`EXDEV: cannot move ${from} to ${to}`), { code: "EXDEV" });
  folder.renameSync(old, inside);
}

export * as promises from "./fs-promises.js";
export * as default from "./fs.js";
