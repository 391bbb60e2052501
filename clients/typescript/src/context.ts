/** Writes a conversation and the facts about its user as the `context` of a routing request. */

/** Text, or the messages of OpenAI's or Anthropic's API, of the Vercel AI SDK, or of LangChain. */
export type Conversation = string | readonly object[];
export type Facts = Record<string, string | number | boolean | null | undefined>;

interface Message {
  role?: string;
  type?: string;
  content?: string | { type?: string; text?: string }[] | null;
}
type Turn = [role: string, text: string];

const CONTEXT_BYTES = 64 << 10;
const SPEAKERS = ["user", "assistant"];
const LANGCHAIN_ROLES: Record<string, string> = { human: "user", ai: "assistant" };
const TEXT_PARTS = ["text", "input_text", "output_text"];

/** Returns the request and its context. In messages, the request is the last thing that the user said. */
export function split(
  query: Conversation,
  context: Conversation,
  facts: Facts,
): { query: string; context: string } {
  const lines = [...factLines(facts), typeof context === "string" ? sendable(context.trim()) : ""];
  const earlier = typeof context === "string" ? [] : turns(context);
  if (typeof query !== "string") {
    const said = turns(query);
    // In a loop of tool calls, the assistant has spoken since the request.
    const at = said.findLastIndex(([role]) => role === "user");
    earlier.push(...said.slice(0, Math.max(at, 0)));
    query = said[at]?.[1] ?? "";
  }
  const room = lines.reduce((left, line) => left - bytes(line).length - 1, CONTEXT_BYTES);
  return { query: sendable(query), context: [...lines, ...newest(earlier, room)].filter(Boolean).join("\n") };
}

export function factLines(facts: Facts): string[] {
  return Object.entries(facts).flatMap(([name, value]) => {
    if (!/^\p{L}[\p{L}\p{N}_-]{0,31}$/u.test(name) || SPEAKERS.includes(name.toLowerCase())) {
      throw new TypeError(
        `${JSON.stringify(name)} cannot name a fact. Use a word of up to 32 letters, digits, _ and -, ` +
          'such as "locale", other than "user" and "assistant".',
      );
    }
    const text = sendable(String(value ?? ""))
      .replace(/[\s\u0085]+/g, " ")
      .trim();
    return text ? [`${name}: ${text}`] : [];
  });
}

/** Returns the first bytes of a text, or with a negative count the last, without a broken character. */
export function clip(text: string, count: number): string {
  const data = bytes(text);
  if (data.length <= Math.abs(count)) return text;
  return new TextDecoder()
    .decode(count < 0 ? data.subarray(count) : data.subarray(0, count))
    .replace(/^\ufffd+|\ufffd$/g, "");
}

export function bytes(text: string): Uint8Array<ArrayBuffer> {
  return new TextEncoder().encode(text);
}

/** Reads what the user and the assistant said. Instructions, tool calls and their results are left out. */
function turns(messages: readonly Message[]): Turn[] {
  const found: Turn[] = [];
  for (const { role, type, content } of messages) {
    if (role === undefined && type === undefined) {
      throw new TypeError("Give text, or a list of messages that each have a `role` and a `content`.");
    }
    const speaker = role ?? LANGCHAIN_ROLES[type ?? ""] ?? "";
    if (!SPEAKERS.includes(speaker)) continue;
    const parts = typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);
    const texts = parts.filter((part) => TEXT_PARTS.includes(part.type ?? "")).map((part) => part.text ?? "");
    const text = sendable(texts.join("\n")).trim();
    const last = found.at(-1);
    // What the assistant says before and after its tool calls is one turn.
    if (text && speaker === "assistant" && last?.[0] === speaker) last[1] += `\n${text}`;
    else if (text) found.push([speaker, text]);
  }
  return found;
}

/** Writes as many of the last turns as fit in `room` bytes. A long turn loses its middle. */
function newest(said: Turn[], room: number): string[] {
  const side = Math.max(room >> 3, 1);
  const written = [];
  for (const [role, text] of said.toReversed()) {
    // The indent keeps a line such as "assistant: …" inside the turn of whoever typed it.
    const whole = text
      .split(/[\n\r\v\f\u0085\u2028\u2029]/)
      .filter((line) => line.trim())
      .join("\n  ");
    const line = `${role}: ${bytes(whole).length > 2 * side ? `${clip(whole, side)} … ${clip(whole, -side)}` : whole}`;
    room -= bytes(line).length + 1;
    if (room < 0) break;
    written.push(line);
  }
  return written.reverse();
}

/** Drops lone surrogates, which are not Unicode text. */
function sendable(text: string): string {
  return text.replace(/\p{Surrogate}/gu, "");
}
