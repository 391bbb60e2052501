// `tests/clients/test_typescript.py` starts the routers, whose skills are in the conftest.py beside it.

import { once } from "node:events";
import { createServer } from "node:http";

import { Client } from "skillet-client";

export const { TEST_ROUTER: server, TEST_GUARDED: guarded, TEST_TOKENS } = process.env;
if (!server) throw new Error("These tests need a router. Run them with scripts/test-clients.");
export const tokens = JSON.parse(TEST_TOKENS);

export const unique = () => crypto.randomUUID();
export const session = (options = {}) => new Client({ server, ...options }).session(unique());
export const outputIn = (text) => JSON.parse(text.split("\n").find((line) => line.startsWith("{")));

export function toolCall(name, given, id = unique()) {
  const text = typeof given === "string" ? given : JSON.stringify(given);
  return { id, type: "function", function: { name, arguments: text } };
}

/** Serves on loopback until the test ends, and returns the URL. */
export async function serve(test, handler) {
  const listener = createServer(handler).listen(0, "127.0.0.1");
  await once(listener, "listening");
  test.after(() => listener.close().closeAllConnections());
  return `http://127.0.0.1:${listener.address().port}`;
}

/** A `fetch` whose first call reaches the router, and whose answer is lost. `lost` collects that answer. */
export function losingFirstCall(lost) {
  return async (url, init) => {
    const response = await fetch(url, init);
    if (lost.length > 0 || !url.endsWith("/invoke")) return response;
    lost.push(await response.json());
    throw new TypeError("fetch failed");
  };
}
