import fs from "node:fs";
import { readFile } from "node:fs/promises";

import { parse } from "yaml";

import { fail } from "./helper.ts";

export async function run({ action, url }: { action: string; url: string }): Promise<unknown> {
  const headers = { authorization: `Bearer ${process.env.SHOP_TOKEN}` };
  if (action === "fetch") {
    const answer = await fetch(url, { method: "POST", headers, body: '{"item":"茶"}' });
    if (!answer.ok) throw new Error(`HTTP ${answer.status}`);
    return answer.json();
  }
  if (action === "files") {
    const text = await readFile("/in/doc", "utf8");
    fs.writeFileSync("/out/upper.txt", text.toUpperCase());
    fs.writeFileSync("/notes/copy.txt", text);
    return { upper: "/out/upper.txt", parsed: parse(text), notes: fs.readdirSync("/notes") };
  }
  return fail();
}
