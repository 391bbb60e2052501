// Stands in for `node:fs/promises`.

import * as fs from "./fs.js";

export const readFile = async (...given) => fs.readFileSync(...given);
export const writeFile = async (...given) => fs.writeFileSync(...given);
export const appendFile = async (...given) => fs.appendFileSync(...given);
export const readdir = async (...given) => fs.readdirSync(...given);
export const stat = async (...given) => fs.statSync(...given);
export const lstat = async (...given) => fs.lstatSync(...given);
export const access = async (...given) => fs.accessSync(...given);
export const mkdir = async (...given) => fs.mkdirSync(...given);
export const rm = async (...given) => fs.rmSync(...given);
export const unlink = async (...given) => fs.unlinkSync(...given);
export const copyFile = async (...given) => fs.copyFileSync(...given);
export const rename = async (...given) => fs.renameSync(...given);

export * as default from "./fs-promises.js";
