import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";

import { Client } from "skillet-client";

import {
  guarded,
  losingFirstCall,
  outputIn,
  serve,
  server,
  session,
  tokens,
  toolCall,
  unique,
} from "./support.js";

const client = new Client({ server });
const refusal = (code) => (error) => error.name === "SkilletError" && error.problem.code === code;

test("a call runs once and keeps every digit of an integer", async () => {
  const input = {
    big: 2n ** 70n + 1n,
    low: -(2n ** 53n) - 1n,
    safe: 2 ** 53 - 1,
    text: '"12345678901234567890\\',
  };
  const requestId = `../订单 ${unique()}`;
  const first = await client.invoke("probe", input, { requestId });
  const again = await client.invoke("probe", input, { requestId });
  assert.deepEqual([first.ok, first.replayed, again.replayed], [true, false, true]);
  assert.deepEqual(first.output.arguments, input);
  assert.deepEqual([again.output, (await client.get(requestId)).output], [first.output, first.output]);
  await assert.rejects(client.invoke("probe", {}, { requestId }), refusal("REQUEST_ID_CONFLICT"));
});

test("a decimal's digits are in the output's text", async () => {
  const call = await client.invoke("probe", '{"exact":12345678901234567.89}');
  assert.match(call.output_json, /^\{"arguments":\{"exact":12345678901234567\.89\},.*\}$/);
});

test("what cannot be sent as it is meant is refused", async () => {
  await assert.rejects(client.invoke("pay", { amount: NaN }), /cannot hold the NaN in "amount"/);
  await assert.rejects(client.invoke("pay", { amount: 2 ** 53 }), /may have been rounded/);
  await assert.rejects(client.invoke("pay", {}, { requestId: " " }), /requestId is empty/);
  assert.throws(() => client.session("s", { subject: undefined }), /end user's id/);
  assert.throws(
    () => new Client({ token: "秘密" }),
    (error) => !error.message.includes("秘密"),
  );
});

test("a route uses the conversation, and gives each provider its tools", async () => {
  const routed = await client.route([
    { role: "user", content: [{ type: "text", text: "上海明天天气怎么样" }] },
  ]);
  assert.deepEqual([routed.decision, routed.offered_skills[0].name], ["match", "forecast"]);
  const [chat] = await client.toolsFor("weather forecast");
  const [responses] = await client.toolsFor("weather forecast", "openai-responses");
  const [anthropic] = await client.toolsFor("weather forecast", "anthropic");
  assert.deepEqual({ type: "function", ...chat.function }, responses);
  assert.deepEqual([responses.strict, anthropic.input_schema.required], [true, ["city"]]);
  assert.deepEqual([await client.toolsFor("zxqv"), await client.toolsFor(" ")], [[], []]);
  assert.ok((await client.toolsFor("天气预报".repeat(5000))).length > 0);
});

test("each provider's call gets its own kind of answer", async () => {
  const asked = toolCall("forecast", "{'city': 'Oslo',}");
  const answer = await client.handle(asked);
  assert.deepEqual([answer.role, answer.tool_call_id], ["tool", asked.id]);
  assert.deepEqual(outputIn((await client.handle(asked)).content), outputIn(answer.content));
  const item = await client.handle({ type: "function_call", call_id: "c2", name: "forcast", arguments: "" });
  assert.match(`${item.type} ${item.call_id} ${item.output}`, /^function_call_output c2 SKILL_NOT_FOUND \| /);
  const block = await client.handle({ type: "tool_use", id: "c3", name: "forecast", input: {} });
  assert.deepEqual(
    [block.tool_use_id, block.is_error, block.content.split(" ")[0]],
    ["c3", true, "PARAM_MISSING"],
  );
});

test("an id that recurs in each turn gives no old result as new", async () => {
  const own = session();
  const said = async (skill, options) =>
    (await own.handle(toolCall(skill, { payee: "Ann" }, "call_0"), options)).content;
  assert.notEqual(outputIn(await said("probe")).nonce, outputIn(await said("probe")).nonce);
  assert.doesNotMatch(await said("pay"), /Nothing ran again/);
  assert.match(await said("pay"), /Nothing ran again/);
  assert.doesNotMatch(await said("pay", { turn: 2 }), /Nothing ran again/);
});

for (const [skill, reply, state] of [
  ["pay_checked", true, "succeeded"],
  ["pay_checked", "no", "cancelled"],
  ["pay_large", true, "needs_confirmation"],
]) {
  test(`${skill} is ${state} after the reply ${reply}`, async () => {
    const [requestId, shown] = [unique(), []];
    const confirm = (call) => shown.push(call.confirmation.arguments_json) && reply;
    await client.handle(toolCall(skill, { payee: "Ann", amount: "5" }), { requestId, confirm });
    assert.equal((await client.get(requestId)).state, state);
    assert.deepEqual(shown, skill === "pay_large" ? [] : ['{"payee":"Ann","amount":5}']);
  });
}

test("a model gets a bounded view of a large output, and a program gets all of it", async () => {
  const [own, requestId] = [session(), unique()];
  const view = (await own.handle(toolCall("probe", { action: "rows", amount: 50_000 }), { requestId }))
    .content;
  assert.ok(Buffer.byteLength(view) < 25_000);
  const more = toolCall("skillet_get_result", {
    invocation_id: /inv_\w+/.exec(view)[0],
    path: "rows",
    offset: 49_999,
  });
  assert.equal((await own.handle(more)).content, '["行数据"]');
  assert.match((await session().handle(more)).content, /^INVOCATION_NOT_FOUND/);
  assert.equal((await own.readOutput(requestId)).rows.length, 50_000);
  assert.equal((await own.select(requestId, "rows[7]")).selected, "行数据");
  assert.equal((await own.readResource("brand", "logo.png")).length, 256 * 5000);
});

test("a subject reaches only its own calls", async () => {
  const { request_id, subject } = await client.forSubject("王芳").invoke("probe");
  assert.equal(subject, "王芳");
  await assert.rejects(client.forSubject("bo").get(request_id), refusal("INVOCATION_NOT_FOUND"));
});

test("a signal ends the wait, and the call goes on", async () => {
  const [requestId, stop] = [unique(), new AbortController()];
  await client.invoke("probe", { action: "sleep", amount: 50_000 }, { requestId, wait: 0 });
  const waiting = client.get(requestId, { wait: 50, signal: stop.signal });
  stop.abort(new Error("enough"));
  await assert.rejects(waiting, /enough/);
  assert.equal((await client.cancel(requestId)).state, "cancelled");
});

test("a lost answer is asked for again under the same id", async () => {
  const lost = [];
  const call = await session({ fetch: losingFirstCall(lost) }).invoke("pay", { payee: "Ann" });
  assert.deepEqual([call.replayed, call.invocation_id], [true, lost[0].invocation_id]);
});

test("tokens scope and pace the client", async () => {
  const as = (caller, more) => new Client({ server: guarded, token: tokens[caller], ...more });
  await assert.rejects(as("nobody").route("weather"), refusal("UNAUTHENTICATED"));
  assert.equal((await as("narrow").invoke("pay", { payee: "Ann" })).problem.code, "SKILL_NOT_FOUND");
  const twice = (paced) => Promise.all([paced.invoke("probe"), paced.invoke("probe")]);
  assert.ok((await twice(as("slow"))).every((call) => call.ok));
  await assert.rejects(twice(as("paced")), refusal("RATE_LIMITED"));
});

test("a proxy's error page is an outage, and a redirect is not followed", async (t) => {
  const paths = [];
  const proxy = await serve(t, (request, response) => {
    response.writeHead(paths.push(request.url) < 3 ? 502 : 307, { location: "/elsewhere" }).end("<html>");
  });
  await assert.rejects(
    new Client({ server: proxy }).invoke("probe"),
    (error) => /307/.test(error) && !!error.requestId,
  );
  assert.deepEqual(paths, Array(3).fill("/v1/invoke"));
});

test("a file goes through a skill, and only its owner can read it", async () => {
  const [ann, content] = [client.forSubject("安"), randomBytes(3_000_001)];
  const file = await ann.upload(new File([content], "对账单 #1.csv"));
  assert.deepEqual([file.name, file.bytes, file.media_type], ["对账单 #1.csv", content.length, "text/csv"]);
  assert.equal((await ann.upload(content, { mediaType: "image/png" })).id, file.id);
  const call = await ann.invoke("copy", { document: file.id });
  assert.ok(content.equals(await buffer(await ann.download(call.files[0]))));
  assert.match((await ann.handle(toolCall("copy", { document: file.id }))).content, /made the file "副本/);
  await assert.rejects(client.forSubject("bo").download(file), refusal("FILE_NOT_FOUND"));
  await assert.rejects(client.upload("statement.csv"), /openAsBlob/);
});
