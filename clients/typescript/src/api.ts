/** The operations of the HTTP API, for one conversation of one end user. */

import type { Facts } from "./context.js";
import type { UnansweredCalls } from "./ids.js";
import { findRounded, parse } from "./json.js";
import * as results from "./results.js";
import type { Request, Transport } from "./transport.js";
import type { Invocation, Selection, Skill } from "./types.js";

export interface Abortable {
  /** Ends the wait. A call that was accepted goes on, until you `cancel` it. */
  signal?: AbortSignal;
}

export interface WaitOptions extends Abortable {
  /** How many seconds to wait for the result. The call goes on afterwards. */
  wait?: number;
}

export interface InvokeOptions extends WaitOptions {
  /** The idempotency key. Repeating it replays the stored result. */
  requestId?: string;
  /** The end user's tokens by name, which take precedence over the session's. */
  credentials?: Record<string, string>;
}

export interface Scope {
  transport: Transport;
  unanswered: UnansweredCalls;
  clientId: string;
  sessionId?: string;
  subject?: string;
  credentials: Record<string, string>;
  facts: Facts;
}

/** A long wait is split into polls of this many seconds, so that an unresponsive router is noticed. */
const POLL_SECONDS = 5;
const IN_PROGRESS = ["queued", "running", "awaiting_human"];

export class Api {
  constructor(readonly scope: Scope) {}

  text(request: Request): Promise<string> {
    return this.scope.transport.text({ ...request, subject: this.scope.subject });
  }

  route(fields: object, signal?: AbortSignal): Promise<string> {
    return this.text({ path: "/v1/route", body: { ...fields, session_id: this.scope.sessionId }, signal });
  }

  async describe(skill: string, signal?: AbortSignal): Promise<Skill> {
    return parse(
      await this.text({ path: skillPath(skill), query: { session_id: this.scope.sessionId }, signal }),
    ) as Skill;
  }

  async invoke(skill: string, input: unknown, options: InvokeOptions): Promise<Invocation> {
    // The client generates the id, not the router, so that a retry is the same call.
    const { requestId = crypto.randomUUID(), wait = 60, signal } = options;
    if (!requestId.trim())
      throw new TypeError("requestId is empty. Name the thing that must happen once, or leave it out.");
    const rounded = findRounded(input);
    if (rounded !== undefined)
      throw new TypeError(`The number ${rounded} may have been rounded. Pass a bigint, or a string.`);
    const credentials = { ...this.scope.credentials, ...options.credentials };
    const body = {
      skill,
      arguments: input,
      request_id: requestId,
      session_id: this.scope.sessionId,
      credentials,
    };
    return this.follow({ path: "/v1/invoke", body, requestId, signal }, wait);
  }

  /** Sends a request that returns a call, and polls until the call needs no more waiting or `wait` is over. */
  async follow(request: Request, wait: number): Promise<Invocation> {
    const until = performance.now() + wait * 1000;
    const spell = () =>
      Math.round(Math.min(Math.max(until - performance.now(), 0), POLL_SECONDS * 1000)) / 1000;
    const ask = async ({ body, query, ...rest }: Request) => {
      const timed = body
        ? { body: { ...body, wait: spell() }, query }
        : { query: { ...query, wait: spell() } };
      return results.invocation(await this.text({ ...rest, ...timed }));
    };
    // Only someone who merely watches a call waits for its confirmation.
    const waiting = request.body ? IN_PROGRESS : [...IN_PROGRESS, "needs_confirmation"];
    const first = await ask(request);
    let call = first;
    while (waiting.includes(call.state) && spell() > 0)
      call = await ask(aboutCall(call.request_id, "", request));
    return Object.assign(call, { replayed: first.replayed });
  }

  async select(request: Request, query: Request["query"]): Promise<Selection> {
    return results.selection(await this.text({ ...request, query: { ...request.query, ...query } }));
  }
}

/** The id goes into the query, because a URL's path cannot hold every text, such as `..`. */
export function aboutCall(requestId: string, suffix: string, { signal }: Abortable): Request {
  return { path: `/v1/invocations/-${suffix}`, query: { request_id: requestId }, requestId, signal };
}

export function skillPath(skill: string): string {
  if (/^\.{0,2}$/.test(skill)) throw new TypeError(`${JSON.stringify(skill)} is not a skill's name.`);
  return `/v1/skills/${encodeURIComponent(skill)}`;
}
