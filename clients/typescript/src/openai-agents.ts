/** Skillet's skills as tools for the OpenAI Agents SDK. */

import { type FunctionTool, type Tool, tool } from "@openai/agents";

import type { Client, Conversation, HandleOptions, ToolsOptions } from "./index.js";

const ANY_OBJECT = {
  type: "object",
  properties: {},
  required: [] as never[],
  additionalProperties: true,
} as const;

/** Returns the offered skills as an agent's tools. An outage ends the run with an error. */
export async function toolsFor<Skills>(
  skillet: Client<Skills>,
  query: Conversation,
  { confirm, wait, ...routing }: ToolsOptions & Pick<HandleOptions, "confirm" | "wait"> = {},
): Promise<Tool[]> {
  const offered = await skillet.toolsFor(query, "openai-responses", routing);
  return offered.map(({ name, description, parameters, strict }) => ({
    ...tool({ name, description, parameters: ANY_OBJECT, strict: false, execute: () => "" }),
    // `tool` would change a name's hyphens, round the arguments' numbers, and show an outage to the model.
    name,
    parameters: parameters as FunctionTool["parameters"],
    strict,
    invoke: async (_, input, details) => {
      const call = {
        type: "function_call",
        call_id: details?.toolCall?.callId,
        name,
        arguments: input,
      } as const;
      return (await skillet.handle(call, { confirm, wait, signal: details?.signal })).output;
    },
  }));
}
