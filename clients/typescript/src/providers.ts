/** Reads each provider's tool calls, and writes results as that provider's messages. */

import { problemText } from "./errors.js";
import type { Invocation } from "./types.js";

type Schema = { type: "object"; [keyword: string]: unknown };
type FunctionDefinition = { name: string; description: string; parameters: Schema; strict: boolean };

export interface ToolDefinitions {
  openai: { type: "function"; function: FunctionDefinition };
  "openai-responses": { type: "function" } & FunctionDefinition;
  anthropic: { name: string; description: string; input_schema: Schema; strict?: true };
}
export type Provider = keyof ToolDefinitions;

/** The message that answers a tool call of this type. */
export type ToolResult<Call> = Call extends { type: "tool_use" }
  ? { type: "tool_result"; tool_use_id: string; content: string; is_error: boolean }
  : Call extends { type: "function_call" }
    ? { type: "function_call_output"; call_id: string; output: string }
    : { role: "tool"; tool_call_id: string; content: string };

export interface ToolCall {
  provider: Provider;
  id: string;
  name: string;
  arguments: unknown;
}

export interface Answer {
  text: string;
  failed: boolean;
}

const NOT_FINISHED = "It has not finished. Tell the user so, and do not call it again.";
const GUIDANCE: Record<string, string> = {
  queued: NOT_FINISHED,
  running: NOT_FINISHED,
  needs_confirmation: NOT_FINISHED,
  cancelled: "A person declined or cancelled it. Do not call it again unless the user asks.",
};

export function readToolCall(given: object): ToolCall {
  type Named = { name: string; arguments: unknown };
  const call = given as Named & {
    type?: string;
    id: string;
    call_id: string;
    input: unknown;
    function?: Named;
  };
  if (call.function)
    return { provider: "openai", id: call.id, name: call.function.name, arguments: call.function.arguments };
  if (call.type === "function_call") {
    return { provider: "openai-responses", id: call.call_id, name: call.name, arguments: call.arguments };
  }
  if (call.type === "tool_use")
    return { provider: "anthropic", id: call.id, name: call.name, arguments: call.input };
  throw new TypeError(
    "This is not a tool call. Give one of a message's tool_calls, a function_call item or a tool_use block.",
  );
}

export function message({ provider, id }: ToolCall, { text, failed }: Answer): object {
  if (provider === "openai") return { role: "tool", tool_call_id: id, content: text };
  if (provider === "openai-responses") return { type: "function_call_output", call_id: id, output: text };
  return { type: "tool_result", tool_use_id: id, content: text, is_error: failed };
}

/** `output` is what the model is shown of the call's output. */
export function answer(call: Invocation, output: string): Answer {
  const hasTicket = call.state === "awaiting_human";
  const lines = [
    call.summary !== call.output_json && call.summary,
    call.problem && problemText(call.problem),
    hasTicket
      ? `A person is looking into it, under ticket ${call.ticket_id}. ${NOT_FINISHED}`
      : GUIDANCE[call.state],
    call.replayed && "This is the result of an earlier call for the same thing. Nothing ran again.",
    call.already_done && output && "This is the result of the earlier call.",
    output,
    ...(call.already_done?.first ?? call).files.map(
      ({ name, id }) => `It made the file ${JSON.stringify(name)}, with the id ${id}.`,
    ),
    ...call.repairs.map(({ path, change }) => `Repaired ${path || "the arguments"}: ${change}`),
  ];
  return { text: lines.filter(Boolean).join("\n"), failed: call.problem !== null && !call.ok && !hasTicket };
}
