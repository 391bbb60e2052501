/** Sends a request to a router, and sends it again for as long as an outage or an overload lasts. */

import { SkilletError } from "./errors.js";
import { stringify } from "./json.js";
import type { Problem } from "./types.js";

export interface ClientOptions {
  /** The router's URL. The default is the variable `SKILLET_SERVER`, or else `http://127.0.0.1:7450`. */
  server?: string;
  /** The default is the variable `SKILLET_TOKEN`. */
  token?: string;
  /** How many seconds to keep retrying a request during an outage or an overload: 30 by default. */
  patience?: number;
  /** Takes the place of the global `fetch`, such as for a client certificate. */
  fetch?: typeof fetch;
}

export interface Request {
  path: string;
  query?: Record<string, string | number | undefined>;
  /** A request with a body is a POST. A `Blob` is sent as it is, and any other body as JSON. */
  body?: object;
  subject?: string;
  requestId?: string;
  signal?: AbortSignal;
}

interface Failure {
  problem: Problem;
  /** The seconds to wait, if a retry can help. */
  retryAfter?: number;
  cause?: unknown;
}

const ANSWER_WITHIN_MS = 30_000;
/** A proxy gives these statuses while it cannot reach a router. */
const PASSING_STATUSES = [408, 429, 502, 503, 504];

export class Transport {
  readonly #server: string;
  readonly #token: string;
  readonly #patience: number;
  readonly #fetch?: typeof fetch;

  constructor({
    server = variable("SKILLET_SERVER"),
    token = variable("SKILLET_TOKEN"),
    ...more
  }: ClientOptions) {
    const address = server.trim() || "127.0.0.1:7450";
    this.#server = (address.includes("://") ? address : `http://${address}`).replace(/\/+$/, "");
    if (!/^https?:\/\/[^@?#]+$/.test(this.#server) || !URL.canParse(this.#server)) {
      throw new TypeError("`server` is not a router's address. Write one like http://127.0.0.1:7450.");
    }
    this.#token = token.trim();
    // This is checked here, because the error of `fetch` would quote the token.
    if (!/^[ -~]*$/.test(this.#token))
      throw new TypeError("The token has characters that none has. Copy it again.");
    this.#patience = more.patience ?? 30;
    this.#fetch = more.fetch;
  }

  text(request: Request): Promise<string> {
    return this.send(request, (response) => response.text());
  }

  async send<T>(request: Request, read: (response: Response) => Promise<T>): Promise<T> {
    const body = request.body instanceof Blob ? request.body : request.body && stringify(request.body);
    let giveUp: number | undefined;
    let outage: Failure | undefined;
    for (let backoff = 0.1; ; backoff = Math.min(backoff * 2, 2)) {
      const outcome = await this.#attempt(request, body, read);
      if ("answer" in outcome) return outcome.answer;
      if (outcome.problem.code === "UNAVAILABLE") outage = outcome;
      giveUp ??= performance.now() + this.#patience * 1000;
      const pause = Math.max(outcome.retryAfter ?? 0, backoff) * (1 + Math.random() / 4) * 1000;
      if (outcome.retryAfter === undefined || performance.now() + pause > giveUp) {
        // A later overload does not show that an earlier, unanswered request stored nothing.
        const { problem, cause } = outcome.retryAfter === undefined ? outcome : (outage ?? outcome);
        throw new SkilletError(problem, request.requestId, cause ? { cause } : undefined);
      }
      await sleep(pause, request.signal);
    }
  }

  async #attempt<T>(
    { path, query = {}, subject, signal }: Request,
    body: string | Blob | undefined,
    read: (response: Response) => Promise<T>,
  ): Promise<{ answer: T } | Failure> {
    signal?.throwIfAborted();
    const given = Object.entries(query).flatMap(([name, value]) =>
      value === undefined ? [] : [[name, `${value}`]],
    );
    const url = this.#server + path + (given.length > 0 ? `?${new URLSearchParams(given).toString()}` : "");
    const isFile = body instanceof Blob;
    const headers: Record<string, string> = body && !isFile ? { "content-type": "application/json" } : {};
    if (this.#token) headers.authorization = `Bearer ${this.#token}`;
    if (subject !== undefined) headers["skillet-subject-encoded"] = encodeURIComponent(subject);
    const attempt = new AbortController();
    const abort = () => attempt.abort();
    // A large file may take any time. The router ends an upload that stalls.
    const timer = isFile ? undefined : setTimeout(abort, ANSWER_WITHIN_MS);
    signal?.addEventListener("abort", abort);
    try {
      const method = body ? "POST" : "GET";
      // A redirect would hand end users' tokens to another server.
      const init: RequestInit = { method, headers, body, signal: attempt.signal, redirect: "manual" };
      // Unless a redirect is an error, Node keeps a copy of the whole body, to send it again.
      if (isFile) Object.assign(init, { redirect: "error", window: null });
      const response = await (this.#fetch ?? fetch)(url, init);
      const type = response.headers.get("content-type") ?? "";
      if (response.ok && /^application\/(json|octet-stream)/.test(type))
        return { answer: await read(response) };
      const text = await response.text();
      const retryAfter = PASSING_STATUSES.includes(response.status)
        ? Number(response.headers.get("retry-after")) || 0
        : undefined;
      const refusal = type.startsWith("application/problem+json") && (JSON.parse(text) as Partial<Problem>);
      if (!refusal || !refusal.code)
        return { problem: this.#unreachable(`HTTP status ${response.status}`), retryAfter };
      const { code, message, fix, retry } = refusal as Problem;
      return { problem: { code, message, fix, retry }, retryAfter };
    } catch (cause) {
      signal?.throwIfAborted();
      return {
        problem: this.#unreachable(attempt.signal.aborted ? "timed out" : rootMessage(cause)),
        retryAfter: 0,
        cause,
      };
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
  }

  #unreachable(why: string): Problem {
    return {
      code: "UNAVAILABLE",
      message: `No router answers at ${this.#server}: ${why}.`,
      fix: "Check the server's address and TLS settings, and send the same request again.",
      retry: "same_id",
    };
  }
}

function variable(name: string): string {
  const runtime = globalThis as { process?: { env?: Record<string, string | undefined> } };
  return runtime.process?.env?.[name] ?? "";
}

function rootMessage(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return (error.cause ? rootMessage(error.cause) : "") || error.message;
}

function sleep(millis: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal?.aborted ? 0 : millis);
    signal?.addEventListener("abort", wake);
  });
}
