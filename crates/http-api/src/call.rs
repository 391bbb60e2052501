//! A call, with its result and its history.

use serde::Serialize;
use skillet_proto::v1;
use utoipa::ToSchema;

use crate::{
    File, Problem,
    routing::{Candidate, Intent},
    values::{Json, Time, each, given, millis, time},
};

/// A call as it stands.
#[derive(Serialize, ToSchema)]
pub struct Invocation {
    /// Null for a rejected call.
    invocation_id: Option<String>,
    request_id: Option<String>,
    caller: Option<String>,
    /// The end user for whom the call was made.
    subject: Option<String>,
    skill: Option<String>,
    version: Option<String>,
    /// One of rejected, queued, running, needs_confirmation, awaiting_human, succeeded, degraded, failed, cancelled
    /// and needs_input. More may be added.
    state: Option<String>,
    output: Json,
    /// The files that come with the output.
    files: Vec<File>,
    summary: Option<String>,
    problem: Option<Problem>,
    repairs: Vec<Repair>,
    /// True if an earlier request with this request_id made the call.
    replayed: bool,
    attempts: u32,
    accepted_at: Option<Time>,
    finished_at: Option<Time>,
    usage: Option<Usage>,
    shortened: Option<Shortened>,
    /// The start and the end of what the skill logged.
    logs: String,
    route_id: Option<String>,
    /// What to ask the user, for needs_input and for a call by query that was rejected.
    question: Option<String>,
    /// For a call by query that was rejected, what routing found.
    candidates: Vec<Candidate>,
    offered: Vec<String>,
    intents: Vec<Intent>,
    steps: Vec<Step>,
    fallbacks: Vec<Fallback>,
    degraded: Option<Degraded>,
    ticket_id: Option<String>,
    confirmation: Option<Confirmation>,
    once_keys: Vec<OnceKey>,
    already_done: Option<AlreadyDone>,
    /// When a queued call that failed will be tried again.
    retry_at: Option<Time>,
    settings: Json,
    interventions: Vec<Intervention>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<Json>,
}

/// A change that was made to the arguments before they were checked.
#[derive(Serialize, ToSchema)]
struct Repair {
    path: String,
    change: String,
}

/// What the attempt that produced the result has used.
#[derive(Serialize, ToSchema)]
struct Usage {
    fuel: u64,
    peak_memory_bytes: u64,
    queue_wait_ms: f64,
    run_time_ms: f64,
}

/// Says that an output of over 256 KiB was cut short.
#[derive(Serialize, ToSchema)]
struct Shortened {
    total_bytes: u64,
    cuts: Vec<Cut>,
}

/// A list, map or text that was cut short. It continues at its path, with `shown` as the offset.
#[derive(Serialize, ToSchema)]
pub struct Cut {
    path: String,
    shown: u64,
    total: u64,
}

#[derive(Serialize, ToSchema)]
pub struct Step {
    name: String,
    r#type: String,
    state: String,
    runs: u32,
    started_at: Option<Time>,
    duration_ms: Option<f64>,
    problem: Option<Problem>,
    /// Only the steps of a ticket have outputs.
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_start: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Fallback {
    r#type: String,
    step: Option<String>,
    at: Option<Time>,
    cause: Option<Problem>,
}

/// Why a call has the output of a fallback skill.
#[derive(Serialize, ToSchema)]
struct Degraded {
    skill: String,
    message: String,
    cause: Option<Problem>,
}

/// What a person is asked to agree to.
#[derive(Serialize, ToSchema)]
pub struct Confirmation {
    /// Either caller or operator.
    by: String,
    arguments: Json,
    expires_at: Option<Time>,
    /// Counts the call's requests for confirmation. Pass it when you confirm.
    number: u32,
    skill: String,
    version: String,
    step: Option<String>,
    why: Option<String>,
    asked_at: Option<Time>,
}

/// A business key that the call has asked for.
#[derive(Serialize, ToSchema)]
pub struct OnceKey {
    skill: String,
    key: String,
    step: Option<String>,
    kept: bool,
    state: Option<String>,
    done_steps: Vec<String>,
}

/// How another call holds a business key.
#[derive(Serialize, ToSchema)]
struct AlreadyDone {
    key: String,
    state: String,
    at: Option<Time>,
    expires_at: Option<Time>,
    step: Option<String>,
    done_steps: Vec<String>,
    /// The other call, if it is still stored and the caller may read it.
    #[schema(no_recursion)]
    first: Option<Box<Invocation>>,
}

/// Something that a person did to the call.
#[derive(Serialize, ToSchema)]
pub struct Intervention {
    action: String,
    step: Option<String>,
    by: Option<String>,
    at: Option<Time>,
    reason: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct InvocationList {
    invocations: Vec<ListedInvocation>,
    more: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_page_token: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct ListedInvocation {
    invocation_id: String,
    request_id: String,
    caller: String,
    subject: Option<String>,
    skill: String,
    version: String,
    state: String,
    /// The code of the call's problem.
    code: Option<String>,
    attempts: u32,
    accepted_at: Option<Time>,
    finished_at: Option<Time>,
}

/// One page of what a path selects from an output.
#[derive(Serialize, ToSchema)]
pub struct Selection {
    selected: Json,
    cuts: Vec<Cut>,
    /// Null on the last page.
    next_offset: Option<u64>,
    /// What the output has instead, if the list of matches is empty.
    note: Option<String>,
}

impl From<v1::Invocation> for Invocation {
    fn from(call: v1::Invocation) -> Self {
        Self {
            state: (call.state() != v1::State::Unspecified).then(|| call.state().label()),
            invocation_id: given(call.invocation_id),
            request_id: given(call.request_id),
            caller: given(call.caller),
            subject: given(call.subject),
            skill: given(call.skill),
            version: given(call.version),
            output: Json::of(call.output_json),
            files: each(call.files),
            summary: given(call.summary),
            problem: call.problem.map(Into::into),
            repairs: call.repairs.into_iter().map(|it| Repair { path: it.path, change: it.change }).collect(),
            replayed: call.replayed,
            attempts: call.attempts,
            accepted_at: time(call.accepted_at),
            finished_at: time(call.finished_at),
            usage: call.usage.map(|usage| Usage {
                fuel: usage.fuel,
                peak_memory_bytes: usage.peak_memory_bytes,
                queue_wait_ms: millis(usage.queue_wait),
                run_time_ms: millis(usage.run_time),
            }),
            shortened: call
                .shortened
                .map(|it| Shortened { total_bytes: it.total_bytes, cuts: each(it.cuts) }),
            logs: call.logs,
            route_id: given(call.route_id),
            question: given(call.question),
            candidates: each(call.candidates),
            offered: call.offered,
            intents: each(call.intents),
            steps: each(call.steps),
            fallbacks: each(call.fallbacks),
            degraded: call.degraded.map(|why| Degraded {
                skill: why.skill,
                message: why.message,
                cause: why.cause.map(Into::into),
            }),
            ticket_id: given(call.ticket_id),
            confirmation: call.confirmation.map(Into::into),
            once_keys: each(call.once_keys),
            already_done: call.already_done.map(|held| AlreadyDone {
                key: held.key,
                state: held.state,
                at: time(held.at),
                expires_at: time(held.expires_at),
                step: given(held.step),
                done_steps: held.done_steps,
                first: held.first.map(|first| Box::new((*first).into())),
            }),
            retry_at: time(call.retry_at),
            settings: Json::of(call.settings_json),
            interventions: each(call.interventions),
            arguments: Json::if_given(call.arguments_json),
        }
    }
}

impl From<v1::Cut> for Cut {
    fn from(v1::Cut { path, shown, total }: v1::Cut) -> Self {
        Self { path, shown, total }
    }
}

impl From<v1::Step> for Step {
    fn from(step: v1::Step) -> Self {
        let output_bytes = Some(step.output_bytes).filter(|bytes| *bytes > 0);
        Self {
            name: step.path,
            r#type: step.r#type,
            state: step.state,
            runs: step.runs,
            started_at: time(step.started_at),
            duration_ms: step.duration.map(|took| millis(Some(took))),
            problem: step.problem.map(Into::into),
            output: output_bytes.map(|_| Json::of(step.output_json)),
            output_bytes,
            output_start: given(step.output_start),
        }
    }
}

impl From<v1::Fallback> for Fallback {
    fn from(v1::Fallback { r#type, step, at, cause }: v1::Fallback) -> Self {
        Self { r#type, step: given(step), at: time(at), cause: cause.map(Into::into) }
    }
}

impl From<v1::Confirmation> for Confirmation {
    fn from(asked: v1::Confirmation) -> Self {
        Self {
            by: asked.by,
            arguments: Json::of(asked.arguments_json),
            expires_at: time(asked.expires_at),
            number: asked.number,
            skill: asked.skill,
            version: asked.version,
            step: given(asked.step),
            why: given(asked.why),
            asked_at: time(asked.asked_at),
        }
    }
}

impl From<v1::OnceKey> for OnceKey {
    fn from(v1::OnceKey { skill, key, step, kept, state, done_steps }: v1::OnceKey) -> Self {
        Self { skill, key, step: given(step), kept, state: given(state), done_steps }
    }
}

impl From<v1::Intervention> for Intervention {
    fn from(v1::Intervention { action, step, by, at, reason, .. }: v1::Intervention) -> Self {
        Self { action, step: given(step), by: given(by), at: time(at), reason: given(reason) }
    }
}

impl From<v1::ListInvocationsResponse> for InvocationList {
    fn from(page: v1::ListInvocationsResponse) -> Self {
        let listed = |call: v1::Invocation| ListedInvocation {
            state: call.state().label(),
            invocation_id: call.invocation_id,
            request_id: call.request_id,
            caller: call.caller,
            subject: given(call.subject),
            skill: call.skill,
            version: call.version,
            code: call.problem.map(|problem| problem.code),
            attempts: call.attempts,
            accepted_at: time(call.accepted_at),
            finished_at: time(call.finished_at),
        };
        Self {
            invocations: page.invocations.into_iter().map(listed).collect(),
            more: !page.next_page_token.is_empty(),
            next_page_token: given(page.next_page_token),
        }
    }
}

impl From<v1::ReadOutputResponse> for Selection {
    fn from(page: v1::ReadOutputResponse) -> Self {
        let v1::Selection { cuts, note } = page.selection.unwrap_or_default();
        Self {
            selected: Json::of(page.text),
            cuts: each(cuts),
            next_offset: page.next_offset,
            note: given(note),
        }
    }
}
