// Configures Rolldown, with which jco bundles a script and its packages.

import { existsSync } from "node:fs";
import { SourceMap } from "node:module";
import { join, relative, resolve } from "node:path";

const folder = process.env.SKILL_FOLDER;
const STAND_INS = { fs: "fs.js", "fs/promises": "fs-promises.js" };
const NEEDS_A_MACHINE = /^(child_process|cluster|dgram|dns|http|http2|https|net|os|sqlite|tls|worker_threads)$/;
const ALTERNATIVES =
  "Use a package that also runs in browsers, use `fetch` for HTTP, or run the code behind an `http` or `mcp` step.";

/** Returns the name and the folder of the package that a file is in, if it is in one. */
function packageOf(file = "") {
  const [root, name] = /^.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(file) ?? [];
  return { name, root };
}

const isAuthors = (file) => file.startsWith(`${folder}/`) && !file.includes("/node_modules/");

const skillet = {
  name: "skillet",
  resolveId(id, importer) {
    const builtIn = id.replace(/^node:/, "");
    const { name, root } = packageOf(importer);
    if (Object.hasOwn(STAND_INS, builtIn)) return resolve(STAND_INS[builtIn]);
    if (builtIn === "process" && !importer?.startsWith("\0")) return this.resolve("jco:node-process-globals", importer);
    if (id.endsWith(".node") || (root && existsSync(join(root, "binding.gyp")))) {
      this.error(`The package ${name ?? id} has native code, which a skill cannot run. ${ALTERNATIVES}`);
    }
    if (NEEDS_A_MACHINE.test(builtIn) && importer && !importer.includes("/@bytecodealliance/")) {
      this.error(`${name ? `The package ${name}` : importer} needs node:${builtIn}, which a skill lacks. ${ALTERNATIVES}`);
    }
    return null;
  },
  // A failure's stack has only the bundle's lines, so the bundle gets a table of those that are the author's.
  generateBundle(options, bundle) {
    for (const [name, chunk] of Object.entries(bundle)) {
      if (chunk.type === "asset") {
        delete bundle[name];
        continue;
      }
      const map = new SourceMap(JSON.parse(chunk.map.toString()));
      const places = chunk.code.split("\n").flatMap((text, line) => {
        const { generatedLine, originalSource, originalLine } = map.findEntry(line, Math.max(text.search(/\S/), 0));
        const file = resolve(originalSource ?? "");
        const place = `${relative(folder, file)}, line ${originalLine + 1}`;
        return generatedLine === line && isAuthors(file) ? [[line + 1, place]] : [];
      });
      chunk.code += `\nglobalThis.skilletPlaces = ${JSON.stringify(Object.fromEntries(places))};\n`;
    }
  },
};

export default {
  external: [/^skillet:/],
  plugins: [skillet],
  onLog(level, log, show) {
    if (log.code === "UNRESOLVED_IMPORT") show("error", log);
  },
  // A package's build for browsers uses `fetch` and no sockets.
  resolve: { conditionNames: ["browser", "default"], aliasFields: [["browser"]], mainFields: ["browser", "module", "main"] },
  output: { dir: ".", sourcemap: "hidden" },
};
