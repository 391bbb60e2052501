/** Turns response bodies into results. */

import { memberText, parse } from "./json.js";
import type { Candidate, Invocation, Routing, Selection } from "./types.js";

export function invocation(body: string): Invocation {
  return completed(parse(body) as Invocation, () => body);
}

export function selection(body: string): Selection {
  return withText(parse(body) as Selection, "selected_json", () => memberText(body, "selected"));
}

export function routing(body: string): Routing {
  const { other_offered = [], ...routed } = parse(body) as Routing & { other_offered?: Candidate[] };
  const known = [...routed.candidates, ...other_offered];
  const offered_skills = routed.offered.flatMap((name) => known.find((it) => it.name === name)?.skill ?? []);
  return { ...routed, offered_skills };
}

function completed(call: Invocation, body: () => string): Invocation {
  const text = (...keys: string[]) => keys.reduce(memberText, body());
  Object.assign(call, { ok: call.state === "succeeded" || call.state === "degraded" });
  if (call.confirmation)
    withText(call.confirmation, "arguments_json", () => text("confirmation", "arguments"));
  if (call.already_done?.first) completed(call.already_done.first, () => text("already_done", "first"));
  return withText(call, "output_json", () => (call.ok ? text("output") : ""));
}

/** Most callers never read a text, so it is found only when they do. */
function withText<T>(result: T, key: keyof T, find: () => string): T {
  let text: string | undefined;
  return Object.defineProperty(result, key, { get: () => (text ??= find()) });
}
