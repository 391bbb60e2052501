/** Skillet's skills as tools for the Vercel AI SDK. */

import { jsonSchema, tool, type ToolSet } from "ai";

import type { Client, Conversation, HandleOptions, ToolsOptions } from "./index.js";

/** Returns the offered skills, for the `tools` of `generateText`, `streamText` or an agent. */
export async function toolsFor<Skills>(
  skillet: Client<Skills>,
  query: Conversation,
  { confirm, wait, ...routing }: Omit<ToolsOptions, "strict"> & Pick<HandleOptions, "confirm" | "wait"> = {},
): Promise<ToolSet> {
  // Every provider accepts this form of a schema.
  const offered = await skillet.toolsFor(query, "anthropic", { ...routing, strict: false });
  const tools = offered.map(({ name, description, input_schema }) => [
    name,
    tool({
      description,
      inputSchema: jsonSchema<unknown>(input_schema),
      execute: async (input, { toolCallId: id, messages, abortSignal: signal }) => {
        // The messages are the same on a retry, and tell apart calls whose ids recur.
        const turn = messages.map(({ role, content }) =>
          role === "user" && typeof content === "string" ? content : role,
        );
        return (await skillet.handle({ type: "tool_use", id, name, input }, { turn, confirm, wait, signal }))
          .content;
      },
    }),
  ]);
  return Object.fromEntries(tools) as ToolSet;
}
