/** Derives the request ids of a model's tool calls, so that handling one again repeats no effect. */

import { bytes } from "./context.js";
import { stringify } from "./json.js";
import type { ToolCall } from "./providers.js";

const MAX_REMEMBERED = 10_000;

/** Whether the id holds a long random part. Kimi's `name:0` and others' `call_0` recur in each turn. */
export function hasUniqueId({ id, name }: ToolCall): boolean {
  return /[A-Za-z0-9]{16}|[0-9a-f]{8}-[0-9a-f]{4}-/.test(String(id ?? "").replaceAll(name, ""));
}

/** The order of an object's keys does not count, since a framework's storage may change it. */
export async function digest(identity: unknown): Promise<string> {
  const hash = await crypto.subtle.digest("SHA-256", bytes(stringify(sorted(identity))));
  return `tool-${Array.from(new Uint8Array(hash, 0, 16), (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}

/**
 * Some frameworks show a tool's exception to the model, which then asks again under a new tool-call id. If the first
 * request went unanswered, it may have been accepted, so the second must be the same call.
 */
export class UnansweredCalls {
  readonly #ids = new Map<string, string>();

  /** `action` stands for the skill and its arguments, and `ownId` for this one tool call. */
  async run<T>(action: string, ownId: string, call: (requestId: string) => Promise<T>): Promise<T> {
    const requestId = this.#ids.get(ownId) ?? this.#ids.get(action) ?? ownId;
    if (requestId !== ownId) this.#remember(ownId, requestId);
    try {
      const result = await call(requestId);
      if (this.#ids.get(action) === requestId) this.#ids.delete(action);
      return result;
    } catch (error) {
      this.#remember(action, requestId);
      throw error;
    }
  }

  #remember(key: string, requestId: string): void {
    const [oldest] = this.#ids.set(key, requestId).keys();
    if (this.#ids.size > MAX_REMEMBERED && oldest) this.#ids.delete(oldest);
  }
}

function sorted(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(sorted);
  if (value === null || typeof value !== "object" || "toJSON" in value) return value;
  const entries = Object.entries(value).sort(([one], [other]) => (one < other ? -1 : 1));
  return Object.fromEntries(entries.map(([key, item]) => [key, sorted(item)]));
}
