// Each adapter in its real framework, with a scripted model.

import assert from "node:assert/strict";
import { test } from "node:test";

import { AIMessage, HumanMessage } from "@langchain/core/messages";
import { Command, MemorySaver, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { Agent, run, setTracingDisabled, Usage } from "@openai/agents";
import { generateText, stepCountIs } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import * as ai from "skillet-client/ai";
import * as langgraph from "skillet-client/langgraph";
import * as openaiAgents from "skillet-client/openai-agents";

import { losingFirstCall, outputIn, session, unique } from "./support.js";

setTracingDisabled(true);
const PAYMENT = ["pay", { payee: "Ann", amount: "5" }];

async function generate(skillet, script, idOf) {
  const model = new MockLanguageModelV3({
    doGenerate: async ({ prompt }) => {
      const turn = prompt.filter((message) => message.role === "tool").length;
      const [toolName, input] = script[turn] ?? [];
      const call = { type: "tool-call", toolCallId: idOf(turn), toolName, input: JSON.stringify(input) };
      return {
        content: [toolName ? call : { type: "text", text: "Done." }],
        finishReason: { unified: toolName ? "tool-calls" : "stop" },
        usage: { inputTokens: {}, outputTokens: {} },
        warnings: [],
      };
    },
  });
  const prompt = "pay an invoice";
  const { steps } = await generateText({
    model,
    prompt,
    tools: await ai.toolsFor(skillet, prompt),
    stopWhen: stepCountIs(9),
  });
  assert.deepEqual(model.doGenerateCalls[0].tools[0].inputSchema.required, ["payee"]);
  const results = steps
    .flatMap((step) => step.content)
    .filter((part) => /^tool-(result|error)$/.test(part.type));
  return results.map((part) => part.output ?? part.error.message);
}

test("the AI SDK tells turns apart, and a repeated run pays nothing again", async () => {
  const [skillet, script] = [session(), [["pay", {}], PAYMENT, PAYMENT]];
  const [mistake, first, second] = await generate(skillet, script, () => "call_0");
  assert.match(mistake, /^PARAM_MISSING \| /);
  assert.equal(outputIn(first).arguments.amount, 5);
  assert.notEqual(outputIn(first).nonce, outputIn(second).nonce);
  const [, ...repeated] = await generate(skillet, script, () => "call_0");
  assert.deepEqual(repeated.map(outputIn), [first, second].map(outputIn));
});

test("the AI SDK shows the model an outage, and the model's second try is the same call", async () => {
  const lost = [];
  const [outage, paid] = await generate(
    session({ fetch: losingFirstCall(lost), patience: 0 }),
    [PAYMENT, PAYMENT],
    unique,
  );
  assert.match(outage, /^UNAVAILABLE \| /);
  assert.deepEqual(outputIn(paid), lost[0].output);
});

async function runAgent(tools, calls) {
  const done = {
    type: "message",
    role: "assistant",
    status: "completed",
    content: [{ type: "output_text", text: "Done." }],
  };
  const getResponse = async ({ input, tools }) => {
    assert.deepEqual([tools[0].strict, tools[0].parameters.required], [true, ["payee", "amount"]]);
    const turn = [input].flat().filter((item) => item.type === "function_call_result").length;
    return { usage: new Usage(), output: [calls[turn] ?? done] };
  };
  const { newItems } = await run(new Agent({ name: "clerk", model: { getResponse }, tools }), "pay");
  return newItems.filter((item) => item.type === "tool_call_output_item").map((item) => item.output);
}

const functionCall = (name, text) => ({ type: "function_call", callId: unique(), name, arguments: text });

test("the Agents SDK repeats a run and pays once", async () => {
  let asked = 0;
  const tools = await openaiAgents.toolsFor(session(), "wire money abroad", { confirm: () => ++asked > 0 });
  const calls = ["{}", '{"payee": "Ann", "amount": 1180591620717411303425}'].map((it) =>
    functionCall("pay_checked", it),
  );
  const [[mistake, paid], [, again]] = [await runAgent(tools, calls), await runAgent(tools, calls)];
  assert.match(mistake, /^PARAM_MISSING \| /);
  assert.match(paid, /"amount":1180591620717411303425/);
  assert.deepEqual([outputIn(again), asked], [outputIn(paid), 1]);
});

test("the Agents SDK ends a run at an outage", async () => {
  const tools = await openaiAgents.toolsFor(
    session({ fetch: losingFirstCall([]), patience: 0 }),
    "pay an invoice",
  );
  await assert.rejects(runAgent(tools, [functionCall("pay", '{"payee": "Ann"}')]), /UNAVAILABLE/);
});

function graphOf(script, runTools, options) {
  const model = ({ messages }) => {
    const turn = messages.filter((message) => message.type === "ai").length;
    const [name, args] = script[turn] ?? [];
    return {
      messages: [
        new AIMessage({ content: "", tool_calls: name ? [{ id: `call_${turn}`, name, args }] : [] }),
      ],
    };
  };
  const graph = new StateGraph(MessagesAnnotation)
    .addNode("model", model)
    .addNode("tools", runTools, options)
    .addEdge(START, "model")
    .addConditionalEdges("model", toolsCondition)
    .addEdge("tools", "model")
    .compile({ checkpointer: new MemorySaver() });
  return (input = { messages: ["pay"] }) => graph.invoke(input, { configurable: { thread_id: "1" } });
}

const answers = ({ messages }) => messages.filter((message) => message.type === "tool");

test("LangGraph shows a mistake, repairs arguments and tells turns apart", async () => {
  const tools = await langgraph.toolsFor(session(), [new HumanMessage("pay an invoice")]);
  assert.deepEqual(tools[0].schema.required, ["payee"]);
  const [mistake, first, second] = answers(
    await graphOf([["pay", {}], PAYMENT, PAYMENT], new ToolNode(tools))(),
  );
  assert.match(`${mistake.status} ${mistake.content}`, /^error PARAM_MISSING \| /);
  assert.equal(outputIn(first.content).arguments.amount, 5);
  assert.notEqual(outputIn(first.content).nonce, outputIn(second.content).nonce);
});

for (const recovery of ["retry", "resume"]) {
  test(`LangGraph runs a node again in a ${recovery}, and pays once`, async () => {
    const [tools, outputs] = [new ToolNode(await langgraph.toolsFor(session(), "pay an invoice")), []];
    const crashOnce = async (state, config) => {
      const update = await tools.invoke(state, config);
      if (outputs.push(outputIn(update.messages[0].content)) === 1) throw new Error("crashed");
      return update;
    };
    const retryPolicy = { initialInterval: 0, jitter: false, logWarning: false };
    const invoke = graphOf([PAYMENT], crashOnce, recovery === "retry" ? { retryPolicy } : {});
    if (recovery === "resume") await assert.rejects(invoke(), /crashed/);
    await invoke(recovery === "resume" ? null : undefined);
    assert.deepEqual(outputs, [outputs[0], outputs[0]]);
  });
}

for (const [reply, said] of [
  [true, /"nonce"/],
  ["no", /declined/],
]) {
  test(`LangGraph interrupts for a confirmation, and is resumed with ${reply}`, async () => {
    const tools = await langgraph.toolsFor(session(), "wire money abroad", { interrupts: true });
    const invoke = graphOf([["pay_checked", { payee: "Ann" }]], new ToolNode(tools));
    assert.equal((await invoke()).__interrupt__[0].value.arguments_json, '{"payee":"Ann"}');
    assert.match(answers(await invoke(new Command({ resume: reply })))[0].content, said);
  });
}

test("an id that a framework has rounded runs nothing, and the model can send it as text", async () => {
  const id = "1234567890123456789";
  const script = [JSON.parse(id), id].map((amount) => ["pay", { payee: "Ann", amount }]);
  const graph = graphOf(script, new ToolNode(await langgraph.toolsFor(session(), "pay an invoice")));
  const inGraph = answers(await graph()).map((message) => message.content);
  for (const [refused, paid] of [await generate(session(), script, unique), inGraph]) {
    assert.match(refused, /^PARAM_INVALID .* as text in quotes/);
    assert.match(paid, new RegExp(`"amount":${id}`));
  }
});
