/** Skillet's skills as tools for LangGraph and LangChain. */

import { ToolMessage } from "@langchain/core/messages";
import { type StructuredToolInterface, tool, type ToolRunnableConfig } from "@langchain/core/tools";
import { interrupt } from "@langchain/langgraph";

import type { Client, Conversation, HandleOptions, Invocation, ToolsOptions } from "./index.js";

export interface LangGraphOptions extends Omit<ToolsOptions, "strict">, Pick<HandleOptions, "wait"> {
  /** A call that needs the caller's confirmation interrupts the graph. Only a resume with `true` is consent. */
  interrupts?: boolean;
}

/** Returns the offered skills as tools for a `ToolNode`. */
export async function toolsFor<Skills>(
  skillet: Client<Skills>,
  query: Conversation,
  { interrupts, wait, ...routing }: LangGraphOptions = {},
): Promise<StructuredToolInterface[]> {
  // Every provider accepts this form of a schema.
  const offered = await skillet.toolsFor(query, "anthropic", { ...routing, strict: false });
  return offered.map(({ name, description, input_schema: schema }) => {
    const run = async (input: unknown, { toolCall, metadata, signal }: ToolRunnableConfig) => {
      const id = toolCall?.id;
      if (!id)
        throw new TypeError("Invoke this tool with a model's whole tool call, whose id makes a retry safe.");
      // The step is the same on a retry or a resume, and tells apart calls whose ids recur.
      const options = {
        turn: metadata?.langgraph_step,
        confirm: interrupts ? askByInterrupt() : undefined,
        wait,
        signal,
      };
      const { content, is_error } = await skillet.handle({ type: "tool_use", id, name, input }, options);
      return new ToolMessage({ content, name, tool_call_id: id, status: is_error ? "error" : "success" });
    };
    // LangChain would refuse arguments that the router can repair, and would not tell the model what is wrong.
    const lenient = tool(run, { name, description, schema: { type: "object" } });
    return Object.assign(tool(run, { name, description, schema }), { invoke: lenient.invoke.bind(lenient) });
  });
}

/** A resumed tool runs again, and gets its earlier answers in order. None may count for a later question. */
function askByInterrupt(): (call: Invocation) => boolean {
  let asked = 0;
  return ({ confirmation: question }) => {
    let answer: unknown;
    for (; question && asked < question.number; asked += 1) {
      answer = interrupt({
        skill: question.skill,
        arguments_json: question.arguments_json,
        why: question.why,
      });
    }
    return answer === true;
  };
}
