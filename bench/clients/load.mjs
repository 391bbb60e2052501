// Makes routes or calls with the TypeScript client, as each line of its input orders, and prints their times.

import assert from "node:assert";
import { createInterface } from "node:readline";

import { Client } from "../../clients/typescript/dist/index.js";

const LINE = "The quick brown fox jumps over the lazy dog, and then it rests awhile here.";
const client = new Client({ patience: 0 });
let next = 0;

async function request({ operation, queries, context, bytes }) {
  const number = next++;
  if (operation === "route") {
    assert((await client.route(queries[number % queries.length], { context })).candidates.length > 0);
  } else {
    const lines = Array(Math.floor(bytes / (LINE.length + 3))).fill(LINE);
    const call = await client.invoke("echo", { n: number, lines });
    assert(call.output?.n === number, call.problem?.message);
  }
}

for await (const order of createInterface({ input: process.stdin })) {
  const { work, callers, seconds } = JSON.parse(order);
  const start = performance.now();
  const millis = [];
  const caller = async () => {
    do {
      const asked = performance.now();
      await request(work);
      millis.push(performance.now() - asked);
    } while (performance.now() - start < 1000 * seconds);
  };
  await Promise.all(Array.from({ length: callers }, caller));
  console.log(JSON.stringify({ millis, seconds: (performance.now() - start) / 1000 }));
}
