// The handler that Restate calls: it returns its arguments. Usage: node restate.mjs NODE_MODULES PORT
import { createServer } from "node:http2";
import { createRequire } from "node:module";

// The SDK expects Node 22.
Promise.withResolvers ??= () => {
  const parts = {};
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return parts;
};

const [modules, port] = process.argv.slice(2);
const restate = createRequire(`${modules}/`)("@restatedev/restate-sdk");
const bench = restate.service({ name: "bench", handlers: { echo: async (_, given) => given } });
createServer(restate.createEndpointHandler({ services: [bench] })).listen(Number(port), "127.0.0.1", () =>
  console.log("The handler is ready"),
);
