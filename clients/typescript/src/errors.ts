import type { Problem } from "./types.js";

/** An outage, a refusal of access or a conflict. A call that merely failed is an `Invocation`. */
export class SkilletError extends Error {
  override readonly name = "SkilletError";

  constructor(
    readonly problem: Problem,
    /** The id with which the same call can be made again. */
    readonly requestId?: string,
    options?: ErrorOptions,
  ) {
    super(problemText(problem), options);
  }
}

export function problemText({ code, message, fix }: Problem): string {
  return `${code} | ${message} | ${fix}`;
}

export function hasCode(error: unknown, codes: RegExp): error is SkilletError {
  return error instanceof SkilletError && codes.test(error.problem.code);
}
