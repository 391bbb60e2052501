/**
 * The results of the HTTP API, under its own field names. States, decisions and codes are open sets, since routers
 * may add new ones.
 */

type OneOf<Known extends string> = Known | (string & {});

export interface Problem {
  code: string;
  message: string;
  fix: string;
  retry: OneOf<"same_id" | "new_id" | "never">;
}

export interface Skill {
  name: string;
  version: string;
  domain: string;
  description: string;
  negative_description: string | null;
  input_schema: Record<string, unknown>;
  output_schema: Record<string, unknown> | null;
  effects: OneOf<"none" | "idempotent" | "irreversible">;
  confirm: OneOf<"none" | "caller" | "operator">;
  confirm_conditions: { by: string; when: string | null }[];
  has_instructions: boolean;
  /** The names of the end user's tokens that each call must pass. */
  credentials: string[];
}

export interface Candidate {
  name: string;
  version: string;
  score: number;
  why: string;
  skill: Skill;
}

export interface Routing {
  decision: OneOf<"match" | "several" | "ambiguous" | "no_match">;
  confidence: number;
  reason: string;
  question: string | null;
  candidates: Candidate[];
  /** The names of the skills to show a model, best first, whatever the decision and the limit. */
  offered: string[];
  /** The definitions of those skills, in the same order. */
  offered_skills: Skill[];
  intents: { text: string; skill: string; score: number }[];
  route_id: string | null;
}

export interface Confirmation {
  by: OneOf<"caller" | "operator">;
  arguments: Record<string, unknown>;
  /** The arguments with all their digits, exactly as they will run. */
  readonly arguments_json: string;
  expires_at: string;
  /** Counts the call's requests for confirmation. Pass it to `confirm`. */
  number: number;
  /** The skill that gets the arguments: the call's own, or the one that `step` calls. */
  skill: string;
  version: string;
  step: string | null;
  why: string | null;
}

/** A list, map or text that was cut short. The rest is at `path`, from the offset `shown`. */
export interface Cut {
  path: string;
  shown: number;
  total: number;
}

/** One page of what a path selects from an output. */
export interface Selection {
  selected: unknown;
  readonly selected_json: string;
  cuts: Cut[];
  next_offset: number | null;
  /** What the output has instead, if the list of matches is empty. */
  note: string | null;
}

/** How another call holds the business key of a call that was rejected with `ALREADY_DONE`. */
export interface AlreadyDone<Output = unknown> {
  key: string;
  state: OneOf<"done" | "partly_done" | "in_doubt" | "in_progress" | "waiting">;
  at: string;
  done_steps: string[];
  /** That call with its result, if it is still stored and this client may read it. */
  first: Invocation<Output> | null;
}

export type State = OneOf<
  | "rejected"
  | "queued"
  | "running"
  | "needs_confirmation"
  | "awaiting_human"
  | "succeeded"
  | "degraded"
  | "failed"
  | "cancelled"
  | "needs_input"
>;

/** A file that was uploaded, or that a call made. */
export interface StoredFile {
  id: string;
  /** Text from whoever made the file. It is not a path. */
  name: string;
  bytes: number;
  media_type: string;
}

export interface Call<Output = unknown> {
  invocation_id: string | null;
  request_id: string;
  subject: string | null;
  skill: string | null;
  version: string | null;
  state: State;
  /** The output with all its digits. It is empty if there is none. */
  readonly output_json: string;
  summary: string | null;
  problem: Problem | null;
  question: string | null;
  repairs: { path: string; change: string }[];
  replayed: boolean;
  attempts: number;
  /** Set if the output was cut short. `select` and `readOutput` read the rest. */
  shortened: { total_bytes: number; cuts: Cut[] } | null;
  confirmation: Confirmation | null;
  ticket_id: string | null;
  already_done: AlreadyDone<Output> | null;
  once_keys: {
    skill: string;
    key: string;
    step: string | null;
    kept: boolean;
    state: string | null;
    done_steps: string[];
  }[];
  /** The files that the call made, for `download`. */
  files: StoredFile[];
  settings: Record<string, unknown> | null;
  interventions: {
    action: string;
    by: string | null;
    at: string;
    step: string | null;
    reason: string | null;
  }[];
}

/** A call as it stands. It is `ok` if it has succeeded, or has degraded to a fallback skill. */
export type Invocation<Output = unknown> = Call<Output> &
  ({ ok: true; output: Output } | { ok: false; output: null });

/** The signatures of skills that are not known to the compiler. `skillet types` writes those of your own. */
export type AnySkills = Record<string, (input: object) => Promise<unknown>>;
export type InputOf<Signature> = Signature extends (input: infer Input) => unknown ? Input : never;
export type OutputOf<Signature> = Signature extends (input: never) => Promise<infer Output> ? Output : never;
