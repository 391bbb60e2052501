/** Runs a model's tool calls, and decides what the model is shown of their results. */

import type { Api, InvokeOptions } from "./api.js";
import { bytes } from "./context.js";
import { hasCode, problemText, SkilletError } from "./errors.js";
import { digest, hasUniqueId } from "./ids.js";
import { readSelection, RESULT_TOOL, startOf, VIEW_BYTES, viewText } from "./large.js";
import { type Answer, answer, type ToolCall } from "./providers.js";
import type { Invocation } from "./types.js";

export interface RunOptions extends InvokeOptions {
  /** Tells the model's replies apart, for a server whose tool-call ids recur, as Kimi's do. */
  turn?: unknown;
}

const NOT_THE_MODELS_FAULT = /^(UNAVAILABLE|OVERLOADED|RATE_LIMITED|UNAUTHENTICATED|PERMISSION_DENIED)$/;

export async function run(api: Api, asked: ToolCall, options: RunOptions): Promise<Invocation> {
  const invoke = (requestId: string) => api.invoke(asked.name, asked.arguments, { ...options, requestId });
  if (options.requestId !== undefined) return invoke(options.requestId);
  const { sessionId, subject, clientId, unanswered } = api.scope;
  // Request ids are shared by all the subjects of a caller.
  const action = await digest([sessionId, subject, asked.name, asked.arguments]);
  if (hasUniqueId(asked)) return unanswered.run(action, await digest([action, asked.id]), invoke);
  // This may be the same tool call again, or a later one like it. A read is safe to run again and must be fresh.
  // A call with effects is not safe, so the model is told that nothing ran.
  if (options.turn === undefined && (await onlyReads(api, asked.name, options.signal)))
    return invoke(crypto.randomUUID());
  return unanswered.run(
    action,
    await digest([action, asked.id, options.turn, sessionId || clientId]),
    invoke,
  );
}

/** Returns the answer for the model, with a bounded view of a large output. */
export async function show(api: Api, call: Invocation, signal?: AbortSignal): Promise<Answer> {
  const { output_json: output, shortened, invocation_id } = call.already_done?.first ?? call;
  if (!invocation_id || !(shortened || bytes(output).length > VIEW_BYTES)) return answer(call, output);
  try {
    return answer(call, await view(api, invocation_id, { path: "$" }, signal));
  } catch (error) {
    if (!(error instanceof SkilletError)) throw error;
    // The call has succeeded, and the model must hear that.
    return answer(call, startOf(output, invocation_id));
  }
}

/** Serves the tool with which a model selects. It can read only the calls of this session. */
export async function showSelection(api: Api, asked: ToolCall, signal?: AbortSignal): Promise<Answer> {
  const wanted = readSelection(asked.arguments);
  if (!wanted) {
    const fix = "Give the texts `invocation_id` and `path`, and optionally a whole number as `offset`.";
    const message = `The arguments do not fit \`${RESULT_TOOL}\`.`;
    return { text: problemText({ code: "PARAM_INVALID", message, fix, retry: "same_id" }), failed: true };
  }
  try {
    const { id, ...query } = wanted;
    return {
      text: await view(api, id, { ...query, session_id: api.scope.sessionId }, signal),
      failed: false,
    };
  } catch (error) {
    if (!(error instanceof SkilletError) || NOT_THE_MODELS_FAULT.test(error.problem.code)) throw error;
    return { text: error.message, failed: true };
  }
}

async function view(api: Api, id: string, query: object, signal?: AbortSignal): Promise<string> {
  const request = { path: `/v1/invocations/${id}/selection`, signal };
  return viewText(await api.select(request, { ...query, limit: VIEW_BYTES }), id);
}

/** A name that the router refuses is left for the call to explain to the model. */
async function onlyReads(api: Api, skill: string, signal?: AbortSignal): Promise<boolean> {
  try {
    return /^[\w@-][\w@.+-]*$/.test(skill) && (await api.describe(skill, signal)).effects === "none";
  } catch (error) {
    if (hasCode(error, /^(SKILL_|VERSION_|REQUEST_)/)) return false;
    throw error;
  }
}
