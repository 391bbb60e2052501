//! A call as a `skillet.v1` message.

use std::{sync::Arc, time::Duration};

use skillet_engine::{CallSummary, Ending, Outcome, Phase, Progress, Record, StepRecord, StepState};
use skillet_proto::v1::{self, State};
use skillet_skill::{
    Cut, JsonText, Problem, Retry, State as StoredState, arguments::Repair, select::Selection,
};

use super::{
    people,
    wire::{duration, problem, text, timestamp},
};
use crate::{calls::OutputPage, problems::invalid};

pub fn of(record: Record) -> v1::Invocation {
    let settings = Some(&record.call.settings).filter(|settings| !settings.is_empty()).map(JsonText::new);
    let mut shown = v1::Invocation {
        attempts: record.attempts,
        once_keys: once_keys(&record),
        ticket_id: text(record.ticket_id()),
        interventions: record.history.iter().map(people::intervention).collect(),
        confirmation: people::confirmation(&record),
        settings_json: text(settings.as_ref().map(JsonText::as_str)),
        queued_at: Some(timestamp(record.queued_at())),
        ..Default::default()
    };
    let was_declined = record.was_declined();
    let Record { call, phase, progress, not_before, ticket, .. } = record;
    let call = Arc::unwrap_or_clone(call);
    let running = matches!(phase, Phase::Running(_));
    if let Some((step, verifier)) = progress.steps_to_verify().next() {
        shown.summary = format!(
            "The step `{step}` may or may not have taken effect, and `{verifier}` will find out. Get this call later for its result. Do not make a new one."
        );
    }
    let state = match phase {
        Phase::Queued => {
            shown.retry_at = not_before.map(timestamp);
            State::Queued
        }
        Phase::Running(_) => State::Running,
        Phase::Finished(outcome) => add_outcome(&mut shown, *outcome, &progress),
        Phase::NeedsConfirmation => {
            shown.summary = text(shown.confirmation.as_ref().map(people::summary));
            State::NeedsConfirmation
        }
        Phase::AwaitingHuman => {
            let fix = "A person has been asked. Tell the user, and get this call later for its result. Do not make a new one.";
            let advised = |cause| problem(Problem { fix: fix.into(), retry: Retry::SameId, ..cause });
            shown.problem = ticket.map(|ticket| advised(ticket.cause));
            State::AwaitingHuman
        }
    };
    if let Some(problem) = shown.problem.as_mut().filter(|_| was_declined) {
        problem.message = "A person declined the call while it waited for confirmation.".into();
    }
    let repair = |Repair { path, change }| v1::Repair { path, change };
    v1::Invocation {
        invocation_id: call.id.to_string(),
        request_id: call.request_id,
        caller: call.caller,
        subject: call.subject.unwrap_or_default(),
        route_id: call.route_id.unwrap_or_default(),
        skill: call.pin.name.to_string(),
        version: call.pin.version.to_string(),
        repairs: call.repairs.into_iter().map(repair).collect(),
        accepted_at: Some(timestamp(call.accepted_at)),
        state: state.into(),
        steps: progress.steps.iter().map(|one| step(one, running)).collect(),
        fallbacks: fallbacks(&progress),
        ..shown
    }
}

pub fn page(OutputPage { text, next_offset, total_bytes }: OutputPage) -> v1::ReadOutputResponse {
    v1::ReadOutputResponse { text, next_offset, total_bytes, selection: None }
}

pub fn selected((selection, total_bytes): (Selection, u64)) -> v1::ReadOutputResponse {
    let Selection { json, cuts: left_out, next_offset, note } = selection;
    let selection = Some(v1::Selection { cuts: cuts(&left_out), note: note.unwrap_or_default() });
    v1::ReadOutputResponse { text: json.as_str().into(), next_offset, total_bytes, selection }
}

fn cuts(cuts: &[Cut]) -> Vec<v1::Cut> {
    cuts.iter().map(|cut| v1::Cut { path: cut.path.clone(), shown: cut.shown, total: cut.total }).collect()
}

/// Sets the fields that an outcome decides, and returns the state in which the call ended.
fn add_outcome(shown: &mut v1::Invocation, outcome: Outcome, progress: &Progress) -> State {
    shown.problem = outcome.ending.problem().map(|cause| problem(progress.warn_of_effects(cause)));
    shown.finished_at = Some(timestamp(outcome.finished_at));
    shown.logs = outcome.logs;
    shown.files = outcome.files.into_iter().map(super::wire::file).collect();
    shown.usage = outcome.usage.map(|usage| v1::Usage {
        fuel: usage.fuel,
        peak_memory_bytes: usage.peak_memory_bytes,
        queue_wait: duration(Duration::from_micros(usage.queue_wait_micros)),
        run_time: duration(Duration::from_micros(usage.run_micros)),
    });
    if let Some(output) = outcome.ending.output() {
        shown.output_json = output.json.as_str().into();
        shown.shortened = output.shortened.as_ref().map(|shortened| v1::Shortened {
            total_bytes: shortened.whole.bytes,
            cuts: cuts(&shortened.cuts),
        });
    }
    match outcome.ending {
        Ending::Succeeded { summary, .. } => {
            shown.summary = summary;
            State::Succeeded
        }
        Ending::Degraded { summary, why, .. } => {
            let cause = Some(problem(why.cause));
            shown.degraded = Some(v1::Degraded { skill: why.skill.to_string(), message: why.message, cause });
            shown.summary = summary;
            State::Degraded
        }
        Ending::NeedsInput(asked) => {
            shown.question = asked.message;
            State::NeedsInput
        }
        Ending::Failed(_) => State::Failed,
        Ending::Cancelled => State::Cancelled,
    }
}

pub(crate) fn stored_state(number: i32) -> Result<StoredState, Problem> {
    let found = State::try_from(number).ok().and_then(|state| state.label().parse().ok());
    found.filter(|state| *state != StoredState::Rejected).ok_or_else(|| {
        invalid("No stored call has that state.", "A rejected call is not stored. Name another state.")
    })
}

pub(crate) fn summary(call: CallSummary) -> v1::Invocation {
    let state = State::from_str_name(&format!("STATE_{}", call.state.as_str().to_uppercase()));
    v1::Invocation {
        invocation_id: call.id.to_string(),
        request_id: call.request_id,
        caller: call.caller,
        subject: call.subject.unwrap_or_default(),
        skill: call.skill.to_string(),
        version: call.version.to_string(),
        state: state.unwrap_or_default().into(),
        problem: call.cause.map(|code| v1::Problem { code: code.to_string(), ..Default::default() }),
        attempts: call.attempts,
        accepted_at: Some(timestamp(call.accepted_at)),
        finished_at: call.finished_at.map(timestamp),
        ..Default::default()
    }
}

fn once_keys(record: &Record) -> Vec<v1::OnceKey> {
    let keys = record.progress.keys.iter().map(|used| v1::OnceKey {
        skill: used.key.skill.to_string(),
        key: used.key.key.clone(),
        step: used.path.clone(),
        kept: record.keeps(used),
        state: text(record.progress.state_of(used).filter(|_| record.keeps(used))),
        done_steps: record.progress.done_under(used),
    });
    keys.collect()
}

fn fallbacks(progress: &Progress) -> Vec<v1::Fallback> {
    let fallbacks = progress.fallbacks.iter().map(|taken| v1::Fallback {
        r#type: taken.kind.to_string(),
        step: taken.path.clone(),
        at: Some(timestamp(taken.at)),
        cause: Some(problem(taken.cause.clone())),
    });
    fallbacks.collect()
}

fn step(step: &StepRecord, running: bool) -> v1::Step {
    let (state, cause) = match &step.state {
        StepState::Started => (if running { "running" } else { "unfinished" }, None),
        StepState::Done { degraded: None, .. } => ("succeeded", None),
        StepState::Done { degraded: Some(why), .. } => ("degraded", Some(&why.cause)),
        StepState::Failed(cause) => ("failed", Some(cause)),
    };
    let took = step.finished_at.map(|end| end.duration_since(step.started_at));
    v1::Step {
        path: step.path.clone(),
        r#type: step.kind.as_str().into(),
        state: state.into(),
        runs: step.runs,
        started_at: Some(timestamp(step.started_at)),
        duration: took.and_then(|took| duration(took.try_into().unwrap_or_default())),
        problem: cause.cloned().map(problem),
        ..Default::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_state_of_an_accepted_call_has_a_stored_state_of_the_same_name() {
        for number in 0..100 {
            let is_stored =
                !matches!(State::try_from(number), Err(_) | Ok(State::Unspecified | State::Rejected));
            assert_eq!(stored_state(number).is_ok(), is_stored, "{number}");
        }
    }
}
