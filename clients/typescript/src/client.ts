import {
  type Abortable,
  aboutCall,
  Api,
  type InvokeOptions,
  type Scope,
  skillPath,
  type WaitOptions,
} from "./api.js";
import { clip, type Conversation, factLines, type Facts, split } from "./context.js";
import { hasCode, problemText } from "./errors.js";
import { UnansweredCalls } from "./ids.js";
import { findRounded, parse } from "./json.js";
import { RESULT_TOOL } from "./large.js";
import {
  type Answer,
  message,
  type Provider,
  readToolCall,
  type ToolCall,
  type ToolDefinitions,
  type ToolResult,
} from "./providers.js";
import * as results from "./results.js";
import { run, type RunOptions, show, showSelection } from "./tool-calls.js";
import { type ClientOptions, Transport } from "./transport.js";
import type {
  AnySkills,
  InputOf,
  Invocation,
  OutputOf,
  Routing,
  Selection,
  Skill,
  StoredFile,
} from "./types.js";

export type { ClientOptions };

export interface RouteOptions extends Abortable {
  /** The earlier messages, if the query is a text. */
  context?: Conversation;
  /** Describes the user, as `{locale: "zh-CN"}` does. These take precedence over the session's. */
  facts?: Facts;
  limit?: number;
  domains?: string[];
}

export interface ToolsOptions extends RouteOptions {
  /** Whether to use the provider's strict mode where that loses nothing. The default is true. */
  strict?: boolean;
}

export interface HandleOptions extends RunOptions {
  /** Asks a person about a call that needs the caller's confirmation. Only `true` is consent. */
  confirm?: (call: Invocation) => boolean | Promise<boolean>;
}

export interface UploadOptions extends Abortable {
  /** The default is the name of a `File`. */
  name?: string;
  /** The default is the type of a `Blob`, or else the one that the name's extension gives. */
  mediaType?: string;
}

export interface SessionOptions {
  subject?: string;
  /** The end user's tokens by name. No other session gets them. */
  credentials?: Record<string, string>;
  facts?: Facts;
}

const QUERY_BYTES = 16 << 10;

/** A client of a router. `Skills` may be the interface that `skillet types --lang ts` prints. */
export class Client<Skills = AnySkills> {
  #api: Api;

  constructor(options: ClientOptions = {}) {
    const shared = { transport: new Transport(options), unanswered: new UnansweredCalls() };
    this.#api = new Api({ ...shared, clientId: crypto.randomUUID(), credentials: {}, facts: {} });
  }

  /** Returns a client that reaches only one end user's calls. Take the id from your own sign-in, never from a model. */
  forSubject(subject: string): Client<Skills> {
    if (typeof subject !== "string" || !subject.trim()) {
      throw new TypeError("The subject must be the end user's id, as a string that is not blank.");
    }
    const isAnotherUser = ![undefined, subject].includes(this.#api.scope.subject);
    return this.#with({ subject, ...(isAnotherUser && { credentials: {}, facts: {} }) });
  }

  /**
   * Returns a client for one conversation. A `subject` that is present but undefined is an error, so that a user who
   * is not signed in does not get the reach of the whole application.
   */
  session(sessionId: string, options: SessionOptions = {}): Client<Skills> {
    const { credentials, facts = {} } = options;
    factLines(facts);
    const user = "subject" in options ? this.forSubject(options.subject as string) : this;
    return user.#with({ sessionId: String(sessionId), credentials: { ...credentials }, facts: { ...facts } });
  }

  /**
   * Returns the skills that routing offers for a request, as the provider's tools. `query` is the request, or the
   * conversation's messages. After the skills comes one more tool, with which the model selects from a large output.
   */
  async toolsFor<P extends Provider = "openai">(
    query: Conversation,
    provider: P = "openai" as P,
    options: ToolsOptions = {},
  ): Promise<ToolDefinitions[P][]> {
    const fields = this.#routing(query, options);
    const request = clip(fields.query.trim(), QUERY_BYTES);
    if (!request) return [];
    const tools = { provider, strict: options.strict, result_tool: true };
    const body = await this.#api.route({ ...fields, query: request, tools }, options.signal);
    // A provider's SDK could not send a `bigint` in a schema.
    return (JSON.parse(body) as { tools: ToolDefinitions[P][] }).tools;
  }

  /** Runs a model's tool call, and returns the message to append. A repeat causes no new effect. */
  async handle<const Call extends object>(
    toolCall: Call,
    options: HandleOptions = {},
  ): Promise<ToolResult<Call>> {
    const asked = readToolCall(toolCall);
    return message(asked, await this.#answer(asked, options)) as ToolResult<Call>;
  }

  async route(query: Conversation, options: RouteOptions = {}): Promise<Routing> {
    const fields = { ...this.#routing(query, options), include_skills: true };
    return results.routing(await this.#api.route(fields, options.signal));
  }

  describe(skill: string, { signal }: Abortable = {}): Promise<Skill> {
    return this.#api.describe(skill, signal);
  }

  /** Calls `name` or `name@version`, and waits 60 s by default. Arguments as a string are sent for the router to parse. */
  invoke<Name extends keyof Skills & string>(
    skill: Name | `${Name}@${string}`,
    input?: InputOf<Skills[Name]> | string,
    options: InvokeOptions = {},
  ): Promise<Invocation<OutputOf<Skills[Name]>>> {
    return this.#api.invoke(skill, input, options) as Promise<Invocation<OutputOf<Skills[Name]>>>;
  }

  get(requestId: string, options: WaitOptions = {}): Promise<Invocation> {
    return this.#api.follow(aboutCall(requestId, "", options), options.wait ?? 0);
  }

  /**
   * Lets a waiting call run. This stands for a person's consent, so never offer it to a model.
   * `number` is that of the `Confirmation` which the person saw, since a composite call can have several.
   */
  confirm(
    requestId: string,
    options: WaitOptions & { number?: number; reason?: string } = {},
  ): Promise<Invocation> {
    const { number, reason, wait = 60 } = options;
    return this.#api.follow({ ...aboutCall(requestId, "/confirm", options), body: { number, reason } }, wait);
  }

  async cancel(requestId: string, options: Abortable & { reason?: string } = {}): Promise<Invocation> {
    const request = { ...aboutCall(requestId, "/cancel", options), body: { reason: options.reason } };
    return results.invocation(await this.#api.text(request));
  }

  /** Returns the whole of an output that came back shortened. */
  async readOutput(requestId: string, options: Abortable = {}): Promise<unknown> {
    return parse(await this.#api.text(aboutCall(requestId, "/output", options)));
  }

  /** Returns a page of what a JSONPath, such as `body.items[*].id`, selects from a call's output. */
  select(requestId: string, path: string, options: Abortable & { offset?: number } = {}): Promise<Selection> {
    return this.#api.select(aboutCall(requestId, "/selection", options), { path, offset: options.offset });
  }

  async readResource(skill: string, path = "SKILL.md", { signal }: Abortable = {}): Promise<Uint8Array> {
    const { transport, sessionId } = this.#api.scope;
    const request = { path: `${skillPath(skill)}/resource`, query: { path, session_id: sessionId }, signal };
    return new Uint8Array(await transport.send(request, (response) => response.arrayBuffer()));
  }

  /** Stores a file. Pass the result's `id` as a skill's argument. In Node, `openAsBlob(path)` streams from the disk. */
  async upload(content: Blob | Uint8Array, options: UploadOptions = {}): Promise<StoredFile> {
    if (!(content instanceof Blob || ArrayBuffer.isView(content)))
      throw new TypeError(
        "Give a Blob or a Uint8Array. For a path, give `await openAsBlob(path)` from node:fs.",
      );
    const blob = content instanceof Blob ? content : new Blob([content as BlobPart]);
    const { name = (blob as Partial<File>).name, mediaType, signal } = options;
    const body = mediaType ? blob.slice(0, blob.size, mediaType) : blob;
    return parse(await this.#api.text({ path: "/v1/files", query: { name }, body, signal })) as StoredFile;
  }

  /** Returns a file's content. The stream ends with an error if the transfer breaks off. */
  async download(file: StoredFile | string, { signal }: Abortable = {}): Promise<ReadableStream<Uint8Array>> {
    const id = typeof file === "string" ? file : file.id;
    if (!/^\w+$/.test(id)) throw new TypeError(`${JSON.stringify(id)} is not a file's id.`);
    const { transport, subject } = this.#api.scope;
    const body = await transport.send({ path: `/v1/files/${id}`, subject, signal }, (response) =>
      Promise.resolve(response.body ?? new Blob().stream()),
    );
    return body.pipeThrough(new TransformStream<Uint8Array, Uint8Array>(), { signal });
  }

  async #answer(asked: ToolCall, options: HandleOptions): Promise<Answer> {
    const { confirm, wait, signal } = options;
    if (asked.name === RESULT_TOOL) return showSelection(this.#api, asked, signal);
    const rounded = findRounded(asked.arguments);
    if (rounded !== undefined) {
      const message = `The number ${rounded} may have been rounded on its way. Nothing has run.`;
      const fix = "Call again, with the exact number as text in quotes.";
      return { text: problemText({ code: "PARAM_INVALID", message, fix, retry: "same_id" }), failed: true };
    }
    let call;
    try {
      call = await run(this.#api, asked, options);
    } catch (error) {
      if (!hasCode(error, /^REQUEST_ID_CONFLICT$/)) throw error;
      const message = "This was already asked for with other arguments, so nothing ran now.";
      return { text: problemText({ ...error.problem, message, fix: "Tell the user." }), failed: true };
    }
    while (confirm && call.confirmation?.by === "caller") {
      if ((await confirm(call)) !== true)
        return show(this.#api, await this.cancel(call.request_id, { signal }), signal);
      call = await this.confirm(call.request_id, { number: call.confirmation.number, wait, signal });
    }
    return show(this.#api, call, signal);
  }

  #routing(query: Conversation, { context = "", facts, limit, domains }: RouteOptions) {
    return { ...split(query, context, { ...this.#api.scope.facts, ...facts }), limit, domains };
  }

  #with(changes: Partial<Scope>): Client<Skills> {
    // The view gets this client's transport, so its own must not depend on the environment.
    const view = new Client<Skills>({ server: "", token: "" });
    view.#api = new Api({ ...this.#api.scope, ...changes });
    return view;
  }
}
